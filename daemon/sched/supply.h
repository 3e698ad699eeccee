// Gets a placed task's arrays onto its device: memory for all of them at once, zeros where they are
// new, and the ranges that only another place has. From then on the task *holds* those copies, and
// they are not evicted until it has finished. Only a task whose parents are issued may hold any, so
// it never waits for one that still needs memory.
#pragma once

#include "daemon/sched/task.h"

// TASK_READY if the task can be issued, TASK_VOID if it has failed; else it is parked.
enum task_state supply_task(struct task *task);

// Fetches what it can, without evicting, for a task whose parents still run on other devices. Says
// whether it has parked the task, to go on with that.
bool supply_early(struct task *task);

// Takes the memory and the holds. On failure it changes nothing, and gives the array that failed.
struct array *supply_hold(struct task *task, struct error *error);
// Has a read hold the host's copy, if that has what its device lacks. It then needs no room.
bool supply_hold_on_host(struct task *task);
// Whose copies a task holds.
unsigned supply_place(const struct task *task);
void supply_release(struct task *task);

// Makes a command copy a range of a variable to its backup.
void supply_describe_backup(struct command *command, const struct copy *copy, uint64_t begin,
                            uint64_t end);
