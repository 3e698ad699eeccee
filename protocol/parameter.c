#include "protocol/parameter.h"

#include <stdio.h>
#include <string.h>

const char *access_name(enum access access)
{
    return access == ACCESS_IN ? "in" : access == ACCESS_OUT ? "out" : "inout";
}

enum access access_parse(const char *name)
{
    return strcmp(name, "in") == 0    ? ACCESS_IN
           : strcmp(name, "out") == 0 ? ACCESS_OUT
                                      : ACCESS_INOUT;
}

const char *parameter_kind_name(enum parameter_kind kind)
{
    static const char *const names[] = {
        [PARAMETER_UNKNOWN] = "unknown",
        [PARAMETER_SCALAR] = "scalar",
        [PARAMETER_POINTER] = "pointer",
        [PARAMETER_STRUCT] = "struct",
    };
    return names[kind];
}

static const struct {
    const char *scalar;
    const char *vector; // before the number of lanes
} spellings[DTYPE_COUNT] = {
    [DTYPE_NONE] = {"void", "void"},
    [DTYPE_BOOL] = {"bool", "bool"},
    [DTYPE_INT8] = {"signed char", "char"},
    [DTYPE_INT16] = {"short", "short"},
    [DTYPE_INT32] = {"int", "int"},
    [DTYPE_INT64] = {"long long", "longlong"},
    [DTYPE_UINT8] = {"unsigned char", "uchar"},
    [DTYPE_UINT16] = {"unsigned short", "ushort"},
    [DTYPE_UINT32] = {"unsigned int", "uint"},
    [DTYPE_UINT64] = {"unsigned long long", "ulonglong"},
    [DTYPE_FLOAT16] = {"half", "half"},
    [DTYPE_BFLOAT16] = {"nv_bfloat16", "nv_bfloat16"},
    [DTYPE_FLOAT32] = {"float", "float"},
    [DTYPE_FLOAT64] = {"double", "double"},
    [DTYPE_COMPLEX64] = {"complex<float>", "complex<float>"},
    [DTYPE_COMPLEX128] = {"complex<double>", "complex<double>"},
};

struct parameter_text parameter_describe(const struct parameter *parameter)
{
    struct parameter_text result;
    bool is_pointer = parameter->kind == PARAMETER_POINTER;
    const char *before = is_pointer && parameter->is_const ? "const " : "";
    const char *after = is_pointer ? "*" : "";
    if (!is_pointer && parameter->dtype == DTYPE_NONE) {
        snprintf(result.text, sizeof(result.text), "%s%u bytes",
                 parameter->kind == PARAMETER_STRUCT ? "a struct of " : "", parameter->size);
    } else if (parameter->lanes > 1) {
        snprintf(result.text, sizeof(result.text), "%s%s%u%s", before,
                 spellings[parameter->dtype].vector, parameter->lanes, after);
    } else {
        snprintf(result.text, sizeof(result.text), "%s%s%s", before,
                 parameter->is_char ? "char" : spellings[parameter->dtype].scalar, after);
    }
    return result;
}

bool parameter_takes_array(const struct parameter *parameter, enum dtype dtype)
{
    if (parameter->dtype == DTYPE_NONE || parameter->dtype == dtype) {
        return true;
    }
    if (parameter->is_char) {
        return dtype == DTYPE_INT8 || dtype == DTYPE_UINT8;
    }
    // cuComplex is float2.
    return parameter->lanes == 2 && parameter->dtype == dtype_part(dtype);
}
