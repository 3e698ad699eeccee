// One element or scalar, between JSON and its little-endian bytes.
#pragma once

#include "protocol/dtype.h"
#include "protocol/json.h"

// Writes dtype_size() bytes. Floats round to nearest; an overflow, or a fraction for an integer,
// is refused.
bool value_parse(const cJSON *value, enum dtype dtype, void *bytes, struct error *error);

// Appends a value that value_parse() turns back into the same number.
void value_put(struct buffer *out, const char *key, enum dtype dtype, const void *bytes);
