// Recipes and the outcomes of builds as flat bytes: for the child, the cache's key and the disk.
// The bytes are for this machine alone. A reader trusts none of them.
#pragma once

#include "base/buffer.h"
#include "daemon/compile/backend.h"

// How a build ended: with an image, or else with an error and perhaps a log.
struct build_outcome {
    struct image *image;
    struct error error;
    char *log;
};

void build_outcome_fini(struct build_outcome *outcome);

// A job is a recipe and where to find the compilers; its folder and its bound are not stored.
void archive_write_job(struct buffer *out, const struct backend_job *job);
// `job` and `recipe` borrow from the bytes, and need archive_release_recipe() either way.
bool archive_read_job(const char *data, size_t size, struct backend_job *job,
                      struct recipe *recipe);
void archive_release_recipe(struct recipe *recipe);

void archive_write_outcome(struct buffer *out, const struct build_outcome *outcome);
// The outcome owns all that it holds. It is left empty if the bytes are damaged.
bool archive_read_outcome(const char *data, size_t size, struct build_outcome *outcome);
