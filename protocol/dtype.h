// The types of array elements and scalars.
#pragma once

#include "base/common.h"
#include "protocol/names.h"

enum dtype {
    DTYPE_NONE,
#define X(constant, name, size, kind) DTYPE_##constant,
    PROTOCOL_TYPES(X)
#undef X
    DTYPE_COUNT
};

enum dtype_kind {
    DTYPE_KIND_BOOLEAN,
    DTYPE_KIND_SIGNED,
    DTYPE_KIND_UNSIGNED,
    DTYPE_KIND_FLOAT,
    DTYPE_KIND_COMPLEX,
};

#define DTYPE_MAX_SIZE 16

const char *dtype_name(enum dtype dtype);
size_t dtype_size(enum dtype dtype);
enum dtype_kind dtype_kind(enum dtype dtype);
// The type of a complex type's two parts; any other type itself.
enum dtype dtype_part(enum dtype dtype);
// DTYPE_NONE if there is no such type.
enum dtype dtype_parse(const char *name);
