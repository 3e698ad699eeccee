#include "base/buffer.h"

#include "base/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void buffer_fini(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (extra < buffer->capacity - buffer->size) {
        return true;
    }
    if (!buffer->failed && extra < SIZE_MAX / 2 - buffer->size) {
        size_t capacity = max_u64(buffer->size + extra + 1, max_u64(buffer->capacity * 2, 256));
        char *data = reserve_realloc(buffer->data, capacity);
        if (data) {
            buffer->data = data;
            buffer->capacity = capacity;
            return true;
        }
    }
    // With no room left, every later append comes here too.
    buffer->capacity = buffer->size;
    buffer->failed = true;
    return false;
}

void buffer_append_unsigned(struct buffer *buffer, uint64_t value)
{
    char digits[20];
    size_t first = sizeof(digits);
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    buffer_append(buffer, digits + first, sizeof(digits) - first);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *end = length > 0 ? buffer_extend(buffer, (size_t)length) : NULL;
    if (end) {
        va_start(arguments, format);
        vsnprintf(end, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
}

bool buffer_append_file(struct buffer *buffer, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const size_t step = 64 * KIB;
    ssize_t count = -1;
    while (buffer_reserve(buffer, step) &&
           (count = TEMP_FAILURE_RETRY(read(file, buffer->data + buffer->size, step))) > 0) {
        buffer->size += (size_t)count;
    }
    int cause = buffer->failed ? ENOMEM : errno;
    close(file);
    errno = cause;
    return count == 0;
}

const char *buffer_string(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 0)) {
        return "";
    }
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}
