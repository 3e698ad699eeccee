// What the CPU device and a module built for it agree on. The daemon reads this as C and the
// prelude as C++.
// No header is included, because sources written for NVRTC often define uint64_t themselves.
#pragma once

#define GRD_WARP_SIZE 32
#define GRD_MAX_BLOCK_THREADS 1024
// As much as an H100 offers, so that what runs there runs here.
#define GRD_MAX_SHARED_BYTES 232448
#define GRD_MAX_FRAME_BYTES 524288

// Each __constant__ variable has a section whose name starts with this.
#define GRD_CONSTANT_SECTION "grd_constant."
// Every `extern __shared__` array is linked to this buffer.
#define GRD_DYNAMIC_SHARED "grd_dynamic_shared"
// A compile error that says this goes on to name a feature that only a GPU has.
#define GRD_REFUSAL "the CPU device does not support "

enum grd_wait_kind {
    // For the whole block. The result counts the threads whose value is not 0.
    GRD_WAIT_BARRIER,

    // For the live lanes of `mask`.
    GRD_WAIT_SHUFFLE, // gives the value of the lane `source`
    GRD_WAIT_MATCH,   // gives the lanes with the same value
    GRD_WAIT_ADD,     // these six fold the lanes' values
    GRD_WAIT_MIN,
    GRD_WAIT_MAX,
    GRD_WAIT_AND,
    GRD_WAIT_OR,
    GRD_WAIT_XOR,

    // Until no lane of the warp can run. The value of the first two names a place in the code.
    GRD_WAIT_ACTIVE,   // gives the lanes that wait at the same place
    GRD_WAIT_LOCKSTEP, // before a volatile access to shared memory
    GRD_WAIT_STEP,     // the same for global memory, where lanes may be on different paths
    GRD_WAIT_YIELD,    // the thread seems to poll, so the others get a turn
    GRD_WAIT_SLEEP,    // and until `value` on the call's clock
};

struct grd_runner;

struct grd_call {
    void *const *arguments;
    unsigned first_thread;
    // These two belong to the running thread.
    unsigned polls;
    unsigned has_waited;

    struct grd_runner *runner;
    long (*wait)(struct grd_runner *runner, enum grd_wait_kind kind, long value, unsigned mask,
                 unsigned source);
    void (*print)(struct grd_runner *runner, const char *format, __builtin_va_list arguments);
    // Ends the launch, and does not return.
    void (*fault)(struct grd_runner *runner, const char *format, __builtin_va_list arguments);
    unsigned long (*now_ns)(void);
};

// A kernel's entry runs the block's threads in order from `first_thread`. It returns after the
// last one, or after the first one that has waited, since others have taken over the rest by then.
typedef void grd_entry(void);

// All that a module imports from the daemon is these variables of each worker: the call, then
// threadIdx, blockIdx, blockDim and gridDim. In the daemon's own thread-local block they are one
// instruction away; in a module's, every use would be a call.
#define GRD_IMPORTED __attribute__((tls_model("initial-exec"), visibility("default"))) __thread
#define GRD_IMPORTS                                                                      \
    "grd_cpu_call", "grd_cpu_thread_index", "grd_cpu_block_index", "grd_cpu_block_size", \
        "grd_cpu_grid_size"
extern GRD_IMPORTED struct grd_call grd_cpu_call;
