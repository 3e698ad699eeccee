// Turns a task into jobs on a stream.
#pragma once

#include "daemon/sched/task.h"

// A read reaches its client in pieces of this size, a multiple of every element's.
#define READ_PIECE_SIZE (256 * KIB)

// Takes a ready or parked task as far as it can go, and sets its state to say how far that was.
void issue_task(struct task *task);
