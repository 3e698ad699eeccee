#include "daemon/compile/parameters.h"

#include "base/allocate.h"
#include "base/embedded.h"

extern const struct embedded_file parameters_files[];

// The first bit of each field, as in parameters.cuh.
enum field {
    FIELD_SIZE = 0,
    FIELD_KIND = 24,
    FIELD_CONST = 26,
    FIELD_CHAR = 27,
    FIELD_FAMILY = 28,
    FIELD_LANE_SIZE = 32,
    FIELD_LANES = 36,
    FIELD_ALIGNMENT = 40,
    FIELD_END = 64,
};

const char *parameters_prelude(void)
{
    return parameters_files[0].text;
}

static uint32_t code_field(uint64_t code, enum field field, enum field next)
{
    return (uint32_t)(code >> field) & ((1U << (next - field)) - 1);
}

static enum dtype code_dtype(uint64_t code)
{
    // By family, then by the size of a lane.
    static const enum dtype types[16][16] = {
        [1] = {[1] = DTYPE_BOOL},
        [2] = {[1] = DTYPE_INT8, [2] = DTYPE_INT16, [4] = DTYPE_INT32, [8] = DTYPE_INT64},
        [3] = {[1] = DTYPE_UINT8, [2] = DTYPE_UINT16, [4] = DTYPE_UINT32, [8] = DTYPE_UINT64},
        [4] = {[2] = DTYPE_FLOAT16, [4] = DTYPE_FLOAT32, [8] = DTYPE_FLOAT64},
        [5] = {[2] = DTYPE_BFLOAT16},
    };
    return types[code_field(code, FIELD_FAMILY, FIELD_LANE_SIZE)]
                [code_field(code, FIELD_LANE_SIZE, FIELD_LANES)];
}

static void parameter_decode(struct parameter *parameter, uint64_t code)
{
    static const enum parameter_kind kinds[] = {PARAMETER_UNKNOWN, PARAMETER_SCALAR,
                                                PARAMETER_POINTER, PARAMETER_STRUCT};
    parameter->size = code_field(code, FIELD_SIZE, FIELD_KIND);
    parameter->kind = kinds[code_field(code, FIELD_KIND, FIELD_CONST)];
    parameter->is_const = code_field(code, FIELD_CONST, FIELD_CHAR);
    parameter->is_char = code_field(code, FIELD_CHAR, FIELD_FAMILY);
    parameter->dtype = code_dtype(code);
    parameter->lanes = code_field(code, FIELD_LANES, FIELD_ALIGNMENT);
    parameter->alignment = code_field(code, FIELD_ALIGNMENT, FIELD_END);
    bool may_write = parameter->kind == PARAMETER_POINTER && !parameter->is_const;
    parameter->access = may_write ? ACCESS_INOUT : ACCESS_IN;
}

bool parameters_decode(struct image_kernel *kernel, const uint64_t *codes, size_t count,
                       struct error *error)
{
    if (count > KERNEL_MAX_PARAMETERS) {
        return FAIL(error, ERROR_LIMIT, "kernels: %.200s has %zu parameters; the most is %d",
                    kernel->name, count, KERNEL_MAX_PARAMETERS);
    }
    if (count == 1 && codes[0] == 0) {
        return FAIL(error, ERROR_COMPILE_FAILED, "kernels: %.200s is not a __global__ function",
                    kernel->name);
    }
    kernel->has_parameters = true;
    kernel->parameter_count = count;
    kernel->parameters = allocate_array(count, sizeof(*kernel->parameters));
    for (size_t index = 0; index < count; index++) {
        parameter_decode(&kernel->parameters[index], codes[index]);
    }
    return true;
}
