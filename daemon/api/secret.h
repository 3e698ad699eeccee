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
// For finding a secret in a table. It tells nothing of the secret itself.
uint64_t secret_key(const char *text);
