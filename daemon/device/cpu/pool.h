// A work-stealing pool of threads. A job is a range of independent items. Each worker on a job owns
// a share of that range and runs it from the front, a grain at a time; one without work steals the
// back half of the largest share.
//
// An item cannot be interrupted, so every job gets one worker at once, even when that makes more
// workers than processors: nothing waits behind a long job. Further workers join only while
// processors are free and the job's cost deserves them, higher priorities first.
#pragma once

#include "daemon/device/device.h"

struct pool;
struct share;

struct job {
    uint64_t item_count; // at least 1
    double item_ns;      // a prediction, which the pool corrects as the job runs
    enum priority priority;
    // Runs items on the worker with this number. False drops the items that have not started.
    bool (*run)(struct job *job, unsigned worker, uint64_t begin, uint64_t end);
    // Called once, on a worker, after the last run. It may submit jobs, this one too.
    void (*finish)(struct job *job);

    // Results, for finish().
    uint64_t start_ns;
    uint64_t spent_ns; // summed over the workers

    // The pool's own.
    struct list link;
    struct share *shares;
    uint64_t unclaimed;
    unsigned workers;
    unsigned width;
};

// Workers are numbered below `processor_count + max_jobs`, and start when first needed.
struct pool *pool_create(unsigned processor_count, unsigned max_jobs, struct error *error);
// Every job must have reached its finish().
void pool_destroy(struct pool *pool);

// From any thread.
void pool_submit(struct pool *pool, struct job *job);
