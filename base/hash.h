// uthash, with tables that come from allocate(). Left to itself, it exits when malloc() fails.
#pragma once

#include "base/allocate.h"

#define uthash_malloc(size) allocate(size)

#include <uthash.h>
