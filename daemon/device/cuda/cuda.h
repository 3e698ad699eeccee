// The CUDA device. The driver is loaded at run time, so the daemon also runs without one.
#pragma once

#include "daemon/device/device.h"

// Loads the driver. Fails, saying why, unless there is at least one GPU.
bool cuda_count_devices(unsigned *count, struct error *error);

// These need that to have succeeded.

// The newest CUDA that the driver supports, such as "13.0".
const char *cuda_driver_version(void);

// The device's thread polls for `spin_ns` after any activity before it starts to sleep.
struct device *cuda_device_open(unsigned ordinal, uint64_t spin_ns, struct device_waker waker,
                                struct error *error);
