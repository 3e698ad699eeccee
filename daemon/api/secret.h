// A word that cannot be guessed.
#pragma once

#include "base/common.h"

struct secret {
    char text[33];
};

struct secret secret_make(void);
struct secret secret_of(const char *text);
// It takes as long wherever they differ.
bool secret_matches(const char *secret, const char *given);
