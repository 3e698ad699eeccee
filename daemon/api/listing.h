// `arrays`. A listing is what its user knows of an array, for as long as anybody has a handle on
// it.
#pragma once

#include "daemon/api/handle.h"

struct listing {
    unsigned references; // by handles
    struct list in_user;
    struct user *user;
    struct array *array;
    const struct code *code; // that a variable keeps loaded, and in the user's quota
    uint64_t client_number;
    uint64_t id;
    struct list publications;
    enum dtype dtype;
    size_t rank;
    uint64_t shape[];
};

// For the first handle on an array, which a client's id names or did name.
struct listing *listing_create(const struct handle *handle, uint64_t client_number, uint64_t id);
struct listing *listing_retain(struct listing *listing);
void listing_release(struct listing *listing);
