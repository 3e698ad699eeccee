// What is known about one parameter of a kernel, from its source, its binary or a signature.
#pragma once

#include "protocol/dtype.h"

#define KERNEL_MAX_PARAMETERS 256

enum access {
    ACCESS_IN = 1,
    ACCESS_OUT = 2, // the whole range is overwritten and never read
    ACCESS_INOUT = ACCESS_IN | ACCESS_OUT,
};

enum parameter_kind {
    PARAMETER_UNKNOWN, // PTX and cubins give only a size
    PARAMETER_SCALAR,
    PARAMETER_POINTER,
    PARAMETER_STRUCT, // passed by value; vector types too
};

// Flat, so that it can be stored as it is.
struct parameter {
    enum parameter_kind kind;
    uint32_t size;
    // Of the scalar, of what the pointer points at, or of a vector type's lanes. DTYPE_NONE for
    // void and for structs.
    enum dtype dtype;
    uint32_t lanes;     // 4 for float4 and float4*; 1 for float and float*; 0 if there is no dtype
    uint32_t alignment; // that a pointer's target needs; 1 if not known
    bool is_const;      // a pointer to const
    bool is_char;       // plain char, which stands for bytes of either sign
    enum access access; // of a pointer, unless the argument says otherwise
    char name[32];      // from a signature, else empty
};

const char *access_name(enum access access);
// Of one of the three names.
enum access access_parse(const char *name);
const char *parameter_kind_name(enum parameter_kind kind);

struct parameter_text {
    char text[48];
};

// As C++ would spell it: "const float*", "int", "float4*", "a struct of 24 bytes".
struct parameter_text parameter_describe(const struct parameter *parameter);

// Whether a pointer may be given an array of this type.
bool parameter_takes_array(const struct parameter *parameter, enum dtype dtype);
