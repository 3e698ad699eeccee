// Source, PTX or a cubin becomes a checked cubin. Only a finished cubin shows whether its kernels
// print, so one that does is built a second time, with grd's printf in place of the driver's. The
// others carry neither that code nor its buffer.
#include "daemon/compile/backend.h"

#include "base/allocate.h"
#include "daemon/compile/cuda/cubin.h"
#include "daemon/compile/cuda/ptx.h"
#include "daemon/compile/cuda/source.h"

static bool binary_make(const struct backend_job *job, bool has_printf, struct image *image,
                        struct buffer *ptx, struct buffer *log, struct error *error)
{
    switch (job->recipe->kind) {
    case RECIPE_SOURCE:
        return source_compile(job, has_printf, image, ptx, log, error);
    case RECIPE_PTX:
        return (!has_printf || source_compile_printf(job, ptx, log, error)) &&
               ptx_link(job, has_printf ? buffer_string(ptx) : NULL, image, log, error);
    case RECIPE_CUBIN:
        image->binary = allocate_copy(job->recipe->code, job->recipe->code_size);
        image->binary_size = job->recipe->code_size;
        return true;
    }
    return false;
}

static void image_clear(struct image *image)
{
    struct image *contents = image_create();
    *contents = *image;
    contents->references = 1;
    *image = (struct image){.references = image->references};
    image_release(contents);
}

bool backend_build_cuda(const struct backend_job *job, struct image *image, struct buffer *log,
                        struct error *error)
{
    const struct recipe *recipe = job->recipe;
    struct buffer ptx = {0};
    struct elf cubin;
    bool is_built = binary_make(job, false, image, &ptx, log, error) &&
                    cubin_open(&cubin, image, recipe->architecture, error);
    if (is_built && cubin_needs_printf(&cubin)) {
        if (recipe->kind == RECIPE_CUBIN) {
            buffer_append_string(log, "warning: a cubin's printf goes to the daemon's own output; "
                                      "send source or PTX to receive it\n");
        } else {
            image_clear(image);
            ptx.size = 0;
            log->size = 0;
            is_built = binary_make(job, true, image, &ptx, log, error) &&
                       cubin_open(&cubin, image, recipe->architecture, error);
        }
    }
    bool is_source = recipe->kind == RECIPE_SOURCE;
    is_built =
        is_built && (is_source || cubin_find_kernels(&cubin, recipe, image, error)) &&
        cubin_list_variables(&cubin, recipe, is_source ? buffer_string(&ptx) : NULL, image, error);
    buffer_fini(&ptx);
    return is_built;
}
