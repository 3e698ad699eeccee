// What simulated kernels compute. Every byte written depends on every byte read, so a stale or
// early input shows in all that follows. The device and the serial model both run this.
#pragma once

#include "daemon/device/device.h"

#define KERNEL_MAX_OPERANDS 8
#define VARIABLE_INITIAL_BYTE 0x5a

struct operand {
    device_address address; // in host memory
    uint64_t size;
    enum access access;
};

// A launch's only argument. Its program's variables follow these operands.
struct kernel_call {
    uint64_t salt;
    uint64_t duration_ns;
    size_t operand_count;
    struct operand operands[KERNEL_MAX_OPERANDS];
};

static inline unsigned char *bytes_at(device_address address)
{
    return (unsigned char *)(uintptr_t)address;
}

void kernel_run(const struct kernel_call *call);

// Writes bytes that depend on the seed alone.
void bytes_scramble(unsigned char *bytes, uint64_t size, uint64_t seed);
void bytes_repeat(unsigned char *bytes, uint64_t size, const unsigned char *pattern,
                  unsigned pattern_size);
