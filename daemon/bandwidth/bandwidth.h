// Where the scheduler's rates come from: the file `bandwidth_matrix`, and for the links that this
// leaves out, a measurement. That is made once for a set of devices, and kept in the cache as a
// file of the same form.
#pragma once

#include "daemon/bandwidth/matrix.h"
#include "daemon/sched/sched.h"
#include "daemon/settings/settings.h"

struct bandwidth {
    struct links *links;
    struct matrix measured; // or guessed
};

// The scheduler has no tasks yet. At a restart clients wait, and hold memory: so nothing is
// measured, and a bad file is only logged.
bool bandwidth_start(struct bandwidth *bandwidth, struct sched *sched,
                     const struct settings *settings, bool is_restart, struct error *error);

// An empty path goes back to the measured rates. If it fails, nothing has changed.
bool bandwidth_load(struct bandwidth *bandwidth, const char *path, struct error *error);
