// A whole GPU: what the devices that are its parts share. One that is not split has one part.
//
// Every thread works in the primary context, which so owns all modules, events, memory and pinned
// memory. A part's green context only makes its streams, which is what confines its kernels.
#pragma once

#include "daemon/device/cuda/driver.h"
#include "daemon/device/device.h"

#include <pthread.h>
#include <stdatomic.h>

struct board {
    // The loop's, and fixed once all devices are open.
    unsigned references;
    CUdevice handle;
    CUcontext context;
    unsigned part_count;
    CUgreenCtx parts[MAX_DEVICES]; // none if it is not split
    uint32_t part_multiprocessors;
    unsigned reader_count;
    CUdevice readers[MAX_DEVICES]; // itself, and then the GPUs that copy straight from it

    // Held for a call that waits for every kernel, which keeps the parts from becoming busy.
    pthread_mutex_t lock;
    atomic_uint busy_count;
    pthread_mutex_t loading; // the stack's size is the context's

    atomic_bool is_failing;
    atomic_bool has_failed; // set after `failure`, which then never changes
    struct error failure;
};

struct board *board_open(unsigned ordinal, unsigned part_count, struct error *error);
struct board *board_retain(struct board *board);
// The streams of its parts are destroyed.
void board_release(struct board *board);

// Only one thread at a time may make a part's streams, or use them.
bool board_create_stream(const struct board *board, unsigned part, int priority, CUstream *stream,
                         struct error *error);

// Around the time in which a part has commands. The first says whether all the others are idle.
bool board_begin_work(struct board *board);
void board_end_work(struct board *board);

// Only the first failure is kept. It has been set when this returns.
void board_fail(struct board *board, const struct error *failure);
