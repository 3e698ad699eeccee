// --count and --client, which narrow what the daemon lists.
#pragma once

#include "clients/grctl/grctl.h"

// The caller sets the default count and the most that the daemon gives.
struct filter {
    uint64_t count;
    uint64_t max_count;
    bool has_client;
    uint64_t client;
};

#define TASK_FILTER ((struct filter){.count = 256, .max_count = 1024})

bool filter_read(struct filter *filter, struct grctl *grctl);
// For grctl_ask().
struct buffer filter_members(const struct filter *filter);
