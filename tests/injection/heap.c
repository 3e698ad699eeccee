#include "tests/injection/heap.h"

#include "base/reserve.h"

#include <errno.h>
#include <stdlib.h>

// The loader allocates before the sanitizer is ready for checked code.
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

// AddressSanitizer's, if it is linked in.
void *__interceptor_malloc(size_t size) __attribute__((weak));
void *__interceptor_calloc(size_t count, size_t size) __attribute__((weak));
void *__interceptor_realloc(void *memory, size_t size) __attribute__((weak));
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static struct heap_failures plan;
static uint64_t allocation_count;
static bool is_starving;

void heap_begin(struct heap_failures failures)
{
    plan = failures;
    allocation_count = 0;
}

void heap_relent(void)
{
    is_starving = false;
}

uint64_t heap_end(void)
{
    plan = (struct heap_failures){0};
    is_starving = false;
    return allocation_count;
}

size_t heap_used_bytes(void)
{
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() : 0;
}

UNCHECKED static bool should_fail(size_t size)
{
    allocation_count++;
    is_starving |= plan.starves_reserve && allocation_count == plan.first;
    bool fails = (plan.first && allocation_count - plan.first < plan.count) ||
                 (is_starving && size == RESERVE_PIECE_SIZE);
    if (fails) {
        errno = ENOMEM;
    }
    return fails;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved

UNCHECKED void *malloc(size_t size)
{
    void *(*real)(size_t) = __interceptor_malloc ? __interceptor_malloc : __libc_malloc;
    return should_fail(size) ? NULL : real(size);
}

UNCHECKED void *calloc(size_t count, size_t size)
{
    void *(*real)(size_t, size_t) = __interceptor_calloc ? __interceptor_calloc : __libc_calloc;
    return should_fail(0) ? NULL : real(count, size);
}

UNCHECKED void *realloc(void *memory, size_t size)
{
    void *(*real)(void *, size_t) = __interceptor_realloc ? __interceptor_realloc : __libc_realloc;
    return should_fail(0) ? NULL : real(memory, size);
}

// glibc's goes through realloc(), but the sanitizer's would not.
void *reallocarray(void *memory, size_t count, size_t size)
{
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? NULL : realloc(memory, total);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
