// What earliest-finish takes into account, one thing at a time. tests/race has the whole.
#include "daemon/sched/forecast.h"
#include "tests/unit/scene.h"

#define SHORT_NS (5 * NS_PER_US)
#define LONG_NS (10 * LONG_WORK_NS)

static struct history *history_of(struct scene *scene, unsigned device, enum sim_kernel kernel)
{
    return &scene->module->code->histories[device][(size_t)kernel * HISTORY_SIZE_CLASSES];
}

// Both kernels have been timed, on the first device only.
static void begin(struct scene *scene, unsigned device_count, uint32_t multiprocessors)
{
    struct device_info info = rig_device_info();
    info.multiprocessors = multiprocessors;
    scene_init(scene, device_count, &info);
    scene->rig.policies.placement = PLACEMENT_EARLIEST_FINISH;
    scene->rig.policies.peer_copies = false;
    history_record(history_of(scene, 0, KERNEL_SHORT), SHORT_NS);
    history_record(history_of(scene, 0, KERNEL_LONG), LONG_NS);
}

// So that an array of the usual size takes this long over any one link.
static void set_transfer_time(struct scene *scene, uint64_t time_ns)
{
    for (unsigned from = 0; from < MAX_PLACES; from++) {
        for (unsigned to = 0; to < MAX_PLACES; to++) {
            scene->rig.sched.links.rates[from][to] = SCENE_ARRAY_SIZE / (double)time_ns;
        }
    }
}

static unsigned place(struct scene *scene, enum sim_kernel kernel, const char *arguments)
{
    return scene_launch(scene, scene->client, kernel, arguments)->task->engine->index;
}

// Writes an array on a device, by manual placement.
static struct record *put(struct scene *scene, char name, unsigned device)
{
    struct record *record = record_create(scene->client, TASK_WRITE);
    struct sim_array *array = scene_array(scene, name);
    record_use(record, array, 0, array->size, ACCESS_OUT);
    record->task->devices = DEVICE_BIT(device);
    record_submit(record);
    rig_drain(&scene->rig);
    return record;
}

static unsigned place_write(struct scene *scene, char name)
{
    return scene_transfer(scene, TASK_WRITE, scene_array(scene, name))->task->engine->index;
}

static void long_kernels_go_to_the_shortest_backlog(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 3, 1);
    // With one stream each, those after the second on a device are placed but not issued.
    scene.rig.policies.max_streams = 1;
    unsigned counts[3] = {0};
    for (unsigned i = 1; i <= 15; i++) {
        assert_int_equal(++counts[place(&scene, KERNEL_LONG, "")], (i + 2) / 3);
    }
    scene_fini(&scene);
}

static void narrow_kernels_stay_together_until_the_device_is_full(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 4);
    put(&scene, 'a', 0);
    for (unsigned i = 0; i < 5; i++) {
        assert_int_equal(place(&scene, KERNEL_LONG, "~a"), i == 4);
    }
    scene_fini(&scene);
}

static void short_kernels_that_fork_and_join_stay_at_home(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 4, 1);
    history_record(history_of(&scene, 2, KERNEL_SHORT), SHORT_NS);
    put(&scene, 'a', 2);
    static const char *const steps[] = {"~a=b", "~a=c", "=d", "~b~c~d=a"};
    for (size_t i = 0; i < 3 * COUNT_OF(steps); i++) {
        assert_int_equal(place(&scene, KERNEL_SHORT, steps[i % COUNT_OF(steps)]), 2);
    }
    scene_fini(&scene);
}

static void a_chain_stays_with_its_parents(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 1);
    for (unsigned i = 0; i < 2; i++) {
        assert_int_equal(place(&scene, KERNEL_LONG, "a"), 0);
        assert_int_equal(place(&scene, KERNEL_LONG, "b"), 1);
    }
    scene_fini(&scene);
}

static void data_moves_only_if_that_is_sooner_than_waiting(void **state)
{
    (void)state;
    for (unsigned is_fast = 0; is_fast < 2; is_fast++) {
        struct scene scene;
        begin(&scene, 2, 1);
        put(&scene, 'a', 0);
        // It goes through the host, so over two links.
        set_transfer_time(&scene, is_fast ? LONG_NS * 3 / 10 : LONG_NS * 6 / 10);
        assert_int_equal(place(&scene, KERNEL_LONG, "~a"), 0);
        assert_int_equal(place(&scene, KERNEL_LONG, "~a"), is_fast);
        scene_fini(&scene);
    }
}

static void data_that_is_used_again_and_again_moves_in_the_end(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 1);
    put(&scene, 'a', 0);
    set_transfer_time(&scene, 2 * LONG_NS);
    unsigned rounds = 0;
    for (bool has_moved = false; !has_moved && rounds < 100; rounds++) {
        assert_int_equal(place(&scene, KERNEL_LONG, "~a"), 0);
        has_moved = place(&scene, KERNEL_LONG, "~a") == 1;
        rig_drain(&scene.rig);
        scene_wait(&scene, 2 * LONG_NS);
    }
    // The move delays a round by three kernels' time, and each round until then loses one.
    assert_in_range(rounds, 6, 24);
    assert_int_equal(place(&scene, KERNEL_LONG, "~a"), 0);
    assert_int_equal(place(&scene, KERNEL_LONG, "~a"), 1);
    scene_fini(&scene);
}

static void data_does_not_flee_to_a_device_that_was_just_as_busy(void **state)
{
    (void)state;
    for (unsigned is_long_ago = 0; is_long_ago < 2; is_long_ago++) {
        struct scene scene;
        begin(&scene, 2, 1);
        put(&scene, 'a', 0);
        put(&scene, 'b', 1);
        set_transfer_time(&scene, LONG_NS / 10);
        assert_int_equal(place(&scene, KERNEL_LONG, "~b"), 1);
        rig_drain(&scene.rig);
        scene_wait(&scene, is_long_ago ? NS_PER_S : LONG_NS);
        assert_int_equal(place(&scene, KERNEL_LONG, "~a"), 0);
        assert_int_equal(place(&scene, KERNEL_LONG, "~a"), is_long_ago);
        scene_fini(&scene);
    }
}

static void brief_work_that_is_fed_from_home_comes_home(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 1);
    scene.arrays['b' - 'a'] = sim_array_create(scene.client, 64 * KIB);
    scene.arrays['c' - 'a'] = sim_array_create(scene.client, 128 * KIB);
    put(&scene, 'b', 1);
    put(&scene, 'c', 0);
    set_transfer_time(&scene, 4 * NS_PER_US);
    unsigned rounds = 0;
    for (bool is_home = false; !is_home && rounds < 100; rounds++) {
        put(&scene, 'a', 0);
        is_home = place(&scene, KERNEL_SHORT, "~a~b") == 0;
        rig_drain(&scene.rig);
    }
    assert_in_range(rounds, 3, 20);
    scene_fini(&scene);
}

static void a_full_device_is_passed_over(void **state)
{
    (void)state;
    for (unsigned is_full = 0; is_full < 2; is_full++) {
        struct scene scene;
        begin(&scene, 2, 1);
        scene.arrays[0] = sim_array_create(scene.client, 64 * KIB);
        put(&scene, 'a', 0);
        set_transfer_time(&scene, NS_PER_MS);
        struct pool *pool = &scene.rig.sched.memory.pools[0];
        pool->budget_bytes = is_full ? pool->block_bytes : pool->budget_bytes;
        assert_int_equal(place(&scene, KERNEL_SHORT, "~b"), is_full);
        scene_fini(&scene);
    }
}

static void two_writes_stay_together_and_a_third_spreads_for_a_large_gain(void **state)
{
    (void)state;
    for (unsigned is_slow = 0; is_slow < 2; is_slow++) {
        struct scene scene;
        begin(&scene, 2, 1);
        set_transfer_time(&scene, (is_slow ? 10 : 1) * NS_PER_MS);
        assert_int_equal(place_write(&scene, 'a'), 0);
        assert_int_equal(place_write(&scene, 'b'), 0);
        assert_int_equal(place_write(&scene, 'c'), is_slow);
        scene_fini(&scene);
    }
}

static void writes_that_had_to_be_gathered_through_the_host_stay_together(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 1);
    set_transfer_time(&scene, 10 * NS_PER_MS);
    for (unsigned round = 0; round < 4; round++) {
        assert_int_equal(place_write(&scene, 'a'), 0);
        assert_int_equal(place_write(&scene, 'b'), 0);
        assert_int_equal(place_write(&scene, 'c'), round == 0);
        assert_int_equal(place(&scene, KERNEL_SHORT, "~a~b~c"), 0);
        rig_drain(&scene.rig);
    }
    scene_fini(&scene);
}

static void parts_of_one_gpu_share_its_link(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 1);
    scene.rig.devices[0]->device.info.family = 1;
    scene.rig.devices[1]->device.info.family = 1;
    set_transfer_time(&scene, 10 * NS_PER_MS);
    for (const char *name = "abcdef"; *name; name++) {
        assert_int_equal(place_write(&scene, *name), 0);
    }
    scene_fini(&scene);
}

static void a_write_goes_where_the_old_data_was(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 3, 1);
    put(&scene, 'a', 0);
    put(&scene, 'b', 0);
    put(&scene, 'c', 2);
    assert_int_equal(place_write(&scene, 'c'), 2);
    scene_fini(&scene);
}

static void a_write_goes_where_the_old_data_was_taken(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 1);
    scene.arrays[0] = sim_array_create(scene.client, 256 * KIB);
    put(&scene, 'a', 0);
    scene.rig.policies.placement = PLACEMENT_ROUND_ROBIN;
    scene.rig.sched.turn = 1;
    assert_int_equal(place(&scene, KERNEL_SHORT, "~a"), 1);
    rig_drain(&scene.rig);
    put(&scene, 'b', 0);
    scene.rig.policies.placement = PLACEMENT_EARLIEST_FINISH;
    assert_int_equal(place_write(&scene, 'a'), 1);
    scene_fini(&scene);
}

static void a_kernel_that_overruns_repels_others(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 1);
    put(&scene, 'a', 0);
    assert_int_equal(place(&scene, KERNEL_SHORT, "~a"), 0);
    assert_int_equal(place(&scene, KERNEL_SHORT, "~a"), 0);
    scene_wait(&scene, NS_PER_S);
    assert_int_equal(place(&scene, KERNEL_SHORT, "~a"), 1);
    scene_fini(&scene);
}

static void times_are_borrowed_only_from_like_devices(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 4, 1);
    strcpy(scene.rig.devices[2]->device.info.name, "another model");
    scene.rig.devices[3]->device.info.kind = "cpu";
    const struct task *task = scene_launch(&scene, scene.client, KERNEL_LONG, "")->task;
    assert_int_equal(history_predict_ns(task, 1), LONG_NS);
    assert_in_range(history_predict_ns(task, 2), 1, LONG_WORK_NS);
    assert_true(history_predict_ns(task, 3) > 10 * LONG_NS);
    history_record(history_of(&scene, 3, KERNEL_LONG), SHORT_NS);
    assert_int_equal(history_predict_ns(task, 3), SHORT_NS);
    assert_int_equal(history_predict_ns(task, 0), LONG_NS);
    scene_fini(&scene);
}

static void a_crowded_sample_counts_for_little(void **state)
{
    (void)state;
    struct history history = {0};
    history_record(&history, 1000);
    history_record(&history, 9000);
    assert_int_equal(history.alone_ns, 2000);
    history_record(&history, 900);
    assert_int_equal(history.alone_ns, 900);
}

static void bookings_end_with_their_tasks(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 2, 4);
    scene.rig.policies.placement = PLACEMENT_ROUND_ROBIN;
    place_write(&scene, 'a');
    struct record *waiting = scene_launch(&scene, scene.client, KERNEL_LONG, "a");
    struct outlook *outlook = &waiting->task->engine->outlook;
    assert_int_equal(outlook->lanes[LANE_KERNELS].work_ns, LONG_NS / 4);
    // Placed again, it is booked once.
    waiting->task->devices = DEVICE_BIT(waiting->task->engine->index);
    policy_place(waiting->task);
    assert_int_equal(outlook->lanes[LANE_KERNELS].work_ns, LONG_NS / 4);
    assert_true(record_cancel(waiting));
    scene_launch(&scene, scene.client, KERNEL_SHORT, "b");
    rig_drain(&scene.rig);
    for (unsigned i = 0; i < 2; i++) {
        outlook = &scene.rig.sched.engines[i].outlook;
        assert_int_equal(outlook->width, 0);
        for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
            assert_int_equal(outlook->lanes[lane].work_ns, 0);
        }
    }
    scene_fini(&scene);
}

static void nothing_is_predicted_for_one_device(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene, 1, 1);
    assert_false(scene_launch(&scene, scene.client, KERNEL_LONG, "a")->task->forecast.is_booked);
    scene_fini(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_kernels_go_to_the_shortest_backlog),
        cmocka_unit_test(narrow_kernels_stay_together_until_the_device_is_full),
        cmocka_unit_test(short_kernels_that_fork_and_join_stay_at_home),
        cmocka_unit_test(a_chain_stays_with_its_parents),
        cmocka_unit_test(data_moves_only_if_that_is_sooner_than_waiting),
        cmocka_unit_test(data_that_is_used_again_and_again_moves_in_the_end),
        cmocka_unit_test(data_does_not_flee_to_a_device_that_was_just_as_busy),
        cmocka_unit_test(brief_work_that_is_fed_from_home_comes_home),
        cmocka_unit_test(a_full_device_is_passed_over),
        cmocka_unit_test(two_writes_stay_together_and_a_third_spreads_for_a_large_gain),
        cmocka_unit_test(writes_that_had_to_be_gathered_through_the_host_stay_together),
        cmocka_unit_test(parts_of_one_gpu_share_its_link),
        cmocka_unit_test(a_write_goes_where_the_old_data_was),
        cmocka_unit_test(a_write_goes_where_the_old_data_was_taken),
        cmocka_unit_test(a_kernel_that_overruns_repels_others),
        cmocka_unit_test(times_are_borrowed_only_from_like_devices),
        cmocka_unit_test(a_crowded_sample_counts_for_little),
        cmocka_unit_test(bookings_end_with_their_tasks),
        cmocka_unit_test(nothing_is_predicted_for_one_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
