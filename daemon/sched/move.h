// Moves take ranges of arrays from one place to another, in pieces, on streams of their own. Data
// goes straight from device to device where it can, and else through the array's copy on the host.
//
// A move for a task counts among its jobs, so no writer of the range can start while it lasts. A
// write-back has no such guard: what is overwritten meanwhile does not count when it arrives.
#pragma once

#include "daemon/sched/sched.h"

#define MAX_MOVES_AHEAD 256 // on one stream

enum move_progress {
    MOVE_DONE,
    MOVE_UNDER_WAY, // ask again when a job has ended
    MOVE_REFUSED,   // the host has no room
};

// Brings what a task that holds its memory lacks of one use. Nothing in flight writes that range.
enum move_progress move_in(struct task *task, const struct use *use, struct error *error);

// Copies to the host what only this device has. No task holds the copy, and it has a departure.
enum move_progress move_out(struct engine *engine, struct array *array, struct error *error);
