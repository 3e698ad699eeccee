// The order of commands: says which are free to run, as device.h defines it. This only keeps books;
// the caller runs the commands and does the locking.
#pragma once

#include "daemon/device/device.h"

struct stream_queue {
    struct list commands;     // that have not started
    struct list blocked_link; // while the first of them waits for another stream
    uint64_t ended;           // the sequence of the last command that has ended
    bool is_running;
};

struct streams {
    struct stream_queue queues[DEVICE_MAX_STREAMS];
    struct list blocked;
    bool is_halted; // no more commands may start
};

void streams_init(struct streams *streams);

// Both append to `runnable` the commands that may now start.
void streams_add(struct streams *streams, struct command *command, struct list *runnable);
void streams_end(struct streams *streams, const struct command *command, struct list *runnable);
