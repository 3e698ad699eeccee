// Tasks that find no memory on their device wait here, the most urgent first. Room is made for one
// at a time, so that what is evicted for it does not go to another.
#pragma once

#include "daemon/sched/sched.h"

// Has a placed task hold its memory, if that takes no eviction and passes nobody who waits.
bool room_take_at_once(struct task *task);

// For parking.
void room_join(struct task *task);
void room_leave(struct task *task);

// Evicts for those who wait, and gives memory to all that it can.
void room_step(struct engine *engine);
