// Everything is made of numbers (8 bytes) and runs (a number, that many bytes, and a NUL).
#include "daemon/compile/archive.h"

#include "base/allocate.h"

#include <stdlib.h>

// Once it has failed, a reader gives zeros and empty runs, so its user checks only at the end.
struct reader {
    const char *data;
    size_t size;
    bool failed;
};

static void write_number(struct buffer *out, uint64_t number)
{
    buffer_append(out, &number, sizeof(number));
}

static void write_run(struct buffer *out, const void *data, size_t size)
{
    write_number(out, size);
    buffer_append(out, data, size);
    buffer_append(out, "", 1);
}

static void write_string(struct buffer *out, const char *text)
{
    write_run(out, text, text ? strlen(text) : 0);
}

static void write_strings(struct buffer *out, const char *const *strings, size_t count)
{
    write_number(out, count);
    for (size_t index = 0; index < count; index++) {
        write_string(out, strings[index]);
    }
}

static uint64_t read_number(struct reader *reader, uint64_t most)
{
    uint64_t number = 0;
    reader->failed |= reader->size < sizeof(number);
    if (!reader->failed) {
        memcpy(&number, reader->data, sizeof(number));
        reader->data += sizeof(number);
        reader->size -= sizeof(number);
    }
    reader->failed |= number > most;
    return reader->failed ? 0 : number;
}

// Each item takes a number at least, which bounds what a damaged count can allocate.
static size_t read_count(struct reader *reader)
{
    return read_number(reader, reader->size / sizeof(uint64_t));
}

static const char *read_run(struct reader *reader, size_t *size)
{
    *size = read_number(reader, SIZE_MAX);
    const char *run = reader->data;
    if (reader->failed || *size >= reader->size || run[*size] != '\0') {
        reader->failed = true;
        *size = 0;
        return "";
    }
    reader->data += *size + 1;
    reader->size -= *size + 1;
    return run;
}

static const char *read_string(struct reader *reader)
{
    size_t size;
    return read_run(reader, &size);
}

static char *read_log(struct reader *reader)
{
    const char *log = read_string(reader);
    return *log ? allocate_string(log) : NULL;
}

static const char **read_strings(struct reader *reader, size_t *count)
{
    *count = read_count(reader);
    const char **strings = allocate_array(*count, sizeof(*strings));
    for (size_t index = 0; index < *count; index++) {
        strings[index] = read_string(reader);
    }
    return strings;
}

void archive_write_job(struct buffer *out, const struct backend_job *job)
{
    const struct recipe *recipe = job->recipe;
    write_string(out, job->cuda_home);
    write_string(out, job->host_compiler);
    write_number(out, recipe->kind);
    write_string(out, recipe->architecture);
    write_run(out, recipe->code, recipe->code_size);
    write_strings(out, recipe->kernels, recipe->kernel_count);
    write_strings(out, recipe->options, recipe->option_count);
    write_number(out, recipe->header_count);
    for (size_t index = 0; index < recipe->header_count; index++) {
        write_string(out, recipe->headers[index].name);
        write_string(out, recipe->headers[index].text);
    }
}

bool archive_read_job(const char *data, size_t size, struct backend_job *job, struct recipe *recipe)
{
    struct reader reader = {.data = data, .size = size};
    job->recipe = recipe;
    job->cuda_home = read_string(&reader);
    job->host_compiler = read_string(&reader);
    recipe->kind = (enum recipe_kind)read_number(&reader, RECIPE_CUBIN);
    recipe->architecture = read_string(&reader);
    recipe->code = read_run(&reader, &recipe->code_size);
    recipe->kernels = read_strings(&reader, &recipe->kernel_count);
    recipe->options = read_strings(&reader, &recipe->option_count);
    recipe->header_count = read_count(&reader);
    struct recipe_header *headers = allocate_array(recipe->header_count, sizeof(*headers));
    for (size_t index = 0; index < recipe->header_count; index++) {
        headers[index].name = read_string(&reader);
        headers[index].text = read_string(&reader);
    }
    recipe->headers = headers;
    return !reader.failed && reader.size == 0;
}

void archive_release_recipe(struct recipe *recipe)
{
    free((void *)recipe->kernels);
    free((void *)recipe->options);
    free((void *)recipe->headers);
}

static void write_kernel(struct buffer *out, const struct image_kernel *kernel)
{
    write_string(out, kernel->name);
    write_string(out, kernel->symbol);
    write_number(out, kernel->has_parameters);
    write_number(out, kernel->parameter_count);
    for (size_t index = 0; index < kernel->parameter_count; index++) {
        const struct parameter *parameter = &kernel->parameters[index];
        write_number(out, parameter->kind);
        write_number(out, parameter->size);
        write_number(out, parameter->dtype);
        write_number(out, parameter->lanes);
        write_number(out, parameter->alignment);
        write_number(out, parameter->is_const);
        write_number(out, parameter->is_char);
        write_number(out, parameter->access);
    }
}

static void read_kernel(struct reader *reader, struct image_kernel *kernel)
{
    kernel->name = allocate_string(read_string(reader));
    kernel->symbol = allocate_string(read_string(reader));
    kernel->has_parameters = read_number(reader, true);
    kernel->parameter_count = read_number(reader, KERNEL_MAX_PARAMETERS);
    kernel->parameters = allocate_array(kernel->parameter_count, sizeof(*kernel->parameters));
    for (size_t index = 0; index < kernel->parameter_count; index++) {
        struct parameter *parameter = &kernel->parameters[index];
        parameter->kind = (enum parameter_kind)read_number(reader, PARAMETER_STRUCT);
        parameter->size = (uint32_t)read_number(reader, UINT32_MAX);
        parameter->dtype = (enum dtype)read_number(reader, DTYPE_COUNT - 1);
        parameter->lanes = (uint32_t)read_number(reader, UINT32_MAX);
        parameter->alignment = (uint32_t)read_number(reader, UINT32_MAX);
        parameter->is_const = read_number(reader, true);
        parameter->is_char = read_number(reader, true);
        parameter->access = (enum access)read_number(reader, ACCESS_INOUT);
    }
}

static void write_image(struct buffer *out, const struct image *image)
{
    write_run(out, image->binary, image->binary_size);
    write_number(out, image->has_output_buffer);
    write_string(out, image->log);
    write_number(out, image->kernel_count);
    for (size_t index = 0; index < image->kernel_count; index++) {
        write_kernel(out, &image->kernels[index]);
    }
    write_number(out, image->variable_count);
    for (size_t index = 0; index < image->variable_count; index++) {
        const struct image_variable *variable = &image->variables[index];
        write_string(out, variable->name);
        write_string(out, variable->symbol);
        write_number(out, variable->size);
        write_number(out, variable->offset);
        write_number(out, variable->is_constant);
    }
}

static struct image *read_image(struct reader *reader)
{
    struct image *image = image_create();
    const char *binary = read_run(reader, &image->binary_size);
    image->binary = allocate_copy(binary, image->binary_size);
    image->has_output_buffer = read_number(reader, true);
    image->log = read_log(reader);
    image->kernel_count = read_count(reader);
    image->kernels = allocate_array(image->kernel_count, sizeof(*image->kernels));
    for (size_t index = 0; index < image->kernel_count; index++) {
        read_kernel(reader, &image->kernels[index]);
    }
    image->variable_count = read_count(reader);
    image->variables = allocate_array(image->variable_count, sizeof(*image->variables));
    for (size_t index = 0; index < image->variable_count; index++) {
        struct image_variable *variable = &image->variables[index];
        variable->name = allocate_string(read_string(reader));
        variable->symbol = allocate_string(read_string(reader));
        variable->size = read_number(reader, UINT64_MAX);
        variable->offset = read_number(reader, UINT64_MAX);
        variable->is_constant = read_number(reader, true);
    }
    return image;
}

void build_outcome_fini(struct build_outcome *outcome)
{
    image_release(outcome->image);
    free(outcome->log);
    *outcome = (struct build_outcome){0};
}

void archive_write_outcome(struct buffer *out, const struct build_outcome *outcome)
{
    write_number(out, outcome->image != NULL);
    if (outcome->image) {
        write_image(out, outcome->image);
    } else {
        write_string(out, error_code_name(outcome->error.code));
        write_string(out, outcome->error.message);
        write_string(out, outcome->log);
    }
}

bool archive_read_outcome(const char *data, size_t size, struct build_outcome *outcome)
{
    struct reader reader = {.data = data, .size = size};
    *outcome = (struct build_outcome){0};
    if (read_number(&reader, true)) {
        outcome->image = read_image(&reader);
    } else {
        enum error_code code = error_code_parse(read_string(&reader));
        error_set(&outcome->error, code, "%s", read_string(&reader));
        outcome->log = read_log(&reader);
        reader.failed |= code == ERROR_NONE;
    }
    if (reader.failed || reader.size > 0) {
        build_outcome_fini(outcome);
        return false;
    }
    return true;
}
