#include "protocol/json.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// cJSON would silently cut a string at a NUL.
static const char *find_nul(const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *at = text; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2) {
        if (end - at >= 6 && memcmp(at, "\\u0000", 6) == 0) {
            return at;
        }
    }
    return memchr(text, '\0', size);
}

cJSON *json_parse(const char *text, size_t size, struct error *error)
{
    const char *stop = size ? find_nul(text, size) : NULL;
    if (stop) {
        error_set(error, ERROR_BAD_REQUEST, "the JSON has a NUL character at byte %td",
                  stop - text);
        return NULL;
    }
    stop = text;
    cJSON *value = cJSON_ParseWithLengthOpts(text, size, &stop, false);
    while (value && stop < text + size && strchr(" \t\r\n", *stop)) {
        stop++;
    }
    if (!value || stop != text + size) {
        cJSON_Delete(value);
        error_set(error, ERROR_BAD_REQUEST, "malformed JSON at byte %td", stop - text);
        return NULL;
    }
    return value;
}

void json_key(struct buffer *out, const char *key)
{
    // After an opening bracket, a key or padding, a value needs no comma.
    if (out->size && !strchr("{[: ", out->data[out->size - 1])) {
        buffer_append(out, ",", 1);
    }
    if (key) {
        buffer_append(out, "\"", 1);
        buffer_append_string(out, key);
        buffer_append(out, "\":", 2);
    }
}

void json_begin_object(struct buffer *out, const char *key)
{
    json_key(out, key);
    buffer_append(out, "{", 1);
}

void json_end_object(struct buffer *out)
{
    buffer_append(out, "}", 1);
}

void json_begin_array(struct buffer *out, const char *key)
{
    json_key(out, key);
    buffer_append(out, "[", 1);
}

void json_end_array(struct buffer *out)
{
    buffer_append(out, "]", 1);
}

void json_put_null(struct buffer *out, const char *key)
{
    json_key(out, key);
    buffer_append_string(out, "null");
}

void json_put_flag(struct buffer *out, const char *key, bool value)
{
    json_key(out, key);
    buffer_append_string(out, value ? "true" : "false");
}

void json_put_string(struct buffer *out, const char *key, const char *value)
{
    json_put_text(out, key, value, strlen(value));
}

void json_put_text(struct buffer *out, const char *key, const char *text, size_t size)
{
    json_key(out, key);
    buffer_append(out, "\"", 1);
    size_t copied = 0;
    for (size_t at = 0; at < size;) {
        unsigned char byte = (unsigned char)text[at];
        size_t length = byte < 0x80 ? 1 : text_character_size(text + at, size - at);
        if (length && byte >= 0x20 && byte != '"' && byte != '\\') {
            at += length;
            continue;
        }
        buffer_append(out, text + copied, at - copied);
        if (length == 0 || byte == 0) {
            buffer_append_string(out, "\\ufffd");
        } else if (byte == '\n') {
            buffer_append_string(out, "\\n");
        } else {
            buffer_format(out, byte < 0x20 ? "\\u%04x" : "\\%c", byte);
        }
        copied = ++at;
    }
    buffer_append(out, text + copied, size - copied);
    buffer_append(out, "\"", 1);
}

static void put_integer(struct buffer *out, const char *key, bool is_negative, uint64_t magnitude)
{
    size_t quotes = magnitude > JSON_MAX_INTEGER;
    json_key(out, key);
    buffer_append(out, "\"", quotes);
    buffer_append(out, "-", is_negative);
    buffer_append_unsigned(out, magnitude);
    buffer_append(out, "\"", quotes);
}

void json_put_unsigned(struct buffer *out, const char *key, uint64_t value)
{
    put_integer(out, key, false, value);
}

void json_put_signed(struct buffer *out, const char *key, int64_t value)
{
    put_integer(out, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_put_double(struct buffer *out, const char *key, double value)
{
    if (!isfinite(value)) {
        json_put_string(out, key, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
        return;
    }
    char text[32];
    snprintf(text, sizeof(text), "%.15g", value);
    if (strtod(text, NULL) != value) {
        snprintf(text, sizeof(text), "%.17g", value);
    }
    // A program that links this may have set a locale with a decimal comma.
    char *comma = strchr(text, ',');
    if (comma) {
        *comma = '.';
    }
    json_key(out, key);
    // Many parsers read "-0" as the integer zero, which has no sign.
    buffer_append_string(out, strcmp(text, "-0") == 0 ? "-0.0" : text);
}
