// Two clients' arenas in one pool, on a simulated device.
#include "base/allocate.h"
#include "tests/sim/rig.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define BUDGET (64 * MIB)
#define GRANULARITY (2 * MIB)

struct fixture {
    struct sim_device *device;
    struct pool pool;
    struct arena ours;
    struct arena theirs;
};

static int set_up(void **state)
{
    struct fixture *fixture = allocate(sizeof(*fixture));
    fixture->device = sim_device_create(&(struct device_info){
        .memory_bytes = 2 * BUDGET, .slab_granularity = GRANULARITY, .slabs_start_zeroed = true});
    pool_init(&fixture->pool, &fixture->device->device, BUDGET);
    arena_init(&fixture->ours, &fixture->pool);
    arena_init(&fixture->theirs, &fixture->pool);
    *state = fixture;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    arena_fini(&fixture->ours);
    arena_fini(&fixture->theirs);
    assert_int_equal(fixture->pool.slab_bytes, 0);
    assert_int_equal(fixture->pool.block_bytes, 0);
    fixture->device->device.ops->close(&fixture->device->device);
    free(fixture);
    return 0;
}

static struct block take(struct arena *arena, uint64_t size)
{
    struct block block;
    struct error error;
    assert_true(arena_take(arena, size, &block, &error));
    return block;
}

static void take_and_give(struct arena *arena, uint64_t size)
{
    struct block block = take(arena, size);
    arena_give(arena, &block);
}

static void assert_refused(struct arena *arena, uint64_t size, const char *reason)
{
    struct block block;
    struct error error;
    assert_false(arena_take(arena, size, &block, &error));
    assert_int_equal(error.code, ERROR_OUT_OF_MEMORY);
    assert_contains(error.message, reason);
}

static void a_slab_serves_one_client(void **state)
{
    struct fixture *fixture = *state;
    struct block first = take(&fixture->ours, 1);
    struct block foreign = take(&fixture->theirs, 1);
    struct block second = take(&fixture->ours, BLOCK_ALIGNMENT + 1);
    assert_ptr_equal(first.slab, second.slab);
    assert_ptr_not_equal(first.slab, foreign.slab);
    assert_int_equal(second.address - first.address, BLOCK_ALIGNMENT);
    assert_int_equal(fixture->ours.block_bytes, 3 * BLOCK_ALIGNMENT);
    arena_give(&fixture->ours, &first);
    arena_give(&fixture->ours, &second);
    arena_give(&fixture->theirs, &foreign);
    assert_int_equal(first.address, 0);
}

static void only_untouched_memory_counts_as_zeroed(void **state)
{
    struct fixture *fixture = *state;
    take_and_give(&fixture->ours, KIB);
    struct block overlapping = take(&fixture->ours, 2 * KIB);
    struct block beyond = take(&fixture->ours, KIB);
    fixture->device->device.info.slabs_start_zeroed = false;
    struct block of_garbage = take(&fixture->theirs, KIB);
    assert_false(overlapping.is_zeroed);
    assert_true(beyond.is_zeroed);
    assert_false(of_garbage.is_zeroed);
    arena_give(&fixture->ours, &overlapping);
    arena_give(&fixture->ours, &beyond);
    arena_give(&fixture->theirs, &of_garbage);
}

static void the_budget_can_be_used_up_but_not_passed(void **state)
{
    struct fixture *fixture = *state;
    assert_refused(&fixture->ours, BUDGET + 1, "budget");
    struct block all = take(&fixture->ours, BUDGET);
    arena_give(&fixture->ours, &all);
    // The empty slab makes way at once.
    take_and_give(&fixture->theirs, BUDGET);
    assert_int_equal(fixture->ours.slab_bytes, 0);
}

static void a_device_short_of_memory_still_gives_what_it_has(void **state)
{
    struct fixture *fixture = *state;
    struct block large = take(&fixture->ours, 8 * GRANULARITY);
    fixture->device->free_bytes = GRANULARITY;
    assert_refused(&fixture->ours, GRANULARITY + 1, "simulated device");
    take_and_give(&fixture->ours, KIB);
    arena_give(&fixture->ours, &large);
}

static void an_empty_slab_is_kept_for_a_moment(void **state)
{
    struct fixture *fixture = *state;
    take_and_give(&fixture->ours, KIB);
    uint64_t expiry_ns = pool_trim(&fixture->pool, NS_PER_S);
    assert_in_range(expiry_ns, NS_PER_S + 1, 60 * NS_PER_S);

    struct block again = take(&fixture->ours, KIB);
    assert_true(pool_trim(&fixture->pool, expiry_ns) == UINT64_MAX);
    arena_give(&fixture->ours, &again);
    expiry_ns = pool_trim(&fixture->pool, expiry_ns);
    assert_int_equal(pool_trim(&fixture->pool, expiry_ns - 1), expiry_ns);
    assert_int_equal(fixture->pool.slab_bytes, GRANULARITY);
    assert_true(pool_trim(&fixture->pool, expiry_ns) == UINT64_MAX);
    assert_int_equal(fixture->pool.slab_bytes, 0);
}

#define arena_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(a_slab_serves_one_client),
        arena_test(only_untouched_memory_counts_as_zeroed),
        arena_test(the_budget_can_be_used_up_but_not_passed),
        arena_test(a_device_short_of_memory_still_gives_what_it_has),
        arena_test(an_empty_slab_is_kept_for_a_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
