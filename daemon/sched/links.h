// How data gets from one place to another, and how fast.
#pragma once

#include "daemon/device/device.h"

struct links {
    unsigned host;                        // its place
    double rates[MAX_PLACES][MAX_PLACES]; // from, to; in GB/s, which is bytes a nanosecond
    device_set peers[MAX_DEVICES];        // from which each device can copy directly
    const bool *allows_peers;             // the setting
};

// With rates that are guesses.
void links_init(struct links *links, struct device *const *devices, unsigned device_count,
                const bool *allows_peers);

// Else data goes through the host.
bool links_are_direct(const struct links *links, unsigned from, unsigned to);
uint64_t links_transfer_ns(const struct links *links, unsigned from, unsigned to, uint64_t size);
// The place among `sources` from which data arrives soonest.
unsigned links_nearest(const struct links *links, device_set sources, unsigned to);
