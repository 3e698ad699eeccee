// Gets a placed task's arrays onto its device: memory for all of them at once, zeros where they are
// new, and the ranges that only another device has, which travel through the host.
#pragma once

#include "daemon/sched/task.h"

// TASK_READY if the task can be issued, TASK_PARKED if not yet, TASK_VOID if it has failed.
enum task_state supply_task(struct task *task);

// Makes a command copy a range of a variable to its backup.
void supply_describe_backup(struct command *command, const struct copy *copy, uint64_t begin,
                            uint64_t end);
