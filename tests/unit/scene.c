#include "tests/unit/scene.h"

#include "tests/sim/serial.h"

void scene_init(struct scene *scene, unsigned device_count, const struct device_info *info)
{
    struct device_info usual = rig_device_info();
    *scene = (struct scene){0};
    rig_init(&scene->rig, device_count, info ? info : &usual, 0);
    scene->client = sim_client_create(&scene->rig, PRIORITY_NORMAL);
    scene->module = sim_module_create_plain(scene->client);
    rig_drain(&scene->rig);
    assert_true(scene->module->is_ready);
}

void scene_fini(struct scene *scene)
{
    rig_drain(&scene->rig);
    serial_check(&scene->rig, (struct excuses){.is_memory_tight = true});
    rig_fini(&scene->rig);
}

struct sim_array *scene_array(struct scene *scene, char name)
{
    struct sim_array **array = &scene->arrays[name - 'a'];
    if (!*array) {
        *array = sim_array_create(scene->client, SCENE_ARRAY_SIZE);
    }
    return *array;
}

struct record *scene_launch(struct scene *scene, struct sim_client *client, enum sim_kernel kernel,
                            const char *arguments)
{
    struct record *record = record_create_launch(client, kernel);
    for (const char *at = arguments; *at; at++) {
        enum access access = *at == '~' ? ACCESS_IN : *at == '=' ? ACCESS_OUT : ACCESS_INOUT;
        at += access != ACCESS_INOUT;
        struct sim_array *array = scene_array(scene, *at);
        record_use(record, array, 0, array->size, access);
    }
    record_use_module(record, scene->module);
    record_submit(record);
    rig_run(&scene->rig);
    return record;
}

struct record *scene_transfer(struct scene *scene, enum task_kind kind, struct sim_array *array)
{
    struct record *record = record_create(scene->client, kind);
    record_use(record, array, 0, array->size, kind == TASK_READ ? ACCESS_IN : ACCESS_OUT);
    record_submit(record);
    rig_run(&scene->rig);
    return record;
}

void scene_time_kernels(struct scene *scene)
{
    scene_launch(scene, scene->client, KERNEL_SHORT, "");
    scene_launch(scene, scene->client, KERNEL_LONG, "");
    rig_drain(&scene->rig);
}

void scene_wait(struct scene *scene, uint64_t duration_ns)
{
    scene->rig.now_ns += duration_ns;
    rig_run(&scene->rig);
}

void scene_finish(struct scene *scene, const struct record *record)
{
    assert_true(is_issued(record));
    unsigned device = record->task->engine->index;
    unsigned stream = record->task->stream->index;
    struct sim_device *sim = scene->rig.devices[device];
    while (record->task) {
        bool awaits_zeroing = !sim_device_next(sim, &sim->streams[stream]);
        rig_step(&scene->rig, device, awaits_zeroing ? SERVICE_STREAM : stream);
    }
}
