// Files and folders, for code that may block. On failure errno says why.
#pragma once

#include "base/common.h"

// Makes any missing folders above the file, private to this user, then writes it under a temporary
// name and renames it, so that a reader sees all of it or none.
bool file_write(const char *path, const void *data, size_t size);

// Removes a folder and all that it holds, following no links.
bool folder_remove(const char *path);
