// `stats`. Each user has a table of its kernels by name. A full one forgets its lighter half, so
// that a new kernel has time to gather weight.
#pragma once

#include "daemon/api/client.h"

struct kernel_time {
    const struct user *user;
    uint64_t count;
    uint64_t time_ns;
    uint64_t longest_ns;
    UT_hash_handle hh;
    char name[];
};

// Makes one if there is none.
struct kernel_time *kernel_time_find(struct user *user, const char *name);
// A launch has run.
void kernel_times_note(struct user *user, const char *name, uint64_t time_ns);
void kernel_times_clear(struct user *user);

extern const char *const traffic_names[TRAFFIC_KIND_COUNT];

// The host has only the kinds that concern allocation.
static inline size_t traffic_kind_count(const struct memory *memory, unsigned place)
{
    return place == memory->device_count ? TRAFFIC_WRITES : TRAFFIC_KIND_COUNT;
}
