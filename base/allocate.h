// Memory for the daemon's own bookkeeping: small pieces, without which it cannot even report an
// error. When malloc() fails they come out of the reserve, and only the end of that ends the
// process. Memory whose size a client chooses comes from malloc() or a `struct buffer`, and failing
// to get it is that client's error. Release both with free().
#pragma once

#include "base/common.h"

#include <stdarg.h>

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

// Zeroed.
NEVER_NULL void *allocate(size_t size);
NEVER_NULL void *allocate_array(size_t count, size_t size);
// Added items are not zeroed.
NEVER_NULL void *reallocate_array(void *items, size_t count, size_t size);
NEVER_NULL void *allocate_copy(const void *data, size_t size);
NEVER_NULL char *allocate_string(const char *text);
NEVER_NULL char *allocate_format(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *allocate_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

// After a failure to allocate, makes it worth trying again, or ends the process.
void allocate_make_room(void);

// Puts another allocator under the same rule: repeats the call until it gives something.
#define allocated(call)                        \
    ({                                         \
        void *allocated_memory;                \
        while (!(allocated_memory = (call))) { \
            allocate_make_room();              \
        }                                      \
        allocated_memory;                      \
    })
