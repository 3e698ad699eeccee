// A growing run of bytes. A zeroed struct is an empty buffer. When memory runs out the buffer
// is marked `failed` and ignores further appends, so a writer checks once, at the end.
#pragma once

#include "base/common.h"

#include <string.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_fini(struct buffer *buffer);

// Makes room for `extra` more bytes and one for a terminator.
bool buffer_reserve(struct buffer *buffer, size_t extra);

// Adds `size` bytes for the caller to fill in. NULL if memory ran out.
static inline char *buffer_extend(struct buffer *buffer, size_t size)
{
    if (size >= buffer->capacity - buffer->size && !buffer_reserve(buffer, size)) {
        return NULL;
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *end = buffer_extend(buffer, size);
    if (end && size) {
        memcpy(end, data, size);
    }
}

static inline void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_unsigned(struct buffer *buffer, uint64_t value);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

// Appends a whole file. On failure errno says why.
bool buffer_append_file(struct buffer *buffer, const char *path);

// The contents with a terminator, valid until the next change.
const char *buffer_string(struct buffer *buffer);
