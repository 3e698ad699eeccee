// Runs blocks of a launch on one worker, one block at a time.
#pragma once

#include "daemon/device/cpu/outcome.h"
#include "kernels/cpu/abi.h"

struct runner;

// `peer_count` is how many runners may be expected at once, which share the process's mappings.
struct runner *runner_create(unsigned peer_count, struct error *error);
void runner_destroy(struct runner *runner);

// Runs the blocks [begin, end) of the outcome's command, counted with x fastest. Stops early if the
// launch fails, here or on another worker.
void runner_run(struct runner *runner, struct outcome *outcome, grd_entry *entry, uint64_t begin,
                uint64_t end);
