// NVRTC sees the preludes and then the client's source, numbered from its own first line. grd's
// headers are handed over in memory. The client's go into the scratch folder, because only files
// can include each other by relative names. Two name expressions for each kernel give its symbol
// and its parameters.
#include "daemon/compile/cuda/source.h"

#include "base/allocate.h"
#include "base/embedded.h"
#include "daemon/compile/cuda/toolkit.h"
#include "daemon/compile/files.h"
#include "daemon/compile/option.h"
#include "daemon/compile/parameters.h"

#include <errno.h>
#include <nvrtc.h>
#include <stdlib.h>

#define SOURCE_NAME "module.cu"
// Where NVRTC says that an error in a name expression is.
#define NAME_MAP "__nv_name_map("

extern const struct embedded_file printf_files[];
extern const struct embedded_file public_headers[];
extern const struct embedded_file standard_headers[];

// clang-format off
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcAddNameExpression) X(nvrtcCompileProgram) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) \
    X(nvrtcGetCUBIN) X(nvrtcGetCUBINSize) X(nvrtcGetErrorString) X(nvrtcGetLoweredName) \
    X(nvrtcGetProgramLog) X(nvrtcGetProgramLogSize) X(nvrtcGetPTX) X(nvrtcGetPTXSize)
// clang-format on

static struct {
    NVRTC_FUNCTIONS(TOOLKIT_MEMBER)
} api;

// A list that owns its strings.
struct strings {
    char **items;
    size_t count;
};

static void strings_add(struct strings *strings, char *item)
{
    strings->items = reallocate_array(strings->items, strings->count + 1, sizeof(item));
    strings->items[strings->count++] = item;
}

static void strings_fini(struct strings *strings)
{
    for (size_t index = 0; index < strings->count; index++) {
        free(strings->items[index]);
    }
    free(strings->items);
}

static bool nvrtc_load(const char *cuda_home, struct error *error)
{
    // NVRTC opens its companion by bare name, which finds it only if it is loaded already.
    const struct toolkit_function functions[] = {NVRTC_FUNCTIONS(TOOLKIT_FUNCTION)};
    return toolkit_load(cuda_home, "nvrtc-builtins", NULL, 0, error) &&
           toolkit_load(cuda_home, "nvrtc", functions, COUNT_OF(functions), error);
}

static bool nvrtc_check(nvrtcResult result, struct error *error)
{
    return result == NVRTC_SUCCESS ||
           FAIL(error, ERROR_FAILED, "NVRTC failed: %s", api.nvrtcGetErrorString(result));
}

// Appends one of a program's results. Texts come with their terminator, which is left off.
static bool program_fetch(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t *),
                          nvrtcResult (*get)(nvrtcProgram, char *), bool is_text,
                          struct buffer *out, struct error *error)
{
    size_t size = 0;
    if (!nvrtc_check(measure(program, &size), error) ||
        !nvrtc_check(get(program, allocated(buffer_extend(out, size))), error)) {
        return false;
    }
    out->size -= is_text && size > 0;
    return true;
}

static bool headers_write(const struct backend_job *job, struct error *error)
{
    for (size_t index = 0; index < job->recipe->header_count; index++) {
        const struct recipe_header *header = &job->recipe->headers[index];
        char *path = allocate_format("%s/%s", job->scratch_dir, header->name);
        bool is_written = file_write(path, header->text, strlen(header->text)) ||
                          FAIL(error, ERROR_FAILED, "cannot write %s: %s", path, strerror(errno));
        free(path);
        if (!is_written) {
            return false;
        }
    }
    return true;
}

// Takes the name. A client's header wins over one of grd's.
static void headers_offer(const struct recipe *recipe, char *name, const char *text,
                          struct strings *names, struct strings *texts)
{
    for (size_t index = 0; index < recipe->header_count; index++) {
        if (strcmp(recipe->headers[index].name, name) == 0) {
            free(name);
            return;
        }
    }
    strings_add(names, name);
    strings_add(texts, allocate_string(text));
}

static bool program_create(nvrtcProgram *program, const struct recipe *recipe, const char *text,
                           struct error *error)
{
    struct strings names = {0};
    struct strings texts = {0};
    for (const struct embedded_file *file = standard_headers; file->name; file++) {
        headers_offer(recipe, allocate_string(file->name), file->text, &names, &texts);
        // <math.h> is also <cmath>.
        int stem_length = (int)strcspn(file->name, ".");
        if (strcmp(file->name + stem_length, ".h") == 0) {
            char *alias = allocate_format("#include <%s>\n", file->name);
            headers_offer(recipe, allocate_format("c%.*s", stem_length, file->name), alias, &names,
                          &texts);
            free(alias);
        }
    }
    for (const struct embedded_file *file = public_headers; file->name; file++) {
        headers_offer(recipe, allocate_string(file->name), file->text, &names, &texts);
    }
    nvrtcResult result =
        api.nvrtcCreateProgram(program, text, SOURCE_NAME, (int)names.count,
                               (const char *const *)texts.items, (const char *const *)names.items);
    strings_fini(&names);
    strings_fini(&texts);
    return nvrtc_check(result, error);
}

// Names the client's headers as the client did.
static void log_append(struct buffer *log, const char *text, const char *scratch_dir)
{
    char *prefix = allocate_format("%s/", scratch_dir);
    for (const char *found; (found = strstr(text, prefix)); text = found + strlen(prefix)) {
        buffer_append(log, text, (size_t)(found - text));
    }
    buffer_append_string(log, text);
    free(prefix);
}

// The first line that reports an error, or else the first line. Quoted source is indented.
static const char *log_first_error(const char *log)
{
    for (const char *line = log; *line;) {
        size_t length = strcspn(line, "\n");
        if (*line != ' ' && (memmem(line, length, "error:", strlen("error:")) ||
                             memmem(line, length, "error #", strlen("error #")))) {
            return line;
        }
        line += length + (line[length] != '\0');
    }
    return log;
}

static bool fail_from_log(const struct recipe *recipe, const char *log, struct error *error)
{
    const char *line = log_first_error(log);
    bool is_in_name = strncmp(line, NAME_MAP, strlen(NAME_MAP)) == 0;
    for (size_t index = 0; is_in_name && index < recipe->kernel_count; index++) {
        char *quotation = allocate_format("nv_mangled_name &%s\n", recipe->kernels[index]);
        bool is_quoted = strstr(line, quotation) != NULL;
        free(quotation);
        if (is_quoted) {
            return FAIL(error, ERROR_COMPILE_FAILED,
                        "kernels: %.200s is not a __global__ function of the source, or needs "
                        "other template arguments, or is overloaded",
                        recipe->kernels[index]);
        }
    }
    return FAIL(error, ERROR_COMPILE_FAILED, "the source does not compile: %.*s",
                (int)strcspn(line, "\n"), line);
}

// NVRTC's built-in header has names such as T, so it gets only the macros that may be meant for it.
static bool is_for_nvrtc(const char *option)
{
    const char *macro = option_macro(option);
    return !macro || macro[0] == '_' || strncmp(macro, "NDEBUG", strlen("NDEBUG")) == 0;
}

static bool program_compile(nvrtcProgram program, const struct backend_job *job, struct buffer *log,
                            struct error *error)
{
    const struct recipe *recipe = job->recipe;
    struct strings options = {0};
    strings_add(&options, allocate_format("--gpu-architecture=%s", recipe->architecture));
    strings_add(&options, allocate_format("--include-path=%s", job->scratch_dir));
    strings_add(&options, allocate_format("--include-path=%s/include", job->cuda_home));
    strings_add(&options, allocate_format("--include-path=%s/include/cccl", job->cuda_home));
    // A function with no __device__ before it works, as it does on the CPU device.
    strings_add(&options, allocate_string("--device-as-default-execution-space"));
    // NVRTC's own cache would load the driver.
    strings_add(&options, allocate_string("--no-cache"));
    // libcu++ defines INT_MAX and its kin again, whatever came before it.
    strings_add(&options, allocate_string("--diag-suppress=47"));
    for (size_t index = 0; index < recipe->option_count; index++) {
        if (is_for_nvrtc(recipe->options[index])) {
            strings_add(&options, allocate_string(recipe->options[index]));
        }
    }
    nvrtcResult result =
        api.nvrtcCompileProgram(program, (int)options.count, (const char *const *)options.items);
    strings_fini(&options);

    struct buffer text = {0};
    bool has_log = program_fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog, true,
                                 &text, error);
    log_append(log, buffer_string(&text), job->scratch_dir);
    buffer_fini(&text);
    if (result != NVRTC_SUCCESS && log->size > 0) {
        return fail_from_log(recipe, buffer_string(log), error);
    }
    return has_log && nvrtc_check(result, error);
}

// A probe's mangled name holds each code as "Ly", its digits and "E".
static bool kernel_describe(struct image_kernel *kernel, const char *probe, struct error *error)
{
    uint64_t *codes = allocate_array(strlen(probe), sizeof(*codes));
    size_t count = 0;
    for (const char *code = strstr(probe, "Ly"); code; code = strstr(code + 1, "Ly")) {
        codes[count++] = strtoull(code + strlen("Ly"), NULL, 10);
    }
    bool is_described = parameters_decode(kernel, codes, count, error);
    free(codes);
    return is_described;
}

// `expressions` has each kernel's address, then its probe's.
static bool program_read(nvrtcProgram program, const struct recipe *recipe,
                         const struct strings *expressions, struct image *image,
                         struct error *error)
{
    image->kernels = allocate_array(recipe->kernel_count, sizeof(*image->kernels));
    for (size_t index = 0; index + 1 < expressions->count; index += 2) {
        const char *symbol = NULL;
        const char *probe = NULL;
        char *const *pair = &expressions->items[index];
        if (!nvrtc_check(api.nvrtcGetLoweredName(program, pair[0], &symbol), error) ||
            !nvrtc_check(api.nvrtcGetLoweredName(program, pair[1], &probe), error)) {
            return false;
        }
        struct image_kernel *kernel = &image->kernels[image->kernel_count++];
        kernel->name = allocate_string(recipe->kernels[index / 2]);
        kernel->symbol = allocate_string(symbol);
        if (!kernel_describe(kernel, probe, error)) {
            return false;
        }
    }
    struct buffer cubin = {0};
    bool has_cubin =
        program_fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN, false, &cubin, error);
    image->binary = cubin.data;
    image->binary_size = cubin.size;
    return has_cubin;
}

// Compiles `text` in place of the recipe's code.
static bool text_compile(const struct backend_job *job, const char *text, struct image *image,
                         struct buffer *ptx, struct buffer *log, struct error *error)
{
    const struct recipe *recipe = job->recipe;
    nvrtcProgram program;
    if (!nvrtc_load(job->cuda_home, error) || !headers_write(job, error) ||
        !program_create(&program, recipe, text, error)) {
        return false;
    }
    struct strings expressions = {0};
    for (size_t index = 0; index < recipe->kernel_count; index++) {
        const char *name = recipe->kernels[index];
        strings_add(&expressions, allocate_format("&%s", name));
        strings_add(&expressions,
                    allocate_format("&grd_probe<grd_parameters<decltype(&%s)>>", name));
    }
    bool is_done = true;
    for (size_t index = 0; index < expressions.count && is_done; index++) {
        is_done = nvrtc_check(api.nvrtcAddNameExpression(program, expressions.items[index]), error);
    }
    is_done = is_done && program_compile(program, job, log, error) &&
              program_read(program, recipe, &expressions, image, error) &&
              program_fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX, true, ptx, error);
    strings_fini(&expressions);
    api.nvrtcDestroyProgram(&program);
    return is_done;
}

bool source_compile(const struct backend_job *job, bool has_printf, struct image *image,
                    struct buffer *ptx, struct buffer *log, struct error *error)
{
    const struct recipe *recipe = job->recipe;
    struct buffer text = {0};
    buffer_format(&text, "#line 1 \"grd/parameters.cuh\"\n%s#line 1 \"grd/printf.cuh\"\n%s",
                  parameters_prelude(), has_printf ? printf_files[0].text : "");
    for (size_t index = 0; index < recipe->option_count; index++) {
        if (!is_for_nvrtc(recipe->options[index])) {
            option_append_directive(&text, recipe->options[index]);
        }
    }
    buffer_format(&text, "#line 1 \"" SOURCE_NAME "\"\n%s\n", recipe->code);
    bool is_done = text.failed
                       ? FAIL(error, ERROR_OUT_OF_MEMORY, "no memory for the module's source")
                       : text_compile(job, buffer_string(&text), image, ptx, log, error);
    buffer_fini(&text);
    return is_done;
}

bool source_compile_printf(const struct backend_job *job, struct buffer *ptx, struct buffer *log,
                           struct error *error)
{
    const char *const options[] = {"--relocatable-device-code=true"};
    struct backend_job own_job = *job;
    own_job.recipe = &(struct recipe){.architecture = job->recipe->architecture,
                                      .option_count = COUNT_OF(options),
                                      .options = options};
    struct image *unused = image_create();
    bool is_done = text_compile(&own_job, printf_files[0].text, unused, ptx, log, error);
    image_release(unused);
    return is_done;
}
