// A task lends its priority to all that it waits for, whoever's they are.
#pragma once

#include "daemon/sched/task.h"

// The task has just found its parents.
void urgency_lend(struct task *task);
