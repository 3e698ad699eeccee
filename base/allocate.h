// Memory for the daemon's own bookkeeping: small pieces, without which it cannot even report an
// error, so running out ends the process. Memory whose size a client chooses comes from malloc()
// or a `struct buffer`, and failing to get it is that client's error. Release both with free().
#pragma once

#include "base/common.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

// Zeroed.
NEVER_NULL void *allocate(size_t size);
NEVER_NULL void *allocate_array(size_t count, size_t size);
// Added items are not zeroed.
NEVER_NULL void *reallocate_array(void *items, size_t count, size_t size);
NEVER_NULL void *allocate_copy(const void *data, size_t size);
NEVER_NULL char *allocate_string(const char *text);
NEVER_NULL char *allocate_format(const char *format, ...) PRINTF_LIKE(1, 2);

// Passes on what another allocator returned, under the same rule.
NEVER_NULL void *allocated(void *memory);
