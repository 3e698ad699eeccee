// An eviction, from the choice of a copy until its block is free. No task takes a new hold on the
// copy meanwhile. Once the old holds have ended, what only this device has is written back.
#pragma once

#include "daemon/sched/sched.h"

struct departure {
    struct list link; // in its engine
    struct array *array;
    struct task *task; // that needs the room; NULL if that no longer does
    uint64_t since_ns;
};

static inline bool copy_is_fixed(const struct copy *copy)
{
    // A borrower may keep an exportable array mapped, so its memory would not come free.
    const struct array *array = copy->array;
    return array->is_pinned || array->is_exportable || array->owner || copy->loans;
}

void evict_begin(struct task *task, struct copy *copy);
// Takes each of a device's evictions as far as it can go.
void evictions_advance(struct engine *engine);
// Calls off those for a task.
void evictions_forget(struct task *task);

// Whether a task that does not end would keep another entity waiting for memory.
bool task_blocks_memory(const struct task *task);
