// The simulated host: eight V100s, and what each step on them is assumed to cost. docs/placement.md
// says where the numbers come from.
#pragma once

#include "base/clock.h"
#include "daemon/device/device.h"

#define HOST_DEVICE_COUNT 8

#define V100_MEMORY_BYTES (16 * GIB)
#define V100_MULTIPROCESSORS 80
#define V100_FULL_THREADS 1024
// All rates are for each nanosecond.
#define V100_MEMORY_RATE 800.0
#define V100_FLOAT32_RATE 14000.0
#define V100_FLOAT64_RATE 7000.0
#define PCIE_RATE 12.0

#define BLOCK_THREADS 256

// Of a device's thread, to give the driver one command.
#define ISSUE_NS (4 * NS_PER_US)
// Of the device, for a command that does nothing.
#define COMMAND_NS (2 * NS_PER_US)
// From a command's end until the loop can hear of it.
#define NOTICE_NS (6 * NS_PER_US)
// Of the loop, to take one request, and to make one slab.
#define REQUEST_NS (3 * NS_PER_US)
#define SLAB_NS (200 * NS_PER_US)
// From a reply until the client's next request arrives.
#define ROUND_TRIP_NS (30 * NS_PER_US)

// Of the NVLink between two devices, or 0 if they have none.
double host_nvlink_rate(unsigned from, unsigned to);
// What the bandwidth matrix says of two places.
double host_link_rate(unsigned from, unsigned to, unsigned host);

// What a launch asks of a device. It is the launch's only argument.
struct effort {
    uint64_t threads;
    uint64_t bytes; // of memory traffic
    double float32_operations;
    double float64_operations;
};

uint32_t effort_blocks(const struct effort *effort);
// The part of a device that it can fill.
double effort_width(const struct effort *effort);
// With that part to itself.
double effort_duration_ns(const struct effort *effort);
