// The CUDA device. The driver is loaded at run time, so the daemon also runs without one.
#pragma once

#include "daemon/device/device.h"

// Loads the driver. Fails, saying why, unless there is at least one GPU.
bool cuda_count_devices(unsigned *count, struct error *error);

// These need that to have succeeded.

// The newest CUDA that the driver supports, such as "13.0".
const char *cuda_driver_version(void);

// Opens a GPU as so many devices, all or none. Each has a thread, which polls for `spin_ns` after
// any activity before it starts to sleep.
bool cuda_devices_open(unsigned ordinal, unsigned part_count, uint64_t spin_ns,
                       struct device_waker waker, struct device **devices, struct error *error);

// Lets the GPUs among these devices reach each other where they can, before they have slabs.
bool cuda_connect(struct device *const *devices, unsigned count, struct error *error);
