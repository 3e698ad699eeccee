// What a loaded module offers: its kernels, and its variables through `symbol`.
#include "base/allocate.h"
#include "daemon/api/module.h"
#include "daemon/api/request.h"

static bool bind_kernel(struct module *module, size_t index, struct error *error)
{
    struct kernel *kernel = &module->kernels[index];
    const struct image_kernel *built = &module->image->kernels[index];
    const struct program *program = &module->code->programs[device_set_first(module->devices)];
    const struct function *function = &program->functions[index];
    size_t count = built->has_parameters ? built->parameter_count : function->parameter_count;
    kernel->parameter_count = count;
    kernel->parameters = allocate_array(count, sizeof(struct parameter));
    for (size_t i = 0; i < count; i++) {
        kernel->parameters[i] = built->has_parameters ? built->parameters[i]
                                                      : (struct parameter){
                                                            .size = function->parameter_sizes[i],
                                                            .alignment = 1,
                                                            .access = ACCESS_INOUT,
                                                        };
    }
    return signature_apply(&kernel->signature, kernel->parameters, count, error);
}

bool module_bind(struct module *module, struct error *error)
{
    for (size_t i = 0; i < module->kernel_count; i++) {
        if (!bind_kernel(module, i, error)) {
            return false;
        }
    }
    return true;
}

void module_make_variables(struct module *module)
{
    module->variables = allocate_array(module->image->variable_count, sizeof(struct array *));
    for (size_t i = 0; i < module->image->variable_count; i++) {
        module->variables[i] = code_make_variable(module->code, i, module->client->account);
    }
}

static void put_parameter(const struct parameter *parameter, struct buffer *out)
{
    json_begin_object(out, NULL);
    json_put_string(out, "kind", parameter_kind_name(parameter->kind));
    json_put_string(out, "type", parameter_describe(parameter).text);
    json_put_unsigned(out, "size", parameter->size);
    if (parameter->dtype != DTYPE_NONE) {
        json_put_string(out, "dtype", dtype_name(parameter->dtype));
    }
    if (parameter->kind == PARAMETER_POINTER) {
        json_put_string(out, "access", access_name(parameter->access));
    }
    if (parameter->name[0]) {
        json_put_string(out, "name", parameter->name);
    }
    json_end_object(out);
}

void module_put_kernels(const struct module *module, struct buffer *out)
{
    json_begin_array(out, "kernels");
    for (size_t i = 0; i < module->kernel_count; i++) {
        const struct kernel *kernel = &module->kernels[i];
        json_begin_object(out, NULL);
        json_put_string(out, "name", kernel->signature.name);
        json_begin_array(out, "parameters");
        for (size_t at = 0; at < kernel->parameter_count; at++) {
            put_parameter(&kernel->parameters[at], out);
        }
        json_end_array(out);
        json_end_object(out);
    }
    json_end_array(out);
}

static uint64_t array_alignment(const struct array *array)
{
    uint64_t bits = BLOCK_ALIGNMENT;
    for (unsigned i = 0; i < array->account->memory->device_count; i++) {
        bits |= array->copies[i].address;
    }
    return bits & -bits;
}

bool serve_symbol(struct request *request, struct error *error)
{
    const struct module *module = module_of_request(request, error);
    if (!module) {
        return FAIL_AT(error, "symbol: ");
    }
    const char *name = json_get_string(request->json, "name", "");
    const struct image *image = module->image;
    size_t index = 0;
    while (index < image->variable_count && strcmp(image->variables[index].name, name) != 0) {
        index++;
    }
    if (index == image->variable_count) {
        return FAIL(error, ERROR_NOT_FOUND,
                    "symbol: the module has no __device__ or __constant__ variable \"%.200s\"",
                    name);
    }
    struct array *array = module->variables[index];
    enum dtype dtype = dtype_parse(json_get_string(request->json, "dtype", ""));
    uint64_t count = array->size / dtype_size(dtype);
    if (array->size % dtype_size(dtype) || array_alignment(array) < dtype_size(dtype_part(dtype))) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "symbol: %.200s has %ju bytes, and its size or alignment does not suit %s",
                    name, array->size, dtype_name(dtype));
    }
    struct handle handle = {
        .array = array_open(array),
        .dtype = dtype,
        .count = count,
        .alignment = array_alignment(array),
        .is_constant = image->variables[index].is_constant,
        .rank = 1,
        .shape = allocate_copy(&count, sizeof(count)),
    };
    handle_add_object(handle, request);
    struct buffer *out = reply_begin(request->client, request->id);
    json_begin_array(out, "shape");
    json_put_unsigned(out, NULL, count);
    json_end_array(out);
    reply_end(request->client, request->is_quiet);
    return true;
}
