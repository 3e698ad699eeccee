// Tasks that wait for a stream, or for a turn on a full device, stand in a line. Only the first is
// ever tried again, so a crowd costs no more than a few. Under `fair` it is a task of the tenant
// that has had the least, and among its entities of the one that has; under `fifo`, the oldest.
#pragma once

#include "daemon/sched/sched.h"

void line_join(struct task *task, unsigned line);
void line_leave(struct task *task, unsigned line);

// NULL if it is empty.
struct task *line_first(const struct engine *engine, unsigned line);
// The same among one stake's tasks.
struct task *line_first_of(const struct stake *stake, unsigned line);
