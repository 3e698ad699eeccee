// Decides when the lanes of one warp may go on, and what their operations give. A lane is live
// until its thread ends, even before that has started. Sets of lanes are bit masks.
#pragma once

#include "kernels/cpu/abi.h"
#include "protocol/error.h"

struct wait {
    enum grd_wait_kind kind;
    unsigned thread; // its rank in the block
    uint32_t mask;
    unsigned source;
    int64_t value;
    int64_t result;
};

struct warp {
    uint32_t live;
    uint32_t at_barrier;
    uint32_t in_operation; // waiting for the lanes of a mask
    uint32_t paused;       // waiting until no lane can run
    struct wait *waits[GRD_WARP_SIZE];
};

// Takes the lowest lane out of a set that is not empty.
static inline unsigned lanes_pop(uint32_t *lanes)
{
    unsigned lane = (unsigned)__builtin_ctz(*lanes);
    *lanes &= *lanes - 1;
    return lane;
}

// Both add to `released` the lanes whose waits are now over, and fill in their results. They fail
// where the kernel does something that has no right result. The block ends waits at its barrier.
bool warp_wait(struct warp *warp, struct wait *wait, uint32_t *released, struct error *error);
bool warp_exit(struct warp *warp, uint32_t lanes, uint32_t *released, struct error *error);
