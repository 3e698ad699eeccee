// What a client's ids name: arrays, as it sees them, and modules.
#pragma once

#include "daemon/api/client.h"

#include <uthash.h>

struct handle {
    struct array *array;
    enum dtype dtype;
    uint64_t count;
    uint64_t alignment; // of its first element, on any device
    bool is_constant;   // kernels may only read it
    bool is_column_major;
    size_t rank;
    uint64_t *shape;
};

struct object {
    uint64_t id;
    struct module *module; // or else it is an array
    struct handle handle;
    UT_hash_handle hh;
};

// A range of an array, in elements.
struct slice {
    const struct handle *handle;
    uint64_t offset;
    uint64_t count;
};

// The caller makes it a module or an array.
struct object *object_add(struct client *client, uint64_t id);
struct object *object_find(const struct client *client, uint64_t id);
// Frees them all. Modules that are not ready fail with `error`.
void objects_clear(struct client *client, const struct error *error);

// Reads the fields `array`, `offset` and `count` of a request or a reference.
bool slice_parse(const struct client *client, const cJSON *json, struct slice *slice,
                 struct error *error);
// Gives a slice another count, if its array is long enough.
bool slice_resize(struct slice *slice, uint64_t count, struct error *error);
struct use slice_use(const struct slice *slice, enum access access);
