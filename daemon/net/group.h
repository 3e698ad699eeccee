// Groups of the host's users.
#pragma once

#include "protocol/error.h"

#include <sys/types.h>

#define NO_GROUP ((gid_t)-1)

// `text` is a name, a number, or empty for NO_GROUP; `key` is its setting. The lookup may ask a
// server, so this is not for a running loop.
bool group_find(const char *key, const char *text, gid_t *group, struct error *error);
