// Builds a module for the CPU device: GCC compiles the client's source behind the prelude of
// kernels/cpu, and links it into a shared object. The steps are separate because the linker must be
// told the names of the `extern __shared__` arrays, which only the object file knows.
#include "daemon/compile/backend.h"

#include "base/allocate.h"
#include "daemon/compile/elf.h"
#include "daemon/compile/host_image.h"
#include "daemon/compile/host_process.h"
#include "daemon/compile/host_source.h"
#include "daemon/compile/option.h"
#include "kernels/cpu/abi.h"

#include <errno.h>
#include <stdlib.h>

#define OBJECT_FILE HOST_FOLDER "/module.o"
#define LIBRARY_FILE HOST_FOLDER "/module.so"

// clang-format off
static const char *const compile_flags[] = {
    "-std=gnu++17", "-O2", "-march=native", "-fPIC", "-fno-plt", "-pipe", "-fvisibility=hidden",
    "-Ulinux", "-Uunix",
    // A GPU's compiler inlines nearly everything, and its code is written accordingly.
    "-fwhole-program", "-finline-limit=1000",
    // Device code has none of these.
    "-fno-exceptions", "-fno-rtti", "-fno-math-errno", "-fno-trapping-math",
    "-fno-threadsafe-statics", "-fno-sized-deallocation", "-fno-extern-tls-init",
    "-fno-asynchronous-unwind-tables", "-fno-stack-protector", "-fcf-protection=none",
    // CUDA code reinterprets memory freely, and takes `char` to be signed.
    "-fno-strict-aliasing", "-fsigned-char",
    // A client may write a variable that no kernel writes, and read one that none reads.
    "-fno-ipa-reference-addressable",
    // Unique symbols would be shared between loads, and would prevent unloading.
    "-fno-gnu-unique",
    // The prelude turns these into faults.
    "-fsanitize=integer-divide-by-zero,return", "-fno-sanitize-recover=all",
    "-ffunction-sections", "-fdata-sections",
    "-Wno-attributes", "-Wno-narrowing", "-Wno-psabi", "-fmax-errors=20",
    "-ftrack-macro-expansion=0", "-I.", "-isystem", (HOST_FOLDER "/include"),
    "-c", HOST_MAIN_FILE, "-o", (OBJECT_FILE), NULL,
};

// See kernels/cpu/lockstep.cuh. An access that is copied would look like two places.
static const char *const lockstep_flags[] = {
    "-fsanitize=thread", "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0", "-fno-thread-jumps", "-fno-tree-ch",
    "-fno-tree-tail-merge", "-fno-crossjumping", "-fno-optimize-sibling-calls",
    "-freorder-blocks-algorithm=simple", NULL,
};

// The loader makes the pages of const variables writable, so they may hold no code.
static const char *const link_flags[] = {
    "-shared", "-nostdlib", "-Wl,-z,defs,-z,separate-code,-z,norelro,--gc-sections,-Bsymbolic",
    (OBJECT_FILE), "-o", (LIBRARY_FILE), "-lm", "-lc", "-lgcc", NULL,
};
// clang-format on

// Headers that only a GPU has, by how their names start. Those that include others come first.
static const struct {
    const char *header;
    const char *feature;
} gpu_headers[] = {
    {"cub/", "CUB"},
    {"thrust/", "Thrust"},
    {"curand", "curand"},
    {"mma.h", "wmma"},
    {"cooperative_groups/", "cooperative groups beyond tiles, reduce and scan"},
    {"cuda_pipeline", "asynchronous copies"},
    {"cuda_awbarrier", "asynchronous barriers"},
    {"cuda_fp", "floating-point types of 8 bits or fewer"},
    {"cuda/", "libcu++ beyond type_traits, limits, utility and the C headers"},
};

static const char *const imports[] = {GRD_IMPORTS};

static bool recipe_mentions(const struct recipe *recipe, const char *word)
{
    bool is_found = strstr(recipe->code, word);
    for (size_t i = 0; i < recipe->header_count; i++) {
        is_found = is_found || strstr(recipe->headers[i].text, word);
    }
    for (size_t i = 0; i < recipe->option_count; i++) {
        is_found = is_found || strstr(recipe->options[i], word);
    }
    return is_found;
}

// Macros are written into the source. The other options only tune a GPU's code.
static void command_add_option(struct host_command *command, const char *option)
{
    const char *standard = option_value(option, "-std=", "--std=");
    const char *fusing = option_value(option, "-fmad=", "--fmad=");
    if (standard && strcmp(standard, "c++20") == 0) {
        host_command_add(command, "-std=gnu++20");
    } else if (fusing && strcmp(fusing, "false") == 0) {
        host_command_add(command, "-ffp-contract=off");
    } else if (strcmp(option, "-w") == 0 || strcmp(option, "--disable-warnings") == 0) {
        host_command_add(command, "-w");
    }
}

static bool job_compile(const struct backend_job *job, struct buffer *log, struct error *error)
{
    struct host_command command = {.memory_bytes = job->memory_bytes};
    host_command_add(&command, "%s", job->host_compiler);
    host_command_add_all(&command, compile_flags);
    host_command_add(&command, "-Werror=frame-larger-than=%d", GRD_MAX_FRAME_BYTES);
    if (recipe_mentions(job->recipe, "volatile")) {
        host_command_add_all(&command, lockstep_flags);
    }
    for (size_t i = 0; i < job->recipe->option_count; i++) {
        command_add_option(&command, job->recipe->options[i]);
    }
    return host_command_run(&command, job->scratch_dir, log, error);
}

static bool job_read(const struct backend_job *job, const char *name, struct buffer *contents,
                     struct error *error)
{
    char *path = allocate_format("%s/%s", job->scratch_dir, name);
    bool is_read = buffer_append_file(contents, path) ||
                   FAIL(error, ERROR_FAILED, "cannot read %s: %s", name, strerror(errno));
    free(path);
    return is_read;
}

// The linker drops what nothing refers to, so that the buffer for dynamic shared memory costs only
// the modules that use it. A client's variables stay. A client chooses the names, and -Wl would
// take what follows a comma in one for another option.
static void command_add_symbol(struct host_command *command, struct elf_symbol symbol)
{
    for (size_t i = 0; i < COUNT_OF(imports); i++) {
        if (strcmp(symbol.name, imports[i]) == 0) {
            host_command_add(command, "-Wl,--ignore-unresolved-symbol=%s", symbol.name);
            return;
        }
    }
    if (symbol.type == STT_TLS && !symbol.is_defined &&
        strcmp(symbol.name, GRD_DYNAMIC_SHARED) != 0) {
        host_command_add(command, "-Xlinker");
        host_command_add(command, "--defsym=%s=" GRD_DYNAMIC_SHARED, symbol.name);
    } else if (symbol.type == STT_OBJECT && symbol.binding == STB_GLOBAL) {
        host_command_add(command, "-Xlinker");
        host_command_add(command, "--undefined=%s", symbol.name);
    }
}

static bool job_link(const struct backend_job *job, struct buffer *log, struct error *error)
{
    struct buffer object = {0};
    struct elf elf;
    bool is_linked = false;
    if (job_read(job, OBJECT_FILE, &object, error) &&
        elf_open(&elf, object.data, object.size, error)) {
        struct host_command command = {.memory_bytes = job->memory_bytes};
        host_command_add(&command, "%s", job->host_compiler);
        host_command_add_all(&command, link_flags);
        for (size_t i = 0; i < elf.symbol_count; i++) {
            command_add_symbol(&command, elf_symbol_at(&elf, i));
        }
        is_linked = host_command_run(&command, job->scratch_dir, log, error);
    }
    buffer_fini(&object);
    return is_linked;
}

// Whether the build stumbled over a header whose name starts so: because it is missing, or inside
// it, where the CUDA Toolkit lies on the compiler's own path.
static bool log_blames_header(const char *log, const char *header)
{
    char *missing = allocate_format("fatal error: %s", header);
    char *installed = allocate_format("/include/%s", header);
    bool is_blamed = strstr(log, missing);
    for (const char *path = log; !is_blamed && (path = strstr(path, installed)); path++) {
        size_t length = strlen(HOST_FOLDER);
        is_blamed = path < log + length || strncmp(path - length, HOST_FOLDER, length) != 0;
    }
    free(missing);
    free(installed);
    return is_blamed;
}

static const char *line_start(const char *log, const char *at)
{
    while (at > log && at[-1] != '\n') {
        at--;
    }
    return at;
}

// Says why a build failed: the feature that needs a GPU, else the compiler's first complaint.
static void error_explain(struct error *error, const char *log)
{
    for (size_t i = 0; i < COUNT_OF(gpu_headers); i++) {
        if (log_blames_header(log, gpu_headers[i].header)) {
            error_set(error, ERROR_UNSUPPORTED, GRD_REFUSAL "%s", gpu_headers[i].feature);
            return;
        }
    }
    const char *refusal = strstr(log, GRD_REFUSAL);
    if (refusal && *line_start(log, refusal) == '/') {
        error_set(error, ERROR_COMPILE_FAILED,
                  "the source includes a header of the host's, which kernels cannot use");
        return;
    }
    if (refusal) {
        error_set(error, ERROR_UNSUPPORTED, "%.*s", (int)strcspn(refusal, "\n"), refusal);
        return;
    }
    const char *undefined = strstr(log, "undefined reference");
    const char *line = undefined ? undefined : strstr(log, "error: ");
    if (line) {
        line = undefined ? line : line_start(log, line);
        error_set(error, ERROR_COMPILE_FAILED, "%.*s", (int)strcspn(line, "\n"), line);
    }
}

bool backend_build_host(const struct backend_job *job, struct image *image, struct buffer *log,
                        struct error *error)
{
    if (job->recipe->kind != RECIPE_SOURCE) {
        return FAIL(error, ERROR_UNSUPPORTED, GRD_REFUSAL "%s modules: send the source",
                    job->recipe->kind == RECIPE_PTX ? "PTX" : "cubin");
    }
    if (!host_source_write(job, error)) {
        return false;
    }
    if (!job_compile(job, log, error) || !job_link(job, log, error)) {
        error_explain(error, buffer_string(log));
        return false;
    }
    struct buffer library = {0};
    bool is_read = job_read(job, LIBRARY_FILE, &library, error);
    image->binary = library.data;
    image->binary_size = library.size;
    return is_read && host_image_describe(image, job->recipe, error);
}

void backend_identify_host(const char *host_compiler, struct buffer *identity)
{
    // With -### the compiler only prints its version and what -march=native stands for here.
    struct host_command command = {0};
    host_command_add_all(&command, (const char *[]){host_compiler, "-###", "-march=native", "-E",
                                                    "-xc++", "/dev/null", NULL});
    struct error ignored; // each build will report it
    host_command_run(&command, "/", identity, &ignored);
}
