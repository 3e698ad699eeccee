#include "tests/race/host.h"

#include <math.h>

#define UNLINKED_RATE 8.6

static const struct {
    unsigned ends[2];
    double rate;
} nvlinks[] = {
    {{0, 3}, 48}, {{0, 6}, 48}, {{1, 2}, 48}, {{1, 7}, 48}, {{2, 3}, 48}, {{4, 5}, 48},
    {{4, 7}, 48}, {{5, 6}, 48}, {{0, 1}, 24}, {{0, 2}, 24}, {{1, 3}, 24}, {{2, 4}, 24},
    {{3, 5}, 24}, {{4, 6}, 24}, {{5, 7}, 24}, {{6, 7}, 24},
};

double host_nvlink_rate(unsigned from, unsigned to)
{
    for (size_t i = 0; i < COUNT_OF(nvlinks); i++) {
        if (nvlinks[i].ends[0] == min_u64(from, to) && nvlinks[i].ends[1] == max_u64(from, to)) {
            return nvlinks[i].rate;
        }
    }
    return 0;
}

double host_link_rate(unsigned from, unsigned to, unsigned host)
{
    return from == host || to == host ? PCIE_RATE : fmax(host_nvlink_rate(from, to), UNLINKED_RATE);
}

uint32_t effort_blocks(const struct effort *effort)
{
    return (uint32_t)(round_up(effort->threads, BLOCK_THREADS) / BLOCK_THREADS);
}

double effort_width(const struct effort *effort)
{
    double threads = (double)effort_blocks(effort) * BLOCK_THREADS;
    return fmin(1, threads / (V100_MULTIPROCESSORS * V100_FULL_THREADS));
}

double effort_duration_ns(const struct effort *effort)
{
    double memory_ns = (double)effort->bytes / V100_MEMORY_RATE;
    double arithmetic_ns = effort->float32_operations / V100_FLOAT32_RATE +
                           effort->float64_operations / V100_FLOAT64_RATE;
    return COMMAND_NS + fmax(memory_ns, arithmetic_ns) / effort_width(effort);
}
