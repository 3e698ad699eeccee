// Loading and unloading code: what is held meanwhile, what flows, and what is shared.
#include "tests/unit/scene.h"

static size_t queued(const struct scene *scene, enum command_kind kind)
{
    return scene->rig.devices[0]->queued_counts[kind];
}

static struct sim_module *start_load(struct scene *scene)
{
    struct sim_module *module = sim_module_create_plain(scene->client);
    rig_run(&scene->rig);
    return module;
}

static struct record *launch(struct scene *scene, enum sim_kernel kernel)
{
    return scene_launch(scene, scene->client, kernel, "");
}

static void behind_a_long_kernel_only_short_work_flows(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, 1, NULL);
    scene_time_kernels(&scene);
    struct record *running = launch(&scene, KERNEL_LONG);
    struct sim_module *module = start_load(&scene);
    struct record *held = launch(&scene, KERNEL_LONG);
    for (int i = 0; i < 10; i++) {
        scene_finish(&scene, launch(&scene, KERNEL_SHORT));
    }
    assert_false(is_issued(held));
    assert_int_equal(queued(&scene, COMMAND_LOAD), 0);

    scene_finish(&scene, running);
    assert_int_equal(queued(&scene, COMMAND_LOAD), 1);
    assert_false(is_issued(held));
    rig_step(&scene.rig, 0, SERVICE_STREAM);
    assert_true(module->is_ready);
    assert_true(is_issued(held));
    scene_fini(&scene);
}

static void short_work_cannot_starve_a_load(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, 1, NULL);
    scene_time_kernels(&scene);
    struct record *running = launch(&scene, KERNEL_LONG);
    start_load(&scene);
    start_load(&scene);
    struct record *last_to_flow = launch(&scene, KERNEL_SHORT);
    scene_finish(&scene, running);

    // However long that one turns out to take, it opens no gate for others.
    scene.rig.now_ns += NS_PER_S;
    assert_false(is_issued(launch(&scene, KERNEL_SHORT)));
    scene_finish(&scene, last_to_flow);
    assert_int_equal(queued(&scene, COMMAND_LOAD), 2);
    scene_fini(&scene);
}

static void a_kernel_that_overstays_lets_short_work_flow(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, 1, NULL);
    scene_time_kernels(&scene);
    launch(&scene, KERNEL_SHORT);
    start_load(&scene);
    struct record *waiting = launch(&scene, KERNEL_SHORT);
    assert_false(is_issued(waiting));
    assert_int_equal(scene.rig.deadline_ns, scene.rig.now_ns + LONG_WORK_NS);
    scene.rig.now_ns = scene.rig.deadline_ns;
    rig_run(&scene.rig);
    assert_true(is_issued(waiting));
    scene_fini(&scene);
}

static void a_device_that_loads_while_busy_holds_nothing(void **state)
{
    (void)state;
    struct device_info info = rig_device_info();
    info.chores_need_idle = false;
    struct scene scene;
    scene_init(&scene, 1, &info);
    launch(&scene, KERNEL_LONG);
    start_load(&scene);
    assert_int_equal(queued(&scene, COMMAND_LOAD), 1);
    assert_true(is_issued(launch(&scene, KERNEL_LONG)));
    scene_fini(&scene);
}

static void only_code_without_state_is_shared_and_kept(void **state)
{
    (void)state;
    struct image *images[] = {
        sim_image_create(0, false),
        sim_image_create(1, false),
        sim_image_create(0, true),
    };
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        bool is_plain = i == 0;
        struct scene scene;
        scene_init(&scene, 1, NULL);
        struct sim_module *first = sim_module_create(scene.client, images[i], 1);
        struct sim_module *second = sim_module_create(scene.client, images[i], 1);
        assert_int_equal(first->code == second->code, is_plain);
        rig_drain(&scene.rig);
        sim_module_close(first);
        sim_module_close(second);
        rig_drain(&scene.rig);
        assert_int_equal(sim_module_create(scene.client, images[i], 1)->is_ready, is_plain);
        scene_fini(&scene);
        image_release(images[i]);
    }
}

static void unused_code_does_not_pile_up(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, 1, NULL);
    for (int i = 0; i < 500; i++) {
        sim_module_close(start_load(&scene));
        rig_drain(&scene.rig);
    }
    size_t loaded_count = 0;
    const struct list *programs = &scene.rig.devices[0]->programs;
    for (const struct list *link = programs->next; link != programs; link = link->next) {
        loaded_count++;
    }
    assert_in_range(loaded_count, 2, 100);
    scene_fini(&scene);
}

static void a_failed_load_is_tried_anew(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, 2, NULL);
    struct image *image = sim_image_create(0, false);
    struct sim_module *failing = sim_module_create(scene.client, image, 3);
    rig_run(&scene.rig);
    struct sim_device *device = scene.rig.devices[1];
    sim_device_run(device, &device->streams[SERVICE_STREAM], true, scene.rig.now_ns);
    sim_device_report(device, &device->streams[SERVICE_STREAM]);
    rig_drain(&scene.rig);
    assert_non_null(failing->code->failure);

    struct sim_module *retry = sim_module_create(scene.client, image, 3);
    rig_drain(&scene.rig);
    assert_true(retry->is_ready);
    scene_fini(&scene);
    image_release(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(behind_a_long_kernel_only_short_work_flows),
        cmocka_unit_test(short_work_cannot_starve_a_load),
        cmocka_unit_test(a_kernel_that_overstays_lets_short_work_flow),
        cmocka_unit_test(a_device_that_loads_while_busy_holds_nothing),
        cmocka_unit_test(only_code_without_state_is_shared_and_kept),
        cmocka_unit_test(unused_code_does_not_pile_up),
        cmocka_unit_test(a_failed_load_is_tried_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
