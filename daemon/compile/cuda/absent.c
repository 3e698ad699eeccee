// The CUDA backend of a daemon that was built without the CUDA Toolkit's headers.
#include "daemon/compile/backend.h"

char *backend_identify_cuda(const char *cuda_home, struct buffer *identity)
{
    (void)cuda_home;
    (void)identity;
    return NULL;
}

void backend_prepare_cuda(const struct backend_job *job, struct paths *readable)
{
    (void)job;
    (void)readable;
}

bool backend_build_cuda(const struct backend_job *job, struct image *image, struct buffer *log,
                        struct error *error)
{
    (void)image;
    (void)log;
    return FAIL(error, ERROR_UNSUPPORTED, "cannot compile for %s: grd was built without CUDA",
                job->recipe->architecture);
}
