#include "daemon/device/cpu/cost.h"

// About what it takes until a sleeping thread runs.
#define WAKE_NS 20e3
#define WORK_PER_THREAD_NS 40e3
// Long enough to hide the pool's lock, short enough that threads soon move to urgent work.
#define GRAIN_NS 100e3
// On the high side: too many threads for one launch cost less than too few.
#define UNKNOWN_THREAD_NS 20.0

double cost_predict_ns(const struct cost_history *history, double cuda_threads,
                       uint64_t estimate_ns)
{
    // The scheduler's estimate is elapsed time, which more threads shorten, so it comes second.
    double thread_ns = atomic_load_explicit(&history->thread_ns, memory_order_relaxed);
    if (thread_ns > 0) {
        return thread_ns * cuda_threads;
    }
    return estimate_ns ? (double)estimate_ns : UNKNOWN_THREAD_NS * cuda_threads;
}

void cost_record(struct cost_history *history, double cuda_threads, uint64_t spent_ns)
{
    double before = atomic_load_explicit(&history->thread_ns, memory_order_relaxed);
    double latest = (double)spent_ns / cuda_threads;
    atomic_store_explicit(&history->thread_ns, before > 0 ? (before + latest) / 2 : latest,
                          memory_order_relaxed);
}

static uint64_t count_within(double count, uint64_t limit)
{
    return count < (double)limit ? (count < 1 ? 1 : (uint64_t)count) : max_u64(limit, 1);
}

unsigned cost_width(double work_ns, unsigned limit)
{
    return (unsigned)count_within((work_ns - WAKE_NS) / WORK_PER_THREAD_NS, limit);
}

uint64_t cost_grain(double item_ns, uint64_t limit)
{
    return count_within(GRAIN_NS / (item_ns + 1), limit);
}
