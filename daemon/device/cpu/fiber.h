// Fibers: stacks that one thread switches between, with Boost.Context's fcontext. A set belongs to
// one thread, so a fiber never moves, and what it keeps in thread-local memory stays valid.
#pragma once

#include "protocol/error.h"

struct fiber {
    void *context; // where it stopped
    void *shadow;  // ThreadSanitizer's own record of it
};

struct fiber_set {
    struct fiber thread; // the thread's own stack
    struct fiber *current;
    struct fiber *fibers;
    char *stacks;
    unsigned capacity;
    unsigned count;
    unsigned guarded;
    unsigned max_guarded;
    void (*main)(struct fiber_set *set); // of every fiber; never returns
};

// Only the first `max_guarded` stacks end in a guard page, since each costs the process two of its
// limited mappings.
bool fiber_set_init(struct fiber_set *set, unsigned capacity, unsigned max_guarded,
                    void (*main)(struct fiber_set *set), struct error *error);
void fiber_set_fini(struct fiber_set *set);

// Forgets every fiber, wherever it stopped. Called on the thread's own stack.
void fiber_set_clear(struct fiber_set *set);

// A new fiber, which starts when it is first switched to.
struct fiber *fiber_create(struct fiber_set *set);

// Returns when something switches back, or at once if `next` is the current fiber.
void fiber_switch(struct fiber_set *set, struct fiber *next);
