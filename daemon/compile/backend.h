// The compilers themselves. They run in the child process, and may block.
#pragma once

#include "base/buffer.h"
#include "daemon/compile/image.h"
#include "daemon/compile/paths.h"
#include "daemon/compile/recipe.h"

// What a client gets of a log. A backend keeps more than this of a longer one, so the cut shows.
#define LOG_MAX_SIZE (64 * KIB)

struct backend_job {
    const struct recipe *recipe;
    const char *cuda_home;
    const char *host_compiler;
    const char *scratch_dir; // empty and private; the daemon removes it afterwards
    uint64_t memory_bytes;   // for each program that a backend runs; 0 for no bound
};

// Each runs before the child is confined, and lists what its build will have to read.
void backend_prepare_cuda(const struct backend_job *job, struct paths *readable);
void backend_prepare_host(const struct backend_job *job, struct paths *readable);

// Each fills in an empty image, or fails. Either way the compiler's output goes to `log`.
bool backend_build_cuda(const struct backend_job *job, struct image *image, struct buffer *log,
                        struct error *error);
bool backend_build_host(const struct backend_job *job, struct image *image, struct buffer *log,
                        struct error *error);

// Appends whatever else decides a host build, for the cache's key: which compiler, which processor.
// The daemon calls it once, at start, so it must be quick.
void backend_identify_host(const char *host_compiler, struct buffer *identity);
// The same for a CUDA build. Gives NVRTC's version, which the caller frees, or NULL if there is
// none.
char *backend_identify_cuda(const char *cuda_home, struct buffer *identity);
