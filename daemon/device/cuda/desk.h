// A desk is the thread that calls one vendor's library for one GPU, and owns its session. Such a
// call can keep a thread for milliseconds, so the worker sends an errand and serves other lanes.
// The desk of no library captures graphs, for which it borrows the others' sessions.
#pragma once

#include "daemon/device/cuda/driver.h"
#include "daemon/device/routine.h"

#include <pthread.h>
#include <stdatomic.h>

struct gpu;

// To issue a routine's steps [begin, end), to do all of a COMMAND_PREPARE, or to capture the
// graph of a COMMAND_GRAPH.
struct errand {
    struct list link;
    const struct command *command;
    CUstream stream;
    size_t begin;
    size_t end;
    atomic_bool is_done; // set after the results
    bool has_succeeded;  // else `error` says why not
    struct error error;
};

struct desks {
    struct desk *by_library[LIBRARY_COUNT]; // each is started by its first errand
    bool has_lent[LIBRARY_COUNT];           // its session, to any capture so far
    // A green context is for one thread at a time. So on a part of a GPU the worker and the desks
    // take turns with its streams, and desks come first.
    pthread_mutex_t turn;
    atomic_uint claim_count; // errands that need a turn
};

// No errand is out.
void desks_fini(struct desks *desks);

// For the desk of no library, around the whole of a capture. cuDNN records its session's one event
// on each stream that it is given, and the driver can crash if another thread records a captured
// event anew before the capture has ended. A session also remembers its last stream, so those that
// earlier captures have used are borrowed too.
void desks_borrow_sessions(struct desks *desks, const struct device_graph *graph);
void desks_return_sessions(struct desks *desks);

// For a desk that has the session: issues a routine's steps [begin, end), none of which is a gate.
bool desks_issue_steps(struct gpu *gpu, const struct routine *routine, size_t begin, size_t end,
                       CUstream stream, struct error *error);

// The rest is for the worker.

// The errand belongs to the desk until it is done.
void desks_send(struct gpu *gpu, struct errand *errand);

// Around its own calls to the driver. The first waits for nothing, and is false if the turn is a
// desk's.
bool desks_take_turn(struct gpu *gpu);
void desks_end_turn(struct gpu *gpu);
