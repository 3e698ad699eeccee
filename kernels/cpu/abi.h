// What the CPU device and a module built for it agree on. The daemon reads this as C and the
// prelude as C++. A module imports nothing from the daemon: all that it needs comes with each call.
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
    GRD_WAIT_YIELD,    // the thread seems to poll, so the others get a turn
    GRD_WAIT_SLEEP,    // and until `value` on the call's clock
};

struct grd_wait {
    enum grd_wait_kind kind;
    unsigned thread; // its rank in the block
    unsigned mask;
    unsigned source;
    long value;
    long result;
};

// A kernel's entry runs the block's threads in order from `first_thread`. It returns after the
// last one, or after the first one that has waited, since others have taken over the rest by then.
struct grd_call {
    void *const *arguments;
    unsigned grid[3];
    unsigned block[3];
    unsigned block_index[3];
    unsigned first_thread;

    void (*wait)(struct grd_call *call, struct grd_wait *wait);
    void (*print)(struct grd_call *call, const char *format, __builtin_va_list arguments);
    // Ends the launch, and does not return.
    void (*fault)(struct grd_call *call, unsigned thread, const char *format,
                  __builtin_va_list arguments);
    unsigned long (*now_ns)(void);
};

typedef void grd_entry(struct grd_call *call);
