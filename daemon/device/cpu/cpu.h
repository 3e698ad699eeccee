// The CPU device: runs CUDA source, compiled for the host, on a pool of threads.
#pragma once

#include "daemon/device/device.h"

// A `thread_count` of 0 means one for each processor that the daemon may use.
struct device *cpu_device_open(unsigned thread_count, struct device_waker waker,
                               struct error *error);
