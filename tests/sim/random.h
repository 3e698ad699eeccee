// Repeatable random numbers: SplitMix64, whose whole state is one word, so a seed is a generator.
#pragma once

#include "base/common.h"

struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
    uint64_t value = random->state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

// 0 if the limit is.
static inline uint64_t random_below(struct random *random, uint64_t limit)
{
    return limit ? random_next(random) % limit : 0;
}

// True once in so many times; never for 0.
static inline bool random_one_in(struct random *random, uint64_t times)
{
    return times && random_below(random, times) == 0;
}
