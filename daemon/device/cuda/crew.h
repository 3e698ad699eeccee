// Threads that make launches for a GPU's worker. A launch keeps its thread for about 4 us, which is
// longer than many kernels run, so one thread cannot keep several streams busy. A hand does nothing
// but that one call: all state stays the worker's. Hands sleep until several streams have work.
#pragma once

#include "daemon/device/cuda/driver.h"
#include "daemon/device/device.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

enum hand_state {
    HAND_ASLEEP,
    HAND_WAKING,
    HAND_FREE,
    HAND_BUSY,
    HAND_DONE,
    HAND_DISMISSED,
};

struct hand {
    _Alignas(64) _Atomic enum hand_state state;
    bool is_issued; // else `error` says why not
    const struct command *command;
    CUstream stream;
    struct error error;
    struct crew *crew;
    pthread_t thread;
    sem_t alarm;
};

struct crew {
    CUcontext context;
    uint64_t spin_ns;
    unsigned hand_count;
    unsigned busy_count; // given a launch, and not yet relieved
    struct hand *hands;
};

// It has no hands on a host with few processors, or without spinning.
void crew_init(struct crew *crew, CUcontext context, uint64_t spin_ns);
void crew_fini(struct crew *crew);

// Gives a launch that does not print to a free hand. If there is none, wakes one for next time.
struct hand *crew_give(struct crew *crew, const struct command *command, CUstream stream);

static inline bool hand_is_done(struct hand *hand)
{
    return atomic_load_explicit(&hand->state, memory_order_acquire) == HAND_DONE;
}

// Frees a hand that is done, once its result has been read.
void hand_relieve(struct hand *hand);
