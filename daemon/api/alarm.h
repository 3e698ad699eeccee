// Something that the API must do at a given time.
#pragma once

#include "base/heap.h"

struct alarm {
    struct heap_link link;             // its key is the time
    void (*ring)(struct alarm *alarm); // NULL unless it is set
};

void alarm_set(struct alarm *alarm, struct heap *alarms, uint64_t time_ns,
               void (*ring)(struct alarm *alarm));
// Takes one that is not set too.
void alarm_cancel(struct alarm *alarm, struct heap *alarms);

// Rings those that are due.
void alarms_ring(struct heap *alarms, uint64_t now_ns);

static inline uint64_t alarms_next_ns(const struct heap *alarms)
{
    return alarms->count ? heap_top(alarms)->key : UINT64_MAX;
}
