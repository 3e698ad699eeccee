// The memory that a task needs on a device.
#pragma once

#include "daemon/sched/task.h"

struct need {
    uint64_t total_bytes;
    uint64_t lacking_bytes;
    struct array *largest; // that is lacking
    bool is_leaving;       // one of its copies is being evicted
};

struct need need_of(const struct task *task, unsigned device);
