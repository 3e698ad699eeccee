// Launches that run past their timeouts.
#include "daemon/sched/deadline.h"
#include "tests/unit/scene.h"

#define TIMEOUT_NS (100 * NS_PER_MS)

static void begin(struct scene *scene)
{
    scene_init(scene, 1, NULL);
    scene_time_kernels(scene);
}

// All use one array, so each follows the one before.
static struct record *launch(struct scene *scene, uint64_t timeout_ns)
{
    struct record *record = record_create_launch(scene->client, KERNEL_SHORT);
    record->task->timeout_ns = timeout_ns;
    record_use(record, scene_array(scene, 'a'), 0, SCENE_ARRAY_SIZE, ACCESS_INOUT);
    record_use_module(record, scene->module);
    record_submit(record);
    rig_run(&scene->rig);
    return record;
}

static void assert_fails_after(struct scene *scene, const struct record *record,
                               uint64_t duration_ns)
{
    assert_in_range(scene->rig.deadline_ns, scene->rig.now_ns, scene->rig.now_ns + duration_ns);
    scene_wait(scene, duration_ns - 1);
    assert_int_equal(record->doom, ERROR_NONE);
    scene_wait(scene, 1);
    assert_int_equal(record->doom, ERROR_TIMEOUT);
}

static void a_late_launch_fails_at_once_but_keeps_its_place(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct record *late = launch(&scene, TIMEOUT_NS);
    struct record *dependent = launch(&scene, 0);
    assert_fails_after(&scene, late, TIMEOUT_NS);
    assert_contains(late->task->failure->message, "still running after 100 ms");
    assert_false(late->finished_at || dependent->started_at);
    rig_drain(&scene.rig);
    assert_int_equal(late->outcome, ERROR_TIMEOUT);
    assert_int_equal(dependent->outcome, ERROR_DEPENDENCY_FAILED);
    scene_wait(&scene, 10 * NS_PER_S);
    assert_int_equal(scene.rig.sched.hung_task, 0);
    scene_fini(&scene);
}

static void it_has_hung_only_a_second_after_it_was_told(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct record *late = launch(&scene, TIMEOUT_NS);
    // Even if the loop was itself late in noticing.
    scene_wait(&scene, 5 * NS_PER_S);
    assert_int_equal(late->doom, ERROR_TIMEOUT);
    assert_int_equal(scene.rig.deadline_ns, scene.rig.now_ns + NS_PER_S);
    scene_wait(&scene, NS_PER_S - 1);
    assert_int_equal(scene.rig.sched.hung_task, 0);
    scene_wait(&scene, 1);
    assert_int_equal(scene.rig.sched.hung_task, late->number);
    scene_fini(&scene);
}

static void the_time_counts_from_the_start(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct record *ahead = launch(&scene, 0);
    struct record *behind = launch(&scene, TIMEOUT_NS);
    scene_wait(&scene, 3600 * NS_PER_S);
    scene_finish(&scene, ahead);
    assert_int_equal(ahead->outcome, ERROR_NONE);
    assert_fails_after(&scene, behind, TIMEOUT_NS);
    scene_fini(&scene);
}

static void an_end_that_is_noticed_late_still_counts(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    scene_finish(&scene, launch(&scene, 0));
    struct record *record = launch(&scene, TIMEOUT_NS);
    scene.rig.now_ns += 2 * TIMEOUT_NS;
    scene_finish(&scene, record);
    assert_int_equal(record->outcome, ERROR_NONE);
    scene_fini(&scene);
}

static void shortening_counts_from_now_or_from_a_later_start(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct record *running = launch(&scene, 0);
    struct record *behind = launch(&scene, 3600 * NS_PER_S);
    scene_wait(&scene, 7 * NS_PER_S);
    deadline_shorten(running->task, TIMEOUT_NS, scene.rig.now_ns);
    deadline_shorten(behind->task, TIMEOUT_NS, scene.rig.now_ns);
    rig_run(&scene.rig);
    assert_fails_after(&scene, running, TIMEOUT_NS);
    scene_finish(&scene, running);
    assert_fails_after(&scene, behind, TIMEOUT_NS);
    scene_fini(&scene);
}

static void shortening_never_lengthens_and_is_only_for_launches(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct record *record = launch(&scene, TIMEOUT_NS);
    struct record *fill = scene_transfer(&scene, TASK_FILL, scene_array(&scene, 'b'));
    deadline_shorten(record->task, NS_PER_S, scene.rig.now_ns);
    deadline_shorten(fill->task, 1, scene.rig.now_ns);
    assert_fails_after(&scene, record, TIMEOUT_NS);
    assert_int_equal(fill->doom, ERROR_NONE);
    scene_fini(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_launch_fails_at_once_but_keeps_its_place),
        cmocka_unit_test(it_has_hung_only_a_second_after_it_was_told),
        cmocka_unit_test(the_time_counts_from_the_start),
        cmocka_unit_test(an_end_that_is_noticed_late_still_counts),
        cmocka_unit_test(shortening_counts_from_now_or_from_a_later_start),
        cmocka_unit_test(shortening_never_lengthens_and_is_only_for_launches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
