// JSON text in and out. cJSON parses; writing is ours, because cJSON rounds the numbers that it
// prints and passes malformed UTF-8, which would make a WebSocket peer hang up.
#pragma once

#include "base/buffer.h"
#include "protocol/error.h"

#include <cJSON.h>

// The largest integer that a JSON number is sure to carry exactly.
#define JSON_MAX_INTEGER (((uint64_t)1 << 53) - 1)

// Parses exactly one value. The caller releases it with cJSON_Delete().
cJSON *json_parse(const char *text, size_t size, struct error *error);

// Names are short, and mostly differ in their first letter, so this beats a call to strcmp().
static inline bool json_names_equal(const char *left, const char *right)
{
    while (*left == *right && *right) {
        left++;
        right++;
    }
    return *left == *right;
}

// Members of an object. Each gives NULL or `otherwise` if the member is absent or of another type.

static inline const cJSON *json_get(const cJSON *object, const char *key)
{
    const cJSON *member = object && object->type == cJSON_Object ? object->child : NULL;
    while (member && !json_names_equal(member->string, key)) {
        member = member->next;
    }
    return member;
}

static inline const char *json_get_string(const cJSON *object, const char *key,
                                          const char *otherwise)
{
    const cJSON *member = json_get(object, key);
    return member && member->type == cJSON_String ? member->valuestring : otherwise;
}

static inline uint64_t json_get_unsigned(const cJSON *object, const char *key, uint64_t otherwise)
{
    const cJSON *member = json_get(object, key);
    bool fits = member && member->type == cJSON_Number && member->valuedouble >= 0 &&
                member->valuedouble <= (double)JSON_MAX_INTEGER;
    return fits ? (uint64_t)(int64_t)member->valuedouble : otherwise;
}

static inline bool json_get_flag(const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);
    return member && member->type == cJSON_True;
}

// Writers append one value, with a comma before it where the text so far needs one. `key` is
// plain ASCII and names the member of an object; it is NULL inside an array or at the top.
void json_key(struct buffer *out, const char *key);
void json_begin_object(struct buffer *out, const char *key);
void json_end_object(struct buffer *out);
void json_begin_array(struct buffer *out, const char *key);
void json_end_array(struct buffer *out);
void json_put_null(struct buffer *out, const char *key);
void json_put_flag(struct buffer *out, const char *key, bool value);
// Malformed UTF-8 becomes U+FFFD.
void json_put_string(struct buffer *out, const char *key, const char *value);
void json_put_text(struct buffer *out, const char *key, const char *text, size_t size);
// Integers beyond JSON_MAX_INTEGER, infinities and NaN are written as strings.
void json_put_unsigned(struct buffer *out, const char *key, uint64_t value);
void json_put_signed(struct buffer *out, const char *key, int64_t value);
void json_put_double(struct buffer *out, const char *key, double value);
