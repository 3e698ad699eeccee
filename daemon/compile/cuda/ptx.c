#include "daemon/compile/cuda/ptx.h"

#include "base/allocate.h"
#include "daemon/compile/cuda/toolkit.h"

#include <ctype.h>
#include <nvJitLink.h>
#include <stdlib.h>

// clang-format off
#define LINK_FUNCTIONS(X) \
    X(nvJitLinkAddData) X(nvJitLinkComplete) X(nvJitLinkCreate) X(nvJitLinkDestroy) \
    X(nvJitLinkGetErrorLog) X(nvJitLinkGetErrorLogSize) X(nvJitLinkGetLinkedCubin) \
    X(nvJitLinkGetLinkedCubinSize)
// clang-format on

static struct {
    LINK_FUNCTIONS(TOOLKIT_MEMBER)
} api;

static bool link_add(nvJitLinkHandle link, const char *ptx, const char *name)
{
    return api.nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, ptx, strlen(ptx) + 1, name) ==
           NVJITLINK_SUCCESS;
}

static bool link_finish(nvJitLinkHandle link, struct image *image)
{
    if (api.nvJitLinkComplete(link) != NVJITLINK_SUCCESS ||
        api.nvJitLinkGetLinkedCubinSize(link, &image->binary_size) != NVJITLINK_SUCCESS) {
        return false;
    }
    image->binary = allocate(image->binary_size);
    return api.nvJitLinkGetLinkedCubin(link, image->binary) == NVJITLINK_SUCCESS;
}

static void link_explain(nvJitLinkHandle link, struct buffer *log, struct error *error)
{
    size_t size = 0;
    api.nvJitLinkGetErrorLogSize(link, &size);
    char *text = allocate(size + 1);
    if (size > 0) {
        api.nvJitLinkGetErrorLog(link, text);
    }
    buffer_append_string(log, text);
    error_set(error, ERROR_COMPILE_FAILED, "the PTX does not assemble: %.*s",
              (int)strcspn(text, "\n"), text);
    free(text);
}

bool ptx_link(const struct backend_job *job, const char *printf_ptx, struct image *image,
              struct buffer *log, struct error *error)
{
    // The linker's own words for this are of no help.
    if (!strstr(job->recipe->code, ".version")) {
        return FAIL(error, ERROR_COMPILE_FAILED, "the text is not PTX: it has no .version line");
    }
    const struct toolkit_function functions[] = {LINK_FUNCTIONS(TOOLKIT_FUNCTION)};
    if (!toolkit_load(job->cuda_home, "nvJitLink", functions, COUNT_OF(functions), error)) {
        return false;
    }
    char *architecture = allocate_format("-arch=%s", job->recipe->architecture);
    // The linker's own cache would load the driver.
    const char *options[] = {architecture, "-no-cache"};
    nvJitLinkHandle link = NULL;
    bool is_linked = api.nvJitLinkCreate(&link, COUNT_OF(options), options) == NVJITLINK_SUCCESS &&
                     link_add(link, job->recipe->code, "module.ptx") &&
                     (!printf_ptx || link_add(link, printf_ptx, "grd/printf.ptx")) &&
                     link_finish(link, image);
    if (!is_linked) {
        link_explain(link, log, error);
    }
    api.nvJitLinkDestroy(&link);
    free(architecture);
    return is_linked;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || (character && strchr("_$%.", character));
}

bool ptx_uses(const char *ptx, const char *symbol)
{
    size_t length = strlen(symbol);
    unsigned count = 0;
    for (const char *at = strstr(ptx, symbol); at && count < 2; at = strstr(at + length, symbol)) {
        count += at > ptx && !is_name_character(at[-1]) && !is_name_character(at[length]);
    }
    return count == 2;
}
