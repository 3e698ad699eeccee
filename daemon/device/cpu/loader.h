// Loads host images, which are shared objects, into the daemon.
#pragma once

#include "daemon/device/cpu/cost.h"
#include "daemon/device/device.h"
#include "kernels/cpu/abi.h"

// What a function's handle points at.
struct loaded_kernel {
    grd_entry *entry;
    struct cost_history history;
};

bool loader_load(struct program *program, struct error *error);
void loader_unload(struct program *program);
