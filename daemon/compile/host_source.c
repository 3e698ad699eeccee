#include "daemon/compile/host_source.h"

#include "base/allocate.h"
#include "base/embedded.h"
#include "daemon/compile/option.h"
#include "daemon/compile/parameters.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SOURCE_FILE "module.cu"
#define INCLUDE_OURS(name) "#include \"" HOST_FOLDER "/" name "\"\n"

// The files of kernels/cpu.
extern const struct embedded_file host_prelude_files[];
extern const struct embedded_file public_headers[];

#define IN_PRELUDE ""
#define SAME_AS(header) "#include <" header ">\n"
#define LIBCUDACXX(header)                                                                \
    {                                                                                     \
        "cuda/std/" header, SAME_AS(header) "namespace cuda { namespace std = ::std; }\n" \
    }

// Headers that need no file of their own. Those that the prelude covers hide the host's versions,
// which would clash with it.
static const struct embedded_file small_headers[] = {
    {"cuda.h", IN_PRELUDE},
    {"cuda_runtime.h", IN_PRELUDE},
    {"cuda_runtime_api.h", IN_PRELUDE},
    {"device_atomic_functions.h", IN_PRELUDE},
    {"device_functions.h", IN_PRELUDE},
    {"device_launch_parameters.h", IN_PRELUDE},
    {"vector_functions.h", IN_PRELUDE},
    {"vector_types.h", IN_PRELUDE},
    {"new", IN_PRELUDE},
    {"stdio.h", IN_PRELUDE},
    {"stdlib.h", IN_PRELUDE},
    {"string.h", IN_PRELUDE},
    {"time.h", IN_PRELUDE},
    {"cstdio", IN_PRELUDE},
    {"cstdlib", IN_PRELUDE},
    {"cstring", IN_PRELUDE},
    {"cassert", SAME_AS("assert.h")},
    {"cmath", SAME_AS("math.h")},
    {"cooperative_groups/scan.h", SAME_AS("cooperative_groups/reduce.h")},
    LIBCUDACXX("cassert"),
    LIBCUDACXX("cfloat"),
    LIBCUDACXX("climits"),
    LIBCUDACXX("cmath"),
    LIBCUDACXX("cstddef"),
    LIBCUDACXX("cstdint"),
    LIBCUDACXX("limits"),
    LIBCUDACXX("type_traits"),
    LIBCUDACXX("utility"),
    {NULL, NULL},
};

// Makes the folders on the way, too. No file is written twice.
static bool file_write(const struct backend_job *job, const char *folder, const char *name,
                       const char *text, struct error *error)
{
    char *path = allocate_format("%s/%s%s", job->scratch_dir, folder, name);
    for (char *slash = path + strlen(job->scratch_dir); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "wxe");
    bool is_written = file && fputs(text, file) >= 0;
    is_written = file && fclose(file) == 0 && is_written;
    int cause = errno;
    free(path);
    if (!is_written && (cause == EEXIST || cause == ENOTDIR)) {
        return FAIL(error, ERROR_BAD_REQUEST, "headers: the name %s clashes with another", name);
    }
    return is_written || FAIL(error, ERROR_FAILED, "cannot write %s: %s", name, strerror(cause));
}

static bool files_write(const struct backend_job *job, const char *folder,
                        const struct embedded_file *files, struct error *error)
{
    for (; files->name; files++) {
        if (!file_write(job, folder, files->name, files->text, error)) {
            return false;
        }
    }
    return true;
}

static bool main_write(const struct backend_job *job, struct error *error)
{
    const struct recipe *recipe = job->recipe;
    struct buffer text = {0};
    buffer_append_string(&text, INCLUDE_OURS("parameters.cuh") INCLUDE_OURS("prelude.cuh"));
    for (size_t i = 0; i < recipe->option_count; i++) {
        option_append_directive(&text, recipe->options[i]);
    }
    // The source is not included but copied, which keeps this file's name out of the messages.
    buffer_append_string(&text, INCLUDE_OURS("include/assert.h") "#line 1 \"" SOURCE_FILE "\"\n");
    buffer_append_string(&text, recipe->code);
    buffer_append_string(&text, "\n\n#line 1 \"kernels\"\n");
    for (size_t i = 0; i < recipe->kernel_count; i++) {
        buffer_format(&text, "GRD_KERNEL(" HOST_ENTRY_FORMAT ", " HOST_CODES_FORMAT ", %s)\n", i, i,
                      recipe->kernels[i]);
    }
    bool is_written = text.failed
                          ? FAIL(error, ERROR_OUT_OF_MEMORY, "no memory for the module's source")
                          : file_write(job, "", HOST_MAIN_FILE, buffer_string(&text), error);
    buffer_fini(&text);
    return is_written;
}

bool host_source_write(const struct backend_job *job, struct error *error)
{
    const struct recipe *recipe = job->recipe;
    // The compiler reads SOURCE_FILE only to quote lines in its messages.
    bool is_written =
        files_write(job, HOST_FOLDER "/", host_prelude_files, error) &&
        files_write(job, HOST_FOLDER "/include/", small_headers, error) &&
        files_write(job, HOST_FOLDER "/include/", public_headers, error) &&
        file_write(job, HOST_FOLDER "/", "parameters.cuh", parameters_prelude(), error) &&
        file_write(job, "", SOURCE_FILE, recipe->code, error) && main_write(job, error);
    for (size_t i = 0; is_written && i < recipe->header_count; i++) {
        is_written = file_write(job, "", recipe->headers[i].name, recipe->headers[i].text, error);
    }
    return is_written;
}
