// Which device runs a task. Each policy is a function and a row in a table. Every set of candidates
// here has at least one device.
#pragma once

#include "daemon/sched/task.h"

// Those of a task's devices where it can fit; or all of them if it fits on none, so that it fails
// for that reason.
device_set placement_candidates(const struct task *task);

// By the policy that is set.
unsigned placement_choose(const struct task *task, device_set candidates);

// The candidate that holds the most of a task's data.
unsigned placement_most_data(const struct task *task, device_set candidates);

unsigned placement_earliest_finish(const struct task *task, device_set candidates);
