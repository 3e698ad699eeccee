// Memory that another process may map.
#pragma once

#include "base/common.h"

// A close-on-exec descriptor of so many zeros; or -1, and errno says why. Its size is sealed, since
// a process that shrank it would crash all others that have mapped it.
int memfd_create_sealed(const char *name, uint64_t size);
