// A stand-in device that is safe whatever a client asks of it. Its memory is the host's, and starts
// as garbage. Commands run in the order submitted, and only when the test says so.
//
// The kernel `add(const int *x, int *y, int amount)` sets y[i] = x[i] + amount for each thread of a
// block. If its module has a variable, it adds that too, and then counts it up. Others do nothing.
#pragma once

#include "daemon/device/device.h"

#define STAND_IN_MEMORY_SIZE (4 * MIB)

// Counts the calls that may fail: slabs, pins, loads, launches, and copies to and from the host.
struct device_calls {
    uint64_t count;
    uint64_t first_failure; // counted from 1; 0 for none
    uint64_t failure_count;
};

// Borrows `calls`.
struct device *stand_in_device_create(struct device_calls *calls);
// Runs all that is submitted, and says whether there was any.
bool stand_in_device_run(struct device *device);
