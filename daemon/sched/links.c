#include "daemon/sched/links.h"

#include "base/clock.h"

#define GUESSED_RATE 12
#define LEG_OVERHEAD_NS (10 * NS_PER_US)

void links_init(struct links *links, struct device *const *devices, unsigned device_count,
                const bool *allows_peers)
{
    *links = (struct links){.host = device_count, .allows_peers = allows_peers};
    for (unsigned to = 0; to <= device_count; to++) {
        for (unsigned from = 0; from <= device_count; from++) {
            links->rates[from][to] = GUESSED_RATE;
            bool may_reach =
                from != to && from < device_count && to < device_count && devices[to]->ops->reaches;
            if (may_reach && devices[to]->ops->reaches(devices[to], devices[from])) {
                links->peers[to] |= DEVICE_BIT(from);
            }
        }
    }
}

bool links_are_direct(const struct links *links, unsigned from, unsigned to)
{
    return from == links->host || to == links->host ||
           (*links->allows_peers && links->peers[to] & DEVICE_BIT(from));
}

static uint64_t leg_ns(const struct links *links, unsigned from, unsigned to, uint64_t size)
{
    return LEG_OVERHEAD_NS + (uint64_t)((double)size / links->rates[from][to]);
}

uint64_t links_transfer_ns(const struct links *links, unsigned from, unsigned to, uint64_t size)
{
    return links_are_direct(links, from, to)
               ? leg_ns(links, from, to, size)
               : leg_ns(links, from, links->host, size) + leg_ns(links, links->host, to, size);
}

unsigned links_nearest(const struct links *links, device_set sources, unsigned to)
{
    unsigned best = device_set_first(sources);
    for (device_set rest = sources & (sources - 1); rest; rest &= rest - 1) {
        unsigned from = device_set_first(rest);
        if (links_transfer_ns(links, from, to, GIB) < links_transfer_ns(links, best, to, GIB)) {
            best = from;
        }
    }
    return best;
}
