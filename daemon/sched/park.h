// A task that cannot be issued yet is parked by what is in its way, so that a change wakes only
// those whom it may help.
#pragma once

#include "daemon/sched/sched.h"

// Returns TASK_PARKED. A task that is parked for the same obstacle keeps its place.
enum task_state task_park(struct task *task, enum obstacle obstacle);
// For task_set_state().
void task_unpark(struct task *task);

// Tries all the tasks that may now be able to go on, but for those that wait for memory.
void parked_retry(struct sched *sched);
