// A launch that runs past its timeout fails at once. But nothing short of a restart can stop it, so
// it keeps its place in the graph, and counts as hung only if it still runs a second later.
#pragma once

#include "daemon/sched/sched.h"

// Has the scheduler look at a task that has started, by the time that it is due.
void deadline_watch(const struct task *task);
// Gives a launch at most so long from now, or from its start if that is yet to come.
void deadline_shorten(struct task *task, uint64_t timeout_ns, uint64_t now_ns);

// Fails the launches that are overdue, and notes one that has hung.
void deadlines_check(struct sched *sched);
