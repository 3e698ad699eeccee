// Turns recipes into images. A build runs in a short-lived child process that never touches a GPU,
// and its image is cached by content, in memory and on disk. All of this is for the loop's thread.
#pragma once

#include "daemon/compile/image.h"
#include "daemon/compile/recipe.h"

#include <uv.h>

struct compiler;
struct build;

// Copied by compiler_create().
struct compiler_options {
    const char *cache_dir;     // empty for no cache on disk
    uint64_t cache_size;       // bytes on disk, beyond which the least recently used images go
    const char *cuda_home;     // the CUDA Toolkit's folder
    const char *host_compiler; // a C++ compiler, by name or path
    unsigned max_children;
    uint64_t timeout_ms;
    uint64_t memory_bytes; // for each process of a build; 0 for no bound
    // Files that no compiler may read even if they lie among its own, such as tokens and keys. The
    // cache is always one of them. NULL, or a list that ends with NULL; empty names are skipped.
    const char *const *private_paths;
};

// Valid during the callback. Whoever keeps the image retains it.
struct build_result {
    struct image *image; // NULL on failure
    bool was_cached;
    struct error error; // on failure
    const char *log;    // on failure; may be NULL
};

typedef void build_callback(void *context, const struct build_result *result);

struct compiler *compiler_create(uv_loop_t *loop, const struct compiler_options *options);
// Every build must have ended or been abandoned. Running the loop then frees what is left.
void compiler_destroy(struct compiler *compiler);
// Kills and reaps every child and all that it started, and removes the workspaces, before it
// returns. No callback is called. The loop must not run again: the process may only exec or exit.
void compiler_abort(struct compiler *compiler);

// NVRTC's version, such as "13.0", or NULL if it was not found.
const char *compiler_nvrtc_version(const struct compiler *compiler);

// Starts a build of a recipe that has passed recipe_check(), and copies what it needs of it.
// `done` is called once, from the loop and never from inside this call, which ends the build's
// life. Equal recipes share one child, and get the same `struct image` for as long as it lives.
struct build *compiler_build(struct compiler *compiler, const struct recipe *recipe,
                             build_callback *done, void *context);
// `done` will not be called. A child that nobody waits for is killed.
void build_abandon(struct build *build);

// The child is the daemon's own program, run with this as its first argument. main() hands over
// its own arguments, unchanged.
#define COMPILER_CHILD_ARGUMENT "--compile-child"
int compiler_child_main(int argument_count, char **arguments);
