// What to evict. A slab serves one client, so room for another's array comes only from a whole
// slab; room for its own client's may come from one block. The `eviction` policy chooses among the
// copies that are alike in how soon they will be missed.
#pragma once

#include "daemon/sched/sched.h"

struct victim {
    struct slab *slab;    // NULL if there is none
    struct copy *copy;    // NULL for all that lie in the slab
    bool may_come;        // there will be others, when they fall idle or the tenure passes
    uint64_t fixed_bytes; // of other arrays than the task's, which can never be evicted
    uint64_t kept_bytes;  // of the slabs that those lie in
};

// For a task that needs a block for `wanted`.
struct victim victim_find(const struct task *task, const struct array *wanted);

// Whether it has so little that it needs no tenure, and is the last to lose its memory.
bool account_is_small(const struct account *account, const struct pool *pool);
