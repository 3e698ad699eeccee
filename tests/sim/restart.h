// A restart after a fault or a hang. The real scheduler judges the tasks in flight. Then the
// devices run all that they had not reported once more, on the memory as the fault left it, and
// fail the commands of the tasks that were judged so. A task that should not have run again gives
// wrong bytes.
#pragma once

#include "tests/sim/random.h"
#include "tests/sim/record.h"

// `faulty` is the launch that did it, or NULL after a hang.
void rig_restart(struct rig *rig, const struct record *faulty, struct random *random);
