// An entry of a module's `kernels`, and what it makes of a kernel's parameters.
#include "protocol/signature.h"

#include "tests/fuzz/fuzz.h"

// A binary tells only the sizes, so any signature with those sizes must fit it.
static void apply_to_binary(const struct signature *signature)
{
    size_t count = signature->parameter_count;
    struct parameter *parameters = allocate_array(count, sizeof(*parameters));
    for (size_t i = 0; i < count; i++) {
        uint32_t size = signature->parameters[i].size;
        parameters[i] = (struct parameter){.size = size ? size : 24, .alignment = 1};
    }
    struct error error;
    CHECK(signature_apply(signature, parameters, count, &error), "%s", error.message);
    for (const struct parameter *item = parameters; item < parameters + count; item++) {
        CHECK(item->kind != PARAMETER_UNKNOWN && memchr(item->name, '\0', sizeof(item->name)) &&
                  parameter_describe(item).text[0],
              "a parameter is not described");
        // A launch relies on these.
        CHECK(item->kind == PARAMETER_POINTER
                  ? item->size == sizeof(void *) && item->alignment && item->access
                  : !item->dtype || item->lanes * dtype_size(item->dtype) == item->size,
              "a parameter does not fit its size");
    }
    free(parameters);
}

static void apply_to_source(const struct signature *signature)
{
    struct parameter saxpy[] = {
        {PARAMETER_POINTER, 8, DTYPE_FLOAT32, 1, 4, .access = ACCESS_INOUT},
        {PARAMETER_POINTER, 8, DTYPE_FLOAT32, 1, 4, .is_const = true, .access = ACCESS_IN},
        {PARAMETER_SCALAR, 4, DTYPE_FLOAT32, 1, .alignment = 1},
    };
    struct error error = {0};
    if (!signature_apply(signature, saxpy, COUNT_OF(saxpy), &error)) {
        check_refusal(&error);
    }
    for (size_t i = 0; i < COUNT_OF(saxpy); i++) {
        CHECK(saxpy[i].dtype == DTYPE_FLOAT32, "a signature has overruled the source");
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *text = memcpy(allocate(size + 1), data, size);
    struct signature signature;
    struct error error = {0};
    if (signature_parse(&signature, text, &error)) {
        CHECK(*signature.name && *signature.symbol &&
                  signature.parameter_count <= KERNEL_MAX_PARAMETERS,
              "a signature has no name, or too many parameters");
        apply_to_binary(&signature);
        apply_to_source(&signature);
        signature_fini(&signature);
    } else {
        check_refusal(&error);
    }
    free(text);
    return 0;
}
