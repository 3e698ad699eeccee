// The host as a place for arrays: a device that has nothing but slabs, which are memfds. A slab is
// usable at once. Where a device wants pinned memory, other threads then pin it.
#pragma once

#include "daemon/sched/sched.h"

#include <uv.h>

// What arrays and shared buffers may take together, given the setting `host_memory`.
uint64_t host_budget_bytes(uint64_t setting);

// It borrows the scheduler for chores, and wakes the loop when it has added one.
struct device *host_open(uv_loop_t *loop, struct sched *sched, struct device_waker waker);

// Whether all its slabs are destroyed and given back, so that it may be closed.
bool host_is_empty(struct device *device);
