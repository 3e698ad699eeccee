// When a task would end on a device. Each task is booked on its device from its placement until it
// finishes, so a backlog includes the tasks that are not issued yet. A kernel is booked for its
// time multiplied by its width, since narrow ones run side by side.
//
// Bookings only steer placement. A restart makes them afresh, as it places the tasks again.
#pragma once

#include "daemon/sched/task.h"

// From an end on one device until the loop has heard of it and something starts on another.
#define TRIP_NS (15 * NS_PER_US)

struct prediction {
    struct forecast forecast;
    uint64_t lane_ends_ns[LANE_COUNT];
    uint64_t duration_ns; // of the task itself
    // Its end if the device already had those of its inputs that no unfinished task writes.
    uint64_t settled_end_ns;
    uint64_t setup_ns; // for which making its memory holds up the loop, and so all devices
    uint64_t haul_ns;  // to bring what it lacks
    uint64_t wait_ns;  // behind other tasks, once it has all that it needs
};

// For a task whose parents are issued.
struct prediction forecast_predict(const struct task *task, unsigned device);

// The longest backlog that a device has had of late.
uint64_t forecast_peak_ns(const struct engine *engine);

// On its engine.
void forecast_book(struct task *task);
// Does nothing to a task that is not booked.
void forecast_drop(struct task *task);
