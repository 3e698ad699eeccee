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

// Members of an object. Each gives NULL or `otherwise` if the member is absent or of another type.
const cJSON *json_get(const cJSON *object, const char *key);
const char *json_get_string(const cJSON *object, const char *key, const char *otherwise);
uint64_t json_get_unsigned(const cJSON *object, const char *key, uint64_t otherwise);
bool json_get_flag(const cJSON *object, const char *key);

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
