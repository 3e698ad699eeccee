// A module is built once for each architecture and then loaded on every device that can run it.
// Its variables become arrays of its client's, which every launch of it uses.
#pragma once

#include "daemon/api/object.h"
#include "daemon/api/sync.h"
#include "daemon/sched/code.h"
#include "protocol/signature.h"

struct kernel {
    char *entry; // as the request gave it
    struct signature signature;
    size_t parameter_count;
    struct parameter *parameters;
    UT_hash_handle hh;
};

// The build for one device, and for the later ones of its architecture.
struct target {
    struct module *module;
    struct build *build; // while it runs
    struct image *image;
};

struct module {
    struct client *client;
    struct object *object; // settled once it is ready, or has failed
    struct pending pending;
    uint64_t size; // as counted in `task_bytes` until it is settled
    bool is_quiet;
    // Until it is settled.
    cJSON *request;
    struct buffer payload;
    bool was_cached;
    struct error *failure;
    char *failure_log;

    struct list in_unbuilt; // see build.h
    bool is_building;
    struct target targets[MAX_DEVICES];
    struct quota_waiter quota_waiter;
    uint64_t reserved_bytes; // of its user's quota, while it loads
    struct code *code;
    struct code_waiter waiter;
    device_set devices;
    const struct image *image; // of the first of those

    size_t kernel_count;
    struct kernel *kernels; // in the image's order
    struct kernel *kernels_by_name;
    struct array **variables; // likewise; NULL until it is ready
};

const char *architecture_of(const struct sched *sched, unsigned device);
// The first device of the same architecture.
unsigned target_of(const struct sched *sched, unsigned device);
// For compiler_build(), with a target as its context.
void module_note_built(void *context, const struct build_result *result);

// A module with these `kernels` and nothing else yet.
struct module *module_create(struct client *client, const cJSON *entries, struct error *error);
// Has the client's id name it.
void module_add_object(struct module *module, uint64_t id);
// One that is not settled fails with `error`.
void module_destroy(struct module *module, const struct error *error);

// The ready module that a request's `module` names.
struct module *module_of_request(const struct request *request, struct error *error);

// Works out the parameters of a loaded module's kernels.
bool module_bind(struct module *module, struct error *error);
void module_make_variables(struct module *module);
// Appends the member `kernels`.
void module_put_kernels(const struct module *module, struct buffer *out);
