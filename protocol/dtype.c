#include "protocol/dtype.h"

#include <string.h>

static const struct {
    const char *name;
    size_t size;
    enum dtype_kind kind;
} types[] = {[DTYPE_NONE] = {"void", 1, DTYPE_KIND_UNSIGNED},
#define X(constant, name, size, kind) [DTYPE_##constant] = {#name, size, DTYPE_KIND_##kind},
             PROTOCOL_TYPES(X)
#undef X
};

const char *dtype_name(enum dtype dtype)
{
    return types[dtype].name;
}

size_t dtype_size(enum dtype dtype)
{
    return types[dtype].size;
}

enum dtype_kind dtype_kind(enum dtype dtype)
{
    return types[dtype].kind;
}

enum dtype dtype_part(enum dtype dtype)
{
    switch (dtype) {
    case DTYPE_COMPLEX64:
        return DTYPE_FLOAT32;
    case DTYPE_COMPLEX128:
        return DTYPE_FLOAT64;
    default:
        return dtype;
    }
}

enum dtype dtype_parse(const char *name)
{
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_COUNT; dtype++) {
        if (strcmp(types[dtype].name, name) == 0) {
            return dtype;
        }
    }
    return DTYPE_NONE;
}
