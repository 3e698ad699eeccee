#include "daemon/device/cpu/warp.h"

static int64_t fold(enum grd_wait_kind kind, int64_t left, int64_t right)
{
    switch (kind) {
    case GRD_WAIT_ADD:
        return left + right;
    case GRD_WAIT_MIN:
        return left < right ? left : right;
    case GRD_WAIT_MAX:
        return left > right ? left : right;
    case GRD_WAIT_AND:
        return left & right;
    case GRD_WAIT_OR:
        return left | right;
    default:
        return left ^ right;
    }
}

// The lanes of `group` whose waits have the kind and value of `wait`.
static uint32_t warp_match(const struct warp *warp, uint32_t group, const struct wait *wait)
{
    uint32_t matching = 0;
    while (group) {
        unsigned lane = lanes_pop(&group);
        const struct wait *other = warp->waits[lane];
        matching |= (uint32_t)(other->kind == wait->kind && other->value == wait->value) << lane;
    }
    return matching;
}

static void warp_set_results(struct warp *warp, uint32_t group, int64_t result)
{
    while (group) {
        warp->waits[lanes_pop(&group)]->result = result;
    }
}

static void warp_compute(struct warp *warp, uint32_t group, enum grd_wait_kind kind)
{
    uint32_t rest = group;
    if (kind == GRD_WAIT_SHUFFLE) {
        while (rest) {
            struct wait *wait = warp->waits[lanes_pop(&rest)];
            wait->result = group >> wait->source & 1 ? warp->waits[wait->source]->value : 0;
        }
    } else if (kind == GRD_WAIT_MATCH) {
        while (rest) {
            uint32_t matching = warp_match(warp, rest, warp->waits[__builtin_ctz(rest)]);
            warp_set_results(warp, matching, matching);
            rest &= ~matching;
        }
    } else {
        int64_t result = warp->waits[lanes_pop(&rest)]->value;
        while (rest) {
            result = fold(kind, result, warp->waits[lanes_pop(&rest)]->value);
        }
        warp_set_results(warp, group, result);
    }
}

// Completes an operation if all its lanes have arrived, and gives them.
static uint32_t warp_complete(struct warp *warp, const struct wait *wait)
{
    uint32_t group = wait->mask & warp->live;
    if (group & ~warp->in_operation) {
        return 0;
    }
    // A lane may still be in an earlier operation with other partners.
    for (uint32_t rest = group; rest;) {
        const struct wait *other = warp->waits[lanes_pop(&rest)];
        if (other->kind != wait->kind || (other->mask & warp->live) != group) {
            return 0;
        }
    }
    warp_compute(warp, group, wait->kind);
    warp->in_operation &= ~group;
    return group;
}

// Once no lane can run, the paused ones are as much together as they will ever be.
static bool warp_resume_paused(struct warp *warp, uint32_t *released, struct error *error)
{
    if (warp->live != (warp->at_barrier | warp->in_operation | warp->paused)) {
        return true;
    }
    unsigned lockstep_places = 0;
    for (uint32_t rest = warp->paused; rest;) {
        const struct wait *wait = warp->waits[__builtin_ctz(rest)];
        if (wait->kind == GRD_WAIT_ACTIVE || wait->kind == GRD_WAIT_LOCKSTEP) {
            uint32_t together = warp_match(warp, rest, wait);
            warp_set_results(warp, together, together);
            lockstep_places += wait->kind == GRD_WAIT_LOCKSTEP;
            rest &= ~together;
        } else {
            lanes_pop(&rest);
        }
    }
    // Nothing here says which of two places a GPU would reach first.
    if (lockstep_places > 1) {
        return FAIL(error, ERROR_UNSUPPORTED,
                    "lanes of a warp reach volatile shared memory on different paths, and the CPU "
                    "device cannot tell their lockstep order; put __syncwarp() between the steps");
    }
    *released |= warp->paused;
    warp->paused = 0;
    return true;
}

bool warp_wait(struct warp *warp, struct wait *wait, uint32_t *released, struct error *error)
{
    unsigned lane = wait->thread % GRD_WARP_SIZE;
    uint32_t self = 1U << lane;
    warp->waits[lane] = wait;
    if (wait->kind == GRD_WAIT_BARRIER) {
        warp->at_barrier |= self;
    } else if (wait->kind >= GRD_WAIT_ACTIVE) {
        warp->paused |= self;
    } else if (wait->mask & self) {
        warp->in_operation |= self;
        *released |= warp_complete(warp, wait);
    } else {
        return FAIL(error, ERROR_FAULT, "lane %u is not in the mask 0x%08x of its warp operation",
                    lane, wait->mask);
    }
    return !warp->paused || warp_resume_paused(warp, released, error);
}

bool warp_exit(struct warp *warp, uint32_t lanes, uint32_t *released, struct error *error)
{
    warp->live &= ~lanes;
    for (uint32_t rest = warp->in_operation; rest; rest &= warp->in_operation) {
        *released |= warp_complete(warp, warp->waits[lanes_pop(&rest)]);
    }
    return !warp->paused || warp_resume_paused(warp, released, error);
}
