// A device runs commands on numbered streams. This one table of functions hides CUDA, the CPU and
// the simulator from the scheduler.
//
// A stream runs its commands one after another, in the order submitted. A command also waits for
// its `waits`, which name commands submitted before it. Every command comes back through collect()
// exactly once, those of one stream in order. One that fails holds nothing up: its successors run.
// Fills and copies do not fail. But a device that has faulted or was halted keeps the commands that
// have not ended: only a restart of the process gets it going again.
//
// Every function but pin() is called on the loop's thread, and none waits for the device's work.
// Between submit() and collect() a command, and all that it points at, belongs to the device.
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "daemon/compile/image.h"
#include "protocol/error.h"

#define MAX_DEVICES 16
// A place is where data can be: a device, or the host, whose number follows the last device's.
#define MAX_PLACES (MAX_DEVICES + 1)
#define DEVICE_MAX_STREAMS 128
#define DEVICE_MAX_PROPERTIES 24

typedef uint64_t device_address;

// A set of places, one bit for each.
typedef uint32_t device_set;
#define DEVICE_BIT(index) ((device_set)1 << (index))

static inline unsigned device_set_first(device_set set)
{
    return (unsigned)__builtin_ctz(set);
}

struct device;
struct provider;
struct routine;

// What a vendor's library can do for a device: see provider.h.
enum library {
    LIBRARY_NONE,
    LIBRARY_BLAS,
    LIBRARY_SPARSE,
    LIBRARY_SOLVER,
    LIBRARY_DNN,
    LIBRARY_COUNT,
};

enum priority {
    PRIORITY_LOW,
    PRIORITY_NORMAL,
    PRIORITY_HIGH,
    PRIORITY_COUNT,
};

// Waking the threads would take longer than a launch of high priority waits for the GPU. So after
// one, they poll for so many times as long as usual.
#define URGENT_SPIN_FACTOR 32
// And so many times while commands are in flight, so that waking adds little to any that outlast
// it.
#define BUSY_SPIN_FACTOR 5

// A point in a stream: the end of its command number `sequence`, counted from 1.
struct mark {
    unsigned stream;
    uint64_t sequence;
};

// A kernel of a loaded program.
struct function {
    void *handle;
    uint32_t max_threads; // in a block
    uint32_t max_shared;  // bytes of dynamic shared memory
    // Only for a kernel whose image does not list its parameters. From allocate().
    size_t parameter_count;
    uint32_t *parameter_sizes;
};

// An image on a device. The caller provides both arrays, zeroed, and frees them; loading fills them
// in. Each load of an image has variables of its own.
struct program {
    const struct image *image;
    void *handle;
    struct function *functions; // one for each of the image's kernels
    device_address *variables;  // one for each of the image's variables
};

struct launch {
    const struct program *program;
    const struct function *function;
    const char *name; // for messages
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    void **arguments; // each points at a parameter's value, aligned to 16 bytes
};

struct fill {
    device_address to; // aligned to the pattern
    uint64_t size;     // a multiple of the pattern's
    unsigned char pattern[DTYPE_MAX_SIZE];
    unsigned pattern_size; // 1, 2, 4, 8 or 16
};

struct graph_node {
    // A launch that does not print, a fill, a copy or a routine; or NULL, which does nothing.
    const struct command *command;
    const uint32_t *parents; // earlier nodes
    size_t parent_count;
};

// Commands that a device starts with one call. Its routines have no gates, and do not block.
struct device_graph {
    size_t node_count;
    const struct graph_node *nodes;
    // Its owner sets this when the commands have changed, which is never while it is in flight. The
    // device reads them until it has cleared it.
    bool is_stale;
    void *handle; // the device's own, or NULL
};

enum command_kind {
    COMMAND_LAUNCH,
    COMMAND_ROUTINE,  // see routine.h
    COMMAND_PREPARE,  // a routine's primitives, whose provider is loaded; a failure prepares none
    COMMAND_GRAPH,    // several times, one after another
    COMMAND_DISCARD,  // the `handle` of a graph that is not in flight
    COMMAND_UPLOAD,   // host to `to`
    COMMAND_DOWNLOAD, // `from` to host
    COMMAND_COPY,     // `from` to `to`, which do not overlap
    COMMAND_FILL,
    COMMAND_LOAD,   // a failed load leaves nothing to unload
    COMMAND_UNLOAD, // no launch of the program is in flight
    COMMAND_UNPIN,  // a transfer's `host` and `size`, as pinned
};

struct command {
    struct list link;
    enum command_kind kind;
    enum priority priority; // the same for every command of a stream
    struct mark mark;       // its stream, and its place there
    const struct mark *waits;
    unsigned wait_count;
    bool is_timed;
    // Somebody waits to hear of this very command. The end of any other may be noticed a little
    // late.
    bool is_awaited;
    bool is_apart;    // its start and end must be told from its neighbours'
    bool is_followed; // a hint that a command on another stream waits for it
    uint64_t estimate_ns;

    union {
        struct launch launch;
        struct {
            device_address from;
            device_address to;
            void *host;
            uint64_t size;
            bool is_pinned;      // else the host's memory is ordinary, pageable memory
            struct device *peer; // in whose slab a copy's `from` lies; NULL for this device
            bool is_from_host;   // a download's `from` is host memory too
            const void *sender;  // if set, a device may make uploads that share it take turns
        } transfer;
        struct fill fill;
        const struct routine *routine;
        struct program *program;
        struct {
            struct device_graph *graph;
            uint64_t rounds;
        } replay;
        void *handle;
    };

    // Results. They start zeroed, and whoever submitted the command frees them.
    struct error *failure; // from allocate(), if it failed
    uint64_t start_ns;     // on clock_now_ns()'s scale; if timed, and optionally if not
    uint64_t end_ns;
    struct buffer output; // what a launch printed
};

static inline bool command_computes(const struct command *command)
{
    return command->kind == COMMAND_LAUNCH || command->kind == COMMAND_ROUTINE ||
           command->kind == COMMAND_GRAPH;
}

// A piece of device memory with unmapped addresses on both sides. Its descriptor, which is
// close-on-exec, can keep the contents alive without this process image.
struct slab_memory {
    device_address address;
    uint64_t size;
    int descriptor;
    uint64_t handle; // the device's own
};

struct device_property {
    const char *name;
    uint64_t value;
};

struct device_info {
    const char *kind; // "cuda" or "cpu"
    char name[128];
    char uuid[48];         // empty if it has none
    char architecture[16]; // for a recipe
    uint64_t memory_bytes;
    uint64_t slab_granularity; // every slab's size is a multiple of it
    bool slabs_start_zeroed;
    bool runs_graphs;
    // Loading, unloading and unpinning wait for every running kernel and block the device
    // meanwhile, so they must be submitted only while it is idle.
    bool chores_need_idle;
    // Devices with the same number, unless that is 0, are parts of one GPU. They fault together,
    // and a chore on one waits for them all.
    unsigned family;
    uint32_t multiprocessors;
    uint32_t full_threads; // so many keep a multiprocessor busy; 0 if any block does
    uint32_t max_threads;
    uint32_t max_shared;
    uint32_t max_grid[3];
    uint32_t max_block[3];
    // For each library, or NULL where grd's own kernels do that work.
    const struct provider *providers[LIBRARY_COUNT];
    struct device_property properties[DEVICE_MAX_PROPERTIES]; // any further ones, then NULL names
};

// How far a halted device got, beyond the commands that it has given back.
struct halt_report {
    // For each stream, the sequence number of the last command that may have started.
    uint64_t started[DEVICE_MAX_STREAMS];
    struct mark culprit; // the launch that faulted, if the device knows; else its sequence is 0
    // A GPU cannot be stopped but by the end of the process image. It counts its progress in this
    // memfd, and the report holds only as long as that still equals `progress`. Else -1.
    int ledger;
    uint32_t progress[DEVICE_MAX_STREAMS];
};

struct device_ops {
    bool (*slab_create)(struct device *device, uint64_t size, struct slab_memory *slab,
                        struct error *error);
    // Maps a slab of an earlier process image, given its descriptor and size.
    bool (*slab_adopt)(struct device *device, struct slab_memory *slab, struct error *error);
    // No command in flight uses the slab.
    void (*slab_destroy)(struct device *device, const struct slab_memory *slab);
    // Lets every device that has this function copy to and from host memory directly. It is slow,
    // and any thread may call it. NULL for a device to which all host memory is alike.
    bool (*pin)(struct device *device, void *host, uint64_t size, struct error *error);
    // Whether it can copy straight from another device's slabs. NULL if it never can.
    bool (*reaches)(struct device *device, struct device *other);
    // Only for the host, which has nothing but slabs: whether one has been pinned yet.
    bool (*slab_is_pinned)(struct device *device, const struct slab_memory *slab);
    // Takes every command off the list.
    void (*submit)(struct device *device, struct list *commands);
    // Appends the commands that have ended.
    void (*collect)(struct device *device, struct list *finished);
    // The fault after which the device can run nothing more, or NULL.
    const char *(*failure)(struct device *device);
    // Makes the device start no more commands. Gives NULL until those that run have ended, or with
    // `is_urgent` until it can say how far they are. After that, collect() gives the last ends.
    const struct halt_report *(*halt)(struct device *device, bool is_urgent);
    // Frees a device that has no commands, programs or slabs left.
    void (*close)(struct device *device);
};

// How a device tells the loop that there is something to collect, or that it has faulted: from any
// thread, or from a signal handler.
struct device_waker {
    void (*wake)(void *context);
    void *context;
};

struct device {
    const struct device_ops *ops;
    struct device_info info;
};
