// What the parts of one GPU share: chores, faults and claims to run alone.
#include "daemon/sched/verdict.h"
#include "tests/unit/scene.h"

#include <stdlib.h>

enum {
    FIRST_PART,
    SECOND_PART,
    OTHER_GPU,
    DEVICE_COUNT
};

static struct record *launch_on(struct scene *scene, struct sim_client *client,
                                enum sim_kernel kernel, unsigned device)
{
    struct record *record = record_create_launch(client, kernel);
    record_use_module(record, scene->module);
    record->task->devices = DEVICE_BIT(device);
    record_submit(record);
    rig_run(&scene->rig);
    return record;
}

static struct record *launch(struct scene *scene, enum sim_kernel kernel, unsigned device)
{
    return launch_on(scene, scene->client, kernel, device);
}

// The short kernel has been timed everywhere, and the long one has never run.
static void begin(struct scene *scene)
{
    scene_init(scene, DEVICE_COUNT, NULL);
    scene->rig.devices[FIRST_PART]->device.info.family = 1;
    scene->rig.devices[SECOND_PART]->device.info.family = 1;
    for (unsigned device = 0; device < DEVICE_COUNT; device++) {
        launch(scene, KERNEL_SHORT, device);
    }
    rig_drain(&scene->rig);
}

static struct sim_module *start_load(struct scene *scene, device_set devices)
{
    struct image *image = sim_image_create(0, true);
    struct sim_module *module = sim_module_create(scene->client, image, devices);
    image_release(image);
    rig_run(&scene->rig);
    return module;
}

static size_t queued(const struct scene *scene, unsigned device, enum command_kind kind)
{
    return scene->rig.devices[device]->queued_counts[kind];
}

static void a_load_waits_for_a_sibling_and_then_blocks_it(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct record *running = launch(&scene, KERNEL_SHORT, SECOND_PART);
    start_load(&scene, DEVICE_BIT(FIRST_PART));
    struct record *held = launch(&scene, KERNEL_SHORT, SECOND_PART);
    assert_true(is_issued(launch(&scene, KERNEL_LONG, OTHER_GPU)));
    assert_int_equal(queued(&scene, FIRST_PART, COMMAND_LOAD), 0);

    scene_finish(&scene, running);
    assert_int_equal(queued(&scene, FIRST_PART, COMMAND_LOAD), 1);
    assert_false(is_issued(held));
    rig_step(&scene.rig, FIRST_PART, SERVICE_STREAM);
    assert_true(is_issued(held));
    scene_fini(&scene);
}

static void behind_a_long_kernel_short_work_flows_on_every_part(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct record *running = launch(&scene, KERNEL_LONG, SECOND_PART);
    start_load(&scene, DEVICE_BIT(FIRST_PART));
    scene_wait(&scene, LONG_WORK_NS);
    struct record *held = launch(&scene, KERNEL_LONG, FIRST_PART);
    scene_finish(&scene, launch(&scene, KERNEL_SHORT, FIRST_PART));
    struct record *last_to_flow = launch(&scene, KERNEL_SHORT, SECOND_PART);
    assert_true(is_issued(last_to_flow));
    assert_false(is_issued(held));

    // A further load does not make that one a long runner.
    start_load(&scene, DEVICE_BIT(SECOND_PART));
    scene_finish(&scene, running);
    scene_wait(&scene, NS_PER_S);
    assert_false(is_issued(launch(&scene, KERNEL_SHORT, FIRST_PART)));
    scene_finish(&scene, last_to_flow);
    assert_int_equal(queued(&scene, FIRST_PART, COMMAND_LOAD), 1);
    assert_int_equal(queued(&scene, SECOND_PART, COMMAND_LOAD), 1);
    scene_fini(&scene);
}

static void an_unload_waits_until_every_part_is_idle(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    struct sim_module *module = start_load(&scene, DEVICE_BIT(FIRST_PART));
    rig_drain(&scene.rig);
    struct record *running = launch(&scene, KERNEL_LONG, SECOND_PART);
    sim_module_close(module);
    rig_run(&scene.rig);
    assert_int_equal(queued(&scene, FIRST_PART, COMMAND_UNLOAD), 0);
    scene_finish(&scene, running);
    assert_int_equal(queued(&scene, FIRST_PART, COMMAND_UNLOAD), 1);
    scene_fini(&scene);
}

static void a_first_run_has_the_whole_family_to_itself(void **state)
{
    (void)state;
    struct scene scene;
    begin(&scene);
    scene.rig.policies.solo_ms = 50;
    struct sim_client *other = sim_client_create(&scene.rig, PRIORITY_NORMAL);
    struct record *running = launch_on(&scene, other, KERNEL_SHORT, FIRST_PART);
    struct record *first = launch(&scene, KERNEL_LONG, SECOND_PART);
    struct record *later = launch_on(&scene, other, KERNEL_SHORT, FIRST_PART);
    assert_true(is_issued(launch_on(&scene, other, KERNEL_SHORT, OTHER_GPU)));
    assert_false(is_issued(first));
    scene_finish(&scene, running);
    assert_false(is_issued(later));
    scene_finish(&scene, first);
    assert_true(is_issued(later));
    scene_fini(&scene);
}

static void faults_are_judged_among_all_the_devices_that_they_hit(void **state)
{
    (void)state;
    enum {
        FIRST = 1 << FIRST_PART,
        SECOND = 1 << SECOND_PART,
        OTHER = 1 << OTHER_GPU
    };
    static const struct {
        device_set running;
        device_set failed;
        device_set naming; // whose report names its launch
        device_set blamed;
        size_t candidate_count;
    } cases[] = {
        {FIRST | SECOND, FIRST, 0, 0, 2},
        {FIRST | SECOND, FIRST | SECOND, 0, 0, 2},
        {SECOND | OTHER, FIRST, 0, SECOND, 1},
        {SECOND, FIRST | SECOND, 0, SECOND, 1},
        {FIRST | OTHER, FIRST | OTHER, 0, 0, 2},
        {FIRST | OTHER, OTHER, 0, OTHER, 1},
        {FIRST | SECOND, FIRST | SECOND, SECOND, SECOND, 1},
        {FIRST | OTHER, FIRST | OTHER, OTHER, FIRST | OTHER, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene scene;
        struct halt_report reports[DEVICE_COUNT] = {0};
        struct record *records[DEVICE_COUNT] = {0};
        begin(&scene);
        for (unsigned device = 0; device < DEVICE_COUNT; device++) {
            if (cases[i].running & DEVICE_BIT(device)) {
                records[device] = launch(&scene, KERNEL_SHORT, device);
                struct mark mark = records[device]->task->mark;
                reports[device].started[mark.stream] = mark.sequence;
                reports[device].culprit =
                    cases[i].naming & DEVICE_BIT(device) ? mark : (struct mark){0};
            }
            scene.rig.devices[device]->has_faulted = cases[i].failed & DEVICE_BIT(device);
        }
        struct verdict verdict;
        sched_judge(&scene.rig.sched,
                    (const struct halt_report *[]){&reports[0], &reports[1], &reports[2]},
                    &verdict);
        device_set blamed = 0;
        for (unsigned device = 0; device < DEVICE_COUNT; device++) {
            scene.rig.devices[device]->has_faulted = false;
            if (records[device] && records[device]->task->failure) {
                records[device]->verdict = records[device]->task->failure->code;
                assert_int_equal(records[device]->verdict, ERROR_FAULT);
                blamed |= DEVICE_BIT(device);
            }
        }
        assert_int_equal(blamed, cases[i].blamed);
        assert_int_equal(verdict.candidate_count, cases[i].candidate_count);
        assert_true((blamed ? blamed : cases[i].running) & DEVICE_BIT(verdict.device));
        free(verdict.candidates);
        scene_fini(&scene);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_load_waits_for_a_sibling_and_then_blocks_it),
        cmocka_unit_test(behind_a_long_kernel_short_work_flows_on_every_part),
        cmocka_unit_test(an_unload_waits_until_every_part_is_idle),
        cmocka_unit_test(a_first_run_has_the_whole_family_to_itself),
        cmocka_unit_test(faults_are_judged_among_all_the_devices_that_they_hit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
