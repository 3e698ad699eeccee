// One GPU, or one part of one. The loop and its worker thread meet only at two lists, `incoming`
// and `finished`. The worker gives commands to the driver and polls the ledger for their ends; it
// never waits for a kernel, but in a chore, which the scheduler asks for only while the GPU is
// idle.
#pragma once

#include "daemon/device/cuda/board.h"
#include "daemon/device/cuda/convoy.h"
#include "daemon/device/cuda/lane.h"
#include "daemon/device/cuda/ledger.h"

#include <pthread.h>
#include <stdatomic.h>

enum halt_order {
    HALT_NONE,
    HALT_WHEN_IDLE,
    HALT_NOW,
};

struct gpu {
    // Fixed once it is open.
    struct device device;
    struct device_waker waker;
    struct board *board;
    unsigned part;
    int stream_priorities[PRIORITY_COUNT];
    uint64_t spin_ns;
    pthread_t thread;

    // Under the lock. The atomic flags may also be read without it.
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    struct list incoming;
    struct list finished;
    atomic_bool has_incoming;
    atomic_bool has_finished;
    bool is_closing;

    _Atomic enum halt_order halt_order;
    atomic_bool is_halted; // set after `report`, which then never changes
    struct halt_report report;

    // The worker's own.
    struct list busy_lanes;
    size_t busy_lane_count;
    size_t unissued_lane_count;       // lanes that have unissued commands
    struct list ended;                // commands not yet handed over
    struct list spare_checkpoints[2]; // plain, and with stopwatches
    uint64_t progress_ns;             // when a checkpoint was last passed, or the GPU was idle
    uint64_t urgent_ns;               // when the last launch of high priority came
    uint64_t asked_ns;                // when the driver was last asked whether it has faulted
    struct ledger ledger;
    struct convoy convoy;
    struct crew crew;
    struct desks desks;
    struct staging staging;
    struct timing timing;
    struct lane lanes[DEVICE_MAX_STREAMS];
};

static inline struct gpu *gpu_of(struct device *device)
{
    return CONTAINER_OF(device, struct gpu, device);
}

static inline size_t gpu_lane_index(const struct lane *lane)
{
    return (size_t)(lane - lane->gpu->lanes);
}

// worker.c: the thread's function.
void *gpu_work(void *context);

// describe.c: fills in the device's info.
bool gpu_describe(struct gpu *gpu, struct error *error);

// slab.c, for the loop's thread.
bool gpu_find_granularity(struct gpu *gpu, struct error *error);
bool gpu_slab_create(struct device *device, uint64_t size, struct slab_memory *slab,
                     struct error *error);
bool gpu_slab_adopt(struct device *device, struct slab_memory *slab, struct error *error);
void gpu_slab_destroy(struct device *device, const struct slab_memory *slab);
// Lets GPUs use a mapped slab.
bool gpu_slab_admit(const struct slab_memory *slab, const CUdevice *gpus, unsigned count,
                    struct error *error);

// peers.c
bool gpu_reaches(struct device *device, struct device *other);

// program.c
struct gpu_program {
    CUmodule module;
    CUdeviceptr output_buffer; // 0 unless its kernels print
};
bool gpu_load(const struct gpu *gpu, struct program *program, struct error *error);
void gpu_unload(struct program *program);

// pinned.c
bool gpu_pin(struct device *device, void *host, uint64_t size, struct error *error);
void gpu_unpin(char *host, uint64_t size);
bool pinned_transfer_issue(const struct command *command, CUstream stream, struct error *error);

// commands.c

// Host memory that a step of a command needs, and what to do with it when the step has ended.
uint64_t command_staging_size(const struct command *command, uint64_t progress);
void command_land(struct command *command, uint64_t progress, const struct piece *piece);
// Gives the driver the step that starts at `progress`. Only transfers have more than one.
// It is not for routines and graphs.
bool command_issue(struct gpu *gpu, struct command *command, CUstream stream, uint64_t progress,
                   const struct piece *piece, struct error *error);
// A launch that does not print, a fill or a copy. Any thread may issue it.
bool plain_command_issue(const struct command *command, CUstream stream, struct error *error);
// Only the call that starts a kernel. Any thread may make it.
bool launch_issue(const struct launch *launch, CUstream stream, struct error *error);
// A routine's kernel, fill or copy. Any thread may issue it.
bool step_issue(const struct step *step, CUstream stream, struct error *error);
// Whether a command has steps left after so many staged bytes.
bool command_has_more(const struct command *command, uint64_t progress);
// The driver loads its own kernels at first use, which would wait for a client's.
bool commands_warm_up(struct gpu *gpu, struct error *error);
