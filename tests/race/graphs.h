// The partitioned workloads that are raced, each at three sizes.
#pragma once

#include "tests/race/script.h"

enum size {
    SIZE_LARGE,
    SIZE_MEDIUM, // the geometric mean of the others
    SIZE_SMALL,
    SIZE_COUNT,
};

struct graph {
    const char *name;
    void (*write)(struct script *script, uint64_t length);
    uint64_t lengths[SIZE_COUNT];
    bool is_trap; // it has next to nothing to gain from a second device, and much to lose
};

// Ends with a NULL name.
extern const struct graph graphs[];
