// A small, scripted run on the rig: one client, one loaded module, and arrays named by letters.
// Nothing runs on a device until the test says so. Each scene ends by draining, comparing the run
// with its serial meaning, and checking that nothing is left.
#pragma once

#include "tests/sim/record.h"
#include "tests/unit/unit.h"

#define SCENE_ARRAY_SIZE KIB

struct scene {
    struct rig rig;
    struct sim_client *client;
    struct sim_module *module;
    struct sim_array *arrays['z' - 'a' + 1];
};

// With rig_device_info() if `info` is NULL.
void scene_init(struct scene *scene, unsigned device_count, const struct device_info *info);
void scene_fini(struct scene *scene);

// Made on first use.
struct sim_array *scene_array(struct scene *scene, char name);

// Submits a launch and runs the scheduler. "~ab=c" reads a, reads and writes b, and overwrites c.
struct record *scene_launch(struct scene *scene, struct sim_client *client, enum sim_kernel kernel,
                            const char *arguments);
// The same for a task of one use.
struct record *scene_transfer(struct scene *scene, enum task_kind kind, struct sim_array *array);

// Lets the scheduler learn how long the kernels take. Until then it takes them all for long.
void scene_time_kernels(struct scene *scene);

// Lets time pass and runs the scheduler, but not the devices.
void scene_wait(struct scene *scene, uint64_t duration_ns);

// Runs the stream of an issued task until that has finished.
void scene_finish(struct scene *scene, const struct record *record);

static inline bool is_issued(const struct record *record)
{
    return record->task && record->task->state == TASK_ISSUED;
}
