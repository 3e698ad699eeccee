// What the scheduler keeps in order to share one device: a seat for each entity, a stake for each
// tenant, and the floor for them all. fair.h keeps the clocks, and line.h the lines.
#pragma once

#include "base/heap.h"
#include "daemon/device/device.h"

// There is a line for the streams of each priority, and then this one.
#define LINE_FOR_TURN PRIORITY_COUNT
#define LINE_COUNT (LINE_FOR_TURN + 1)

// Work is counted in nanoseconds of the whole device, and each priority's counts an eighth of that
// of the one below.
struct tab {
    double clock;   // the work done, over the weight
    double pending; // the work expected of jobs in flight
};

// One entity's tasks in one line, the most urgent first.
struct queue {
    struct heap_link link;
    struct list tasks;
};

struct seat {
    struct tab tab; // against its tenant's other seats
    unsigned job_count;
    unsigned load;    // the widths of its jobs that are at the front of streams
    uint64_t backlog; // of its jobs, in nanoseconds times width
    bool is_active;   // it has jobs, or waits for a turn
    struct queue queues[LINE_COUNT];

    // See tenure.h.
    unsigned holding_count; // tasks that have their memory
    uint64_t released_ns;   // when the last of them ended
    uint64_t tenure_ns;     // when its last tenure began
    uint64_t rest_until_ns; // no room is sought for it before
    uint64_t skipped_round;
};

struct stake {
    struct tenant *tenant;
    struct tab tab;
    double pace; // no seat's clock counts as less
    unsigned active_seats;
    struct list link; // among the active ones
    struct stake_line {
        struct list link;
        struct stake *stake;
        struct heap queues;
    } lines[LINE_COUNT];
};

struct floor {
    double pace;        // no stake's clock counts as less, so idling earns no credit
    struct list stakes; // that are active
    struct list lines[LINE_COUNT];
    size_t waiting_count; // tasks in all lines
    unsigned loads[PRIORITY_COUNT];
    // For how long, in all, a job of each priority would have had what it asked for.
    double served_ns[PRIORITY_COUNT];
    uint64_t ticked_ns;
};
