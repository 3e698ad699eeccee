#include "daemon/device/cpu/fiber.h"

#include "base/allocate.h"
#include "kernels/cpu/abi.h"

#include <assert.h>
#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Address space only: a stack takes memory as far as it is used.
#define STACK_BYTES ((size_t)2 * GRD_MAX_FRAME_BYTES)
#define GUARD_BYTES (64 * KIB)
// Stacks start at different offsets, or their busy ends would all compete for one set of the cache.
#define STAGGER_BYTES ((size_t)7 * 64)
#define STAGGER_STEPS 128

// ThreadSanitizer keeps a stack of calls for each fiber, and must be told of every switch.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define SHADOW_CURRENT() __tsan_get_current_fiber()
#define SHADOW_CREATE() __tsan_create_fiber(0)
#define SHADOW_DESTROY(shadow) __tsan_destroy_fiber(shadow)
#define SHADOW_SWITCH(shadow) __tsan_switch_to_fiber(shadow, 0)
#else
#define SHADOW_CURRENT() NULL
#define SHADOW_CREATE() NULL
#define SHADOW_DESTROY(shadow) (void)(shadow)
#define SHADOW_SWITCH(shadow) (void)(shadow)
#endif

// boost/context/detail/fcontext.hpp declares these with C linkage, but only for C++.
struct transfer {
    void *context;
    void *data;
};
struct transfer jump_fcontext(void *to, void *data);
struct transfer ontop_fcontext(void *to, void *data, struct transfer (*first)(struct transfer));
void *make_fcontext(void *stack_top, size_t size, void (*start)(struct transfer));

bool fiber_set_init(struct fiber_set *set, unsigned capacity, unsigned max_guarded,
                    void (*main)(struct fiber_set *set), struct error *error)
{
    char *stacks = mmap(NULL, capacity * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stacks == MAP_FAILED) {
        return FAIL(error, ERROR_OUT_OF_MEMORY, "cannot map stacks for a block's threads: %s",
                    strerror(errno));
    }
    madvise(stacks, capacity * STACK_BYTES, MADV_NOHUGEPAGE);
    *set = (struct fiber_set){
        .thread.shadow = SHADOW_CURRENT(),
        .current = &set->thread,
        .fibers = allocate_array(capacity, sizeof(*set->fibers)),
        .stacks = stacks,
        .capacity = capacity,
        .max_guarded = max_guarded,
        .main = main,
    };
    return true;
}

void fiber_set_fini(struct fiber_set *set)
{
    fiber_set_clear(set);
    munmap(set->stacks, set->capacity * STACK_BYTES);
    free(set->fibers);
}

void fiber_set_clear(struct fiber_set *set)
{
    assert(set->current == &set->thread);
    // Frames that never return leave their red zones behind.
    ASAN_UNPOISON_MEMORY_REGION(set->stacks, set->count * STACK_BYTES);
    while (set->count) {
        SHADOW_DESTROY(set->fibers[--set->count].shadow);
    }
}

// Runs on the new stack, and notes where the fiber that was left has stopped.
static struct transfer fiber_arrive(struct transfer transfer)
{
    struct fiber *left = transfer.data;
    left->context = transfer.context;
    return transfer;
}

// Goes straight back, so that every fiber is found stopped inside a switch. ThreadSanitizer is not
// told of that trip, and so must not see this call.
__attribute__((no_sanitize("thread"))) static void fiber_start(struct transfer transfer)
{
    struct fiber_set *set = transfer.data;
    jump_fcontext(transfer.context, NULL);
    set->main(set);
}

struct fiber *fiber_create(struct fiber_set *set)
{
    assert(set->count < set->capacity);
    unsigned index = set->count++;
    char *stack = set->stacks + index * STACK_BYTES;
    if (index == set->guarded && index < set->max_guarded) {
        mprotect(stack, GUARD_BYTES, PROT_NONE);
        set->guarded++;
    }
    size_t size = STACK_BYTES - index % STAGGER_STEPS * STAGGER_BYTES;
    void *start = make_fcontext(stack + size, size - GUARD_BYTES, fiber_start);
    set->fibers[index].shadow = SHADOW_CREATE();
    set->fibers[index].context = jump_fcontext(start, set).context;
    return &set->fibers[index];
}

// Unlike jump_fcontext(), this way ends in a real return. Calls and returns stay paired, so the
// processor predicts the returns of a fiber that stopped at the same place as the one before it.
void fiber_switch(struct fiber_set *set, struct fiber *next)
{
    struct fiber *left = set->current;
    if (next != left) {
        set->current = next;
        SHADOW_SWITCH(next->shadow);
        ontop_fcontext(next->context, left, fiber_arrive);
    }
}
