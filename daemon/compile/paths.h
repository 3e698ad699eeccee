// A list of paths that owns them. Zeroed, it is empty.
#pragma once

#include "base/common.h"

struct paths {
    char **items;
    size_t count;
};

void paths_add(struct paths *paths, const char *format, ...) PRINTF_LIKE(2, 3);
void paths_fini(struct paths *paths);

// The absolute path with every link followed, as far as it exists. The caller frees it.
char *path_resolve(const char *path);

// Whether `path` lies somewhere below `folder`. Both are resolved.
bool path_is_inside(const char *path, const char *folder);
