// The parts of a split GPU are separate devices, but for chores and faults they are one: a family.
// Any other device is a family of its own.
#pragma once

#include "daemon/sched/sched.h"

// The first member of an engine's family whose number is at least `index`, or NULL.
static inline struct engine *family_member_from(const struct engine *engine, unsigned index)
{
    const struct sched *sched = engine->sched;
    unsigned family = engine->device->info.family;
    if (!family) {
        return index <= engine->index ? &sched->engines[engine->index] : NULL;
    }
    while (index < sched->engine_count && sched->engines[index].device->info.family != family) {
        index++;
    }
    return index < sched->engine_count ? &sched->engines[index] : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable
#define family_each(member, relative)                                     \
    for (struct engine *member = family_member_from(relative, 0); member; \
         member = family_member_from(relative, member->index + 1))
// NOLINTEND(bugprone-macro-parentheses)

static inline device_set family_set(const struct engine *engine)
{
    device_set members = 0;
    family_each(member, engine) {
        members |= DEVICE_BIT(member->index);
    }
    return members;
}
