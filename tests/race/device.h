// A device that only takes time: it moves no bytes, and its addresses are made up.
//
// A command starts when the device's thread has issued it, it is first in its stream, and its waits
// have ended. It then needs one unit: the multiprocessors, the copy engine for either direction of
// PCIe, or the NVLink from a peer. A unit serves commands in the order in which they started. A
// copy takes all of its unit. A kernel takes its width, and runs slower if less than that is left.
#pragma once

#include "tests/race/host.h"

struct timed_stream {
    struct list flights; // not yet ended
    uint64_t ended;
    struct list in_stalled; // while its first command has not started
};

struct timed_device {
    struct device device;
    unsigned index;
    uint64_t *loop_ns; // the loop's clock, which calls that take time put forward
    uint64_t now_ns;
    uint64_t next_ns; // when something next starts or ends, or UINT64_MAX
    uint64_t thread_free_ns;
    device_address next_address;
    struct list stalled; // of streams
    struct list running; // of flights, in the order started
    struct list ended;   // likewise, until collected
    struct timed_stream streams[DEVICE_MAX_STREAMS];
};

struct timed_device *timed_device_create(unsigned index, uint64_t *loop_ns);
// Host memory, which is always pinned.
struct timed_device *timed_device_create_host(uint64_t *loop_ns);

// Lets all happen that does up to a time. Nothing submitted later may be due before it.
void timed_device_advance(struct timed_device *device, uint64_t until_ns);

// When the loop can hear of the oldest end that it has not collected, or UINT64_MAX.
uint64_t timed_device_notice_ns(const struct timed_device *device);
