// More data than memory: what is evicted, what that copies, and who may evict whose.
#include "daemon/sched/evict.h"
#include "tests/unit/scene.h"

#define UNIT (64 * KIB)
#define HOST 1

// A device with room for four arrays of one unit, and arrays of the sizes given, from a on.
static void open_scene(struct scene *scene, const char *units)
{
    struct device_info info = rig_device_info();
    info.memory_bytes = 4 * UNIT;
    scene_init(scene, 1, &info);
    for (size_t i = 0; units[i]; i++) {
        scene->arrays[i] = sim_array_create(scene->client, (uint64_t)(units[i] - '0') * UNIT);
    }
}

static struct record *run(struct scene *scene, struct sim_client *client, const char *arguments)
{
    struct record *record = scene_launch(scene, client, KERNEL_SHORT, arguments);
    rig_drain(&scene->rig);
    while (record->task && scene->rig.deadline_ns != UINT64_MAX) {
        scene->rig.now_ns = scene->rig.deadline_ns;
        rig_drain(&scene->rig);
    }
    assert_null(record->task);
    return record;
}

static void run_each(struct scene *scene, struct sim_client *client, const char *names)
{
    for (; *names; names++) {
        assert_int_equal(run(scene, client, (char[]){*names, 0})->outcome, ERROR_NONE);
    }
}

static void assert_resident(const struct scene *scene, const char *expected)
{
    char names[COUNT_OF(scene->arrays) + 1] = "";
    for (size_t i = 0; i < COUNT_OF(scene->arrays); i++) {
        if (scene->arrays[i] && scene->arrays[i]->array->copies[0].block.slab) {
            names[strlen(names)] = (char)('a' + i);
        }
    }
    assert_string_equal(names, expected);
}

static uint64_t count_of(const struct scene *scene, enum traffic_kind kind)
{
    return scene->rig.sched.memory.pools[0].traffic[kind].count;
}

static void each_policy_picks_its_victim(void **state)
{
    (void)state;
    static const char *const expected[EVICTION_COUNT] = {
        [EVICTION_LEAST_RECENTLY_USED] = "bcd",
        [EVICTION_LEAST_FREQUENTLY_USED] = "acd",
        [EVICTION_LARGEST_FIRST] = "abd",
    };
    for (enum eviction policy = 0; policy < EVICTION_COUNT; policy++) {
        struct scene scene;
        open_scene(&scene, "1121");
        scene.rig.policies.eviction = policy;
        run_each(&scene, scene.client, "aaabccd");
        assert_resident(&scene, expected[policy]);
        scene_fini(&scene);
    }
}

static void only_what_has_changed_is_written_back(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "44");
    run_each(&scene, scene.client, "ab");
    run(&scene, scene.client, "~a");
    assert_int_equal(count_of(&scene, TRAFFIC_WRITE_BACKS), 2);

    struct record *patch = record_create(scene.client, TASK_WRITE);
    record_use(patch, scene.arrays[0], 100, 200, ACCESS_OUT);
    record_submit(patch);
    run(&scene, scene.client, "~b");
    run(&scene, scene.client, "~a");
    assert_int_equal(count_of(&scene, TRAFFIC_EVICTIONS), 4);
    assert_int_equal(scene.rig.sched.memory.pools[0].traffic[TRAFFIC_WRITE_BACKS].bytes,
                     8 * UNIT + 100);
    scene_transfer(&scene, TASK_READ, scene.arrays[0]);
    scene_fini(&scene);
}

static void an_array_with_queued_tasks_stays_before_one_without(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "11111");
    run_each(&scene, scene.client, "abcd");
    scene.rig.sched.is_paused = true;
    scene_launch(&scene, scene.client, KERNEL_SHORT, "e");
    scene_launch(&scene, scene.client, KERNEL_SHORT, "ea");
    scene.rig.sched.is_paused = false;
    rig_drain(&scene.rig);
    assert_resident(&scene, "acde");
    assert_int_equal(count_of(&scene, TRAFFIC_EVICTIONS), 1);
    scene_fini(&scene);
}

static void a_hopeless_task_evicts_nothing(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "2135");
    run_each(&scene, scene.client, "ab");
    array_set_pinned(scene.arrays[0]->array, true);
    assert_int_equal(run(&scene, scene.client, "c")->outcome, ERROR_OUT_OF_MEMORY);
    assert_int_equal(run(&scene, scene.client, "d")->outcome, ERROR_OUT_OF_MEMORY);
    assert_resident(&scene, "ab");
    array_set_pinned(scene.arrays[0]->array, false);
    assert_int_equal(run(&scene, scene.client, "=c")->outcome, ERROR_NONE);
    scene_fini(&scene);
}

static void arrays_that_fit_only_in_one_slab_get_it(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "");
    scene.arrays[0] = sim_array_create(scene.client, 2 * UNIT + KIB);
    scene.arrays[1] = sim_array_create(scene.client, 2 * UNIT - KIB);
    assert_int_equal(run(&scene, scene.client, "ab")->outcome, ERROR_NONE);
    scene_fini(&scene);
}

static void a_full_host_gives_up_copies_that_it_need_not_keep(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "4444");
    scene.rig.sched.memory.pools[HOST].budget_bytes = 12 * UNIT;
    run_each(&scene, scene.client, "abcabc");
    run_each(&scene, scene.client, "d");
    assert_int_equal(run(&scene, scene.client, "~a")->outcome, ERROR_OUT_OF_MEMORY);
    for (size_t i = 0; i < 4; i++) {
        struct record *read = scene_transfer(&scene, TASK_READ, scene.arrays[i]);
        rig_drain(&scene.rig);
        assert_int_equal(read->outcome, ERROR_NONE);
    }
    scene_fini(&scene);
}

static void a_read_of_an_evicted_array_needs_no_room(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "444");
    run_each(&scene, scene.client, "ca");
    sim_array_close(scene.arrays[2]); // which leaves a used block on the host
    struct record *patch = record_create(scene.client, TASK_WRITE);
    record_use(patch, scene.arrays[1], 100, 200, ACCESS_OUT);
    record_submit(patch);
    rig_drain(&scene.rig);
    run_each(&scene, scene.client, "a");
    struct record *read = scene_transfer(&scene, TASK_READ, scene.arrays[1]);
    rig_drain(&scene.rig);
    assert_int_equal(read->outcome, ERROR_NONE);
    assert_false(scene.arrays[1]->array->copies[0].block.slab);
    scene_fini(&scene);
}

static void inputs_move_while_a_task_waits_for_its_stream(void **state)
{
    (void)state;
    for (int prefetch = 0; prefetch < 2; prefetch++) {
        struct scene scene;
        open_scene(&scene, "14");
        scene.rig.policies.prefetch = prefetch;
        scene.rig.policies.max_streams = 1;
        run_each(&scene, scene.client, "ab");
        sim_array_close(scene.arrays[1]);
        scene_launch(&scene, scene.client, KERNEL_LONG, "");
        scene_launch(&scene, scene.client, KERNEL_LONG, "");
        assert_false(is_issued(scene_launch(&scene, scene.client, KERNEL_SHORT, "a")));
        assert_int_equal(scene.rig.sched.engines[0].streams[INBOUND_STREAM].job_count, prefetch);
        scene_fini(&scene);
    }
}

static struct sim_client *add_tenant(struct scene *scene, const char *names)
{
    struct sim_client *other = sim_client_create(&scene->rig, PRIORITY_NORMAL);
    for (; *names; names++) {
        scene->arrays[*names - 'a'] = sim_array_create(other, UNIT);
    }
    return other;
}

// Each waits for one launch before it sends the next, which is the hardest case: its arrays are
// idle most of the time.
static void check_turns(unsigned weight)
{
    struct scene scene;
    open_scene(&scene, "111");
    struct sim_client *clients[] = {scene.client, add_tenant(&scene, "def")};
    clients[1]->entity.tenant = &scene.rig.tenants[0];
    scene.rig.tenants[0].weight = weight;
    struct record *last[2] = {0};
    unsigned counts[2] = {0};
    for (int step = 0; step < 800; step++) {
        for (unsigned i = 0; i < 2; i++) {
            if (!last[i] || !last[i]->task) {
                char name[] = {(char)('a' + 3 * i + counts[i]++ % 3), 0};
                last[i] = scene_launch(&scene, clients[i], KERNEL_SHORT, name);
            }
        }
        scene.rig.now_ns += NS_PER_MS;
        rig_drain(&scene.rig);
    }
    assert_in_range(counts[0] + counts[1], 720, 1600);
    assert_in_range(counts[1] * 10, counts[0] * weight * 8, counts[0] * weight * 12);
    assert_in_range(count_of(&scene, TRAFFIC_EVICTIONS), 20, 100);
    scene_wait(&scene, NS_PER_S);
    scene_fini(&scene);
}

static void tenants_that_fit_only_one_at_a_time_take_turns(void **state)
{
    (void)state;
    check_turns(1);
    check_turns(3);
}

static void a_flood_does_not_keep_memory_for_ever(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "4");
    struct record *last = NULL;
    for (int i = 0; i < 100; i++) {
        last = scene_launch(&scene, scene.client, KERNEL_LONG, "a");
    }
    struct record *guest = scene_launch(&scene, add_tenant(&scene, "b"), KERNEL_SHORT, "b");
    const struct job *head =
        list_first(&scene.rig.sched.engines[0].streams[0].jobs, struct job, link);
    assert_true(task_blocks_memory(head->task));
    rig_drain(&scene.rig);
    assert_int_equal(guest->outcome, ERROR_NONE);
    assert_non_null(last->task);
    scene_wait(&scene, NS_PER_S);
    scene_fini(&scene);
}

static void a_small_client_keeps_its_memory_beside_a_sweep(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene, "11111");
    struct sim_client *small = sim_client_create(&scene.rig, PRIORITY_NORMAL);
    scene.arrays['z' - 'a'] = sim_array_create(small, KIB);
    run_each(&scene, small, "z");
    run_each(&scene, scene.client, "abcdeabcde");
    assert_resident(&scene, "cdez");
    scene_fini(&scene);
}

static void a_task_goes_to_another_device_if_it_cannot_fit(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, 2, NULL);
    scene.rig.policies.placement = PLACEMENT_SINGLE_GPU;
    scene.rig.sched.memory.pools[0].budget_bytes = UNIT;
    scene.arrays[0] = sim_array_create(scene.client, 2 * UNIT);
    struct record *record = run(&scene, scene.client, "a");
    assert_int_equal(record->outcome, ERROR_NONE);
    assert_int_equal(record->device, 1);
    scene_fini(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_policy_picks_its_victim),
        cmocka_unit_test(only_what_has_changed_is_written_back),
        cmocka_unit_test(an_array_with_queued_tasks_stays_before_one_without),
        cmocka_unit_test(a_hopeless_task_evicts_nothing),
        cmocka_unit_test(arrays_that_fit_only_in_one_slab_get_it),
        cmocka_unit_test(a_full_host_gives_up_copies_that_it_need_not_keep),
        cmocka_unit_test(a_read_of_an_evicted_array_needs_no_room),
        cmocka_unit_test(inputs_move_while_a_task_waits_for_its_stream),
        cmocka_unit_test(tenants_that_fit_only_one_at_a_time_take_turns),
        cmocka_unit_test(a_flood_does_not_keep_memory_for_ever),
        cmocka_unit_test(a_small_client_keeps_its_memory_beside_a_sweep),
        cmocka_unit_test(a_task_goes_to_another_device_if_it_cannot_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
