// What work costs, and so how many threads it deserves. As in Eigen's tensor module, waking threads
// has a fixed price and each one must then get enough to do, so small work stays on one thread.
#pragma once

#include "base/common.h"

#include <stdatomic.h>

// What one kernel's launches have cost. Zeroed, it knows nothing. Any thread may use it.
struct cost_history {
    _Atomic double thread_ns; // processor time for one CUDA thread
};

// The processor time of a launch: from the history, else the scheduler's estimate, else a guess.
double cost_predict_ns(const struct cost_history *history, double cuda_threads,
                       uint64_t estimate_ns);
void cost_record(struct cost_history *history, double cuda_threads, uint64_t spent_ns);

// From 1 to `limit`.
unsigned cost_width(double work_ns, unsigned limit);

// How many items, from 1 to `limit`, a thread should run before it looks at the pool again.
uint64_t cost_grain(double item_ns, uint64_t limit);
