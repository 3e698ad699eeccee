#include "daemon/api/limit.h"

const char *const limit_names[LIMIT_COUNT] = {
#define X(constant, name) #name,
    LIMITS(X)
#undef X
};

void limits_put(struct buffer *out, const char *key, const uint64_t *values, size_t count)
{
    json_begin_object(out, key);
    for (size_t i = 0; i < count; i++) {
        json_put_unsigned(out, limit_names[i], values[i]);
    }
    json_end_object(out);
}
