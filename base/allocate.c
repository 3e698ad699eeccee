#include "base/allocate.h"

#include "base/reserve.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void allocate_make_room(void)
{
    if (!reserve_spend()) {
        fputs("grd: out of host memory\n", stderr);
        abort();
    }
}

void *allocate(size_t size)
{
    // Unlike calloc(), malloc() takes glibc's per-thread fast path. The barrier stops the compiler
    // from turning the pair back into calloc().
    void *memory = allocated(malloc(size ? size : 1));
    __asm__("" : "+r"(memory));
    return memset(memory, 0, size); // NOLINT(clang-analyzer-unix.Malloc): the barrier hides it
}

void *allocate_array(size_t count, size_t size)
{
    return allocated(calloc(count ? count : 1, size));
}

void *reallocate_array(void *items, size_t count, size_t size)
{
    return allocated(reallocarray(items, count ? count : 1, size));
}

void *allocate_copy(const void *data, size_t size)
{
    void *copy = allocated(malloc(size ? size : 1));
    return size ? memcpy(copy, data, size) : copy;
}

char *allocate_string(const char *text)
{
    return allocate_copy(text, strlen(text) + 1);
}

PRINTF_LIKE(1, 0)
static char *try_format(const char *format, va_list arguments)
{
    char *text = NULL;
    va_list copy;
    va_copy(copy, arguments);
    int length = vasprintf(&text, format, copy);
    va_end(copy);
    return length < 0 ? NULL : text;
}

char *allocate_format_list(const char *format, va_list arguments)
{
    return allocated(try_format(format, arguments));
}

char *allocate_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = allocate_format_list(format, arguments);
    va_end(arguments);
    return text;
}
