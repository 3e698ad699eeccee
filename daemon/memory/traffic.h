// What has been done with one device's memory, for `stats` and /metrics.
#pragma once

#include "base/common.h"

#define TRAFFIC_KINDS(X)                                                                   \
    X(ALLOCATIONS, allocations) /* of a block for an array */                              \
    X(SLABS, slabs)             /* taken from the device, when no block was free */        \
    X(WRITES, writes)           /* by clients */                                           \
    X(READS, reads)                                                                        \
    X(UPLOADS, uploads)         /* of what was on the host */                              \
    X(DOWNLOADS, downloads)     /* to the host, for another device */                      \
    X(PEER_COPIES, peer_copies) /* from another device */                                  \
    X(EVICTIONS, evictions)     /* the time is from the choice until the block was free */ \
    X(WRITE_BACKS, write_backs) /* what evictions had to copy */

enum traffic_kind {
#define X(constant, name) TRAFFIC_##constant,
    TRAFFIC_KINDS(X)
#undef X
    TRAFFIC_KIND_COUNT
};

struct traffic {
    uint64_t count;
    uint64_t bytes;
    uint64_t time_ns; // measured where timed, else estimated
};

static inline void traffic_add(struct traffic *traffic, uint64_t bytes, uint64_t time_ns)
{
    traffic->count++;
    traffic->bytes += bytes;
    traffic->time_ns += time_ns;
}
