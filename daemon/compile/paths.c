#include "daemon/compile/paths.h"

#include "base/allocate.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void paths_add(struct paths *paths, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *path = allocate_format_list(format, arguments);
    va_end(arguments);
    paths->items = reallocate_array(paths->items, paths->count + 1, sizeof(path));
    paths->items[paths->count++] = path;
}

void paths_fini(struct paths *paths)
{
    for (size_t index = 0; index < paths->count; index++) {
        free(paths->items[index]);
    }
    free(paths->items);
    *paths = (struct paths){0};
}

char *path_resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || strcmp(path, ".") == 0 || strcmp(path, "/") == 0) {
        return resolved ? resolved : allocate_string(path);
    }
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char *above = slash ? allocate_format("%.*s", (int)max_u64((size_t)(slash - path), 1), path)
                        : allocate_string(".");
    char *folder = path_resolve(above);
    bool needs_slash = *name && strcmp(folder, "/") != 0;
    resolved = allocate_format("%s%s%s", folder, needs_slash ? "/" : "", name);
    free(folder);
    free(above);
    return resolved;
}

bool path_is_inside(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' && path[length + 1] != '\0';
}
