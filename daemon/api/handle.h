// A handle is an array as one client sees it: with a type, a shape and rights.
#pragma once

#include "daemon/api/client.h"

struct handle {
    struct array *array;
    enum dtype dtype;
    uint64_t count;
    uint64_t alignment; // of its first element, on any device
    bool is_constant;   // kernels may only read it
    bool is_read_only;  // nothing may write it
    bool is_opened;     // it was made from a published name
    bool is_column_major;
    size_t rank;
    uint64_t *shape;
    struct beacon *beacon; // made at first need
    struct listing *listing;
};

// A range of an array, in elements.
struct slice {
    struct handle *handle;
    uint64_t offset;
    uint64_t count;
};

// Has a request's id name the first handle on a new array.
void handle_add_object(struct handle handle, const struct request *request);
// Another handle on the same array, for another client.
struct handle handle_share(struct handle *handle, bool is_writable);
// Takes one that is still zeroed too.
void handle_fini(struct handle *handle);
struct beacon *handle_beacon(struct handle *handle);

bool handle_check_write(const struct handle *handle, struct error *error);
// Appends the members `dtype` and `shape`.
void shape_put(enum dtype dtype, const uint64_t *shape, size_t rank, struct buffer *out);
// Appends the members that describe a shared handle.
void handle_put(const struct handle *handle, struct buffer *out);

// Reads the fields `array`, `offset` and `count` of a request or a reference.
bool slice_parse(const struct client *client, const cJSON *json, struct slice *slice,
                 struct error *error);
// Gives a slice another count, if its array is long enough.
bool slice_resize(struct slice *slice, uint64_t count, struct error *error);
struct use slice_use(const struct slice *slice, enum access access);
