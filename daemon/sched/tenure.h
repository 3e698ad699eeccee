// Entities whose arrays do not fit together take turns, or each would evict what the other is about
// to use. One has the device's *tenure*, and only that one may evict arrays that are in use. It
// keeps the tenure for several times as long as its data took to bring in, or until it falls idle.
#pragma once

#include "daemon/sched/sched.h"

// Passes the tenure on if that is due. The engine has tasks that wait for memory.
void tenure_update(struct engine *engine);

// A task that waited has got its memory.
void tenure_note_served(const struct task *task);
// Data has moved for a task's sake.
void tenure_note_move(const struct task *task, uint64_t size, uint64_t time_ns);
