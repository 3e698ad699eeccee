// Shares of a full device. It runs one kernel at a time, as a GPU does those that fill it: the
// highest priority first, and then the one that has waited longest.
#include "tests/unit/scene.h"

#define MULTIPROCESSORS 16
#define QUEUE_LENGTH 48

struct flood {
    unsigned tenant;
    enum priority priority;
    uint64_t duration_us;
    unsigned chains; // 0 for tasks that are all independent

    unsigned submitted;
    struct sim_client *client;
    struct sim_module *module;
    struct sim_array *arrays[4];
    uint64_t run_ns;
};

struct race {
    struct scene scene;
    struct flood *floods;
    size_t flood_count;
    uint64_t front_ns[DEVICE_MAX_STREAMS]; // since when each stream has had a kernel ready
};

static void open_scene(struct scene *scene)
{
    struct device_info info = rig_device_info();
    info.multiprocessors = MULTIPROCESSORS;
    scene_init(scene, 1, &info);
}

static void race_init(struct race *race, struct flood *floods, size_t count)
{
    *race = (struct race){.floods = floods, .flood_count = count};
    open_scene(&race->scene);
    for (struct flood *flood = floods; flood < floods + count; flood++) {
        flood->client = sim_client_create(&race->scene.rig, flood->priority);
        flood->client->entity.tenant = &race->scene.rig.tenants[flood->tenant];
        flood->module = sim_module_create_plain(flood->client);
        for (unsigned i = 0; i < flood->chains; i++) {
            flood->arrays[i] = sim_array_create(flood->client, 16);
        }
    }
    rig_drain(&race->scene.rig);
}

static struct record *submit(struct flood *flood, unsigned blocks)
{
    struct record *record = record_create_launch(flood->client, KERNEL_SHORT);
    record->call.duration_ns = flood->duration_us * NS_PER_US;
    record->task->job.command.launch.grid[0] = blocks;
    if (flood->chains) {
        record_use(record, flood->arrays[flood->submitted++ % flood->chains], 0, 16, ACCESS_INOUT);
    }
    record_use_module(record, flood->module);
    record_submit(record);
    return record;
}

static struct command *choose_command(struct race *race)
{
    struct sim_device *device = race->scene.rig.devices[0];
    struct command *best = NULL;
    for (unsigned i = 0; i < DEVICE_MAX_STREAMS; i++) {
        struct command *command = sim_device_next(device, &device->streams[i]);
        if (!command) {
            continue;
        }
        race->front_ns[i] = race->front_ns[i] ? race->front_ns[i] : race->scene.rig.now_ns;
        if (!best || command->priority > best->priority ||
            (command->priority == best->priority &&
             race->front_ns[i] < race->front_ns[best->mark.stream])) {
            best = command;
        }
    }
    return best;
}

static void run_one(struct race *race)
{
    struct rig *rig = &race->scene.rig;
    struct command *command = choose_command(race);
    assert_non_null(command); // the device is never left idle
    unsigned index = command->mark.stream;
    struct task *task = CONTAINER_OF(command, struct job, command)->task;
    uint64_t duration_ns = task ? record_of(task)->call.duration_ns : 0;
    for (size_t i = 0; task && i < race->flood_count; i++) {
        race->floods[i].run_ns +=
            race->floods[i].client == record_of(task)->client ? duration_ns : 0;
    }
    sim_device_run(rig->devices[0], &rig->devices[0]->streams[index], false, rig->now_ns);
    // As on a GPU, its time includes the wait for others' blocks.
    command->start_ns = command->end_ns ? race->front_ns[index] : 0;
    sim_device_report(rig->devices[0], &rig->devices[0]->streams[index]);
    rig->now_ns += duration_ns + 1;
    race->front_ns[index] = 0;
}

// Keeps the first so many floods going, and counts afresh what each gets.
static void race_run(struct race *race, size_t count, uint64_t duration_ms)
{
    struct rig *rig = &race->scene.rig;
    for (size_t i = 0; i < race->flood_count; i++) {
        race->floods[i].run_ns = 0;
    }
    for (uint64_t end_ns = rig->now_ns + duration_ms * NS_PER_MS; rig->now_ns < end_ns;) {
        for (struct flood *flood = race->floods; flood < race->floods + count; flood++) {
            while (flood->client->entity.task_count < QUEUE_LENGTH) {
                submit(flood, MULTIPROCESSORS);
            }
        }
        rig_run(rig);
        run_one(race);
    }
}

static void race_fini(struct race *race)
{
    rig_fini(&race->scene.rig);
}

static void assert_ratio(uint64_t left_ns, uint64_t right_ns, double expected)
{
    double ratio = (double)left_ns / (double)right_ns;
    if (ratio < expected * 0.9 || ratio > expected * 1.1) {
        fail_msg("the shares are %.3f to 1, not %.3f", ratio, expected);
    }
}

static void shares_match_weights_whatever_the_work_is_like(void **state)
{
    (void)state;
    static const struct {
        uint64_t duration_us[2];
        unsigned chains[2];
    } cases[] = {
        {{1000, 1000}, {1, 1}}, {{10000, 500}, {1, 1}}, {{500, 10000}, {1, 1}},
        {{1000, 1000}, {0, 1}}, {{1000, 1000}, {1, 0}}, {{5000, 300}, {4, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases) * 2; i++) {
        struct flood floods[2];
        for (unsigned side = 0; side < 2; side++) {
            floods[side] = (struct flood){.tenant = side,
                                          .priority = PRIORITY_NORMAL,
                                          .duration_us = cases[i / 2].duration_us[side],
                                          .chains = cases[i / 2].chains[side]};
        }
        struct race race;
        race_init(&race, floods, 2);
        race.scene.rig.tenants[0].weight = i % 2 ? 3 : 1;
        race_run(&race, 2, 1500);
        assert_ratio(floods[0].run_ns, floods[1].run_ns, i % 2 ? 3 : 1);
        race_fini(&race);
    }
}

#define FLOOD(who, level)                                                      \
    {                                                                          \
        .tenant = (who), .priority = (level), .duration_us = 1000, .chains = 2 \
    }

static void more_clients_gain_a_tenant_nothing(void **state)
{
    (void)state;
    struct flood floods[] = {FLOOD(0, PRIORITY_NORMAL), FLOOD(1, PRIORITY_NORMAL),
                             FLOOD(1, PRIORITY_NORMAL), FLOOD(1, PRIORITY_NORMAL)};
    struct race race;
    race_init(&race, floods, COUNT_OF(floods));
    race_run(&race, COUNT_OF(floods), 2000);
    for (size_t i = 1; i < COUNT_OF(floods); i++) {
        assert_ratio(floods[0].run_ns, floods[i].run_ns, 3);
    }
    race_fini(&race);
}

static void idling_earns_no_credit_and_a_new_weight_counts_at_once(void **state)
{
    (void)state;
    struct flood floods[] = {FLOOD(0, PRIORITY_NORMAL), FLOOD(1, PRIORITY_NORMAL)};
    struct race race;
    race_init(&race, floods, 2);
    race_run(&race, 1, 1000);
    race_run(&race, 2, 400);
    assert_ratio(floods[0].run_ns, floods[1].run_ns, 1);
    race.scene.rig.tenants[0].weight = 2;
    race_run(&race, 2, 600);
    assert_ratio(floods[0].run_ns, floods[1].run_ns, 2);
    race_fini(&race);
}

static void a_lower_priority_still_gets_an_eighth(void **state)
{
    (void)state;
    struct flood floods[] = {FLOOD(0, PRIORITY_HIGH), FLOOD(1, PRIORITY_NORMAL)};
    struct race race;
    race_init(&race, floods, 2);
    race_run(&race, 2, 3000);
    assert_ratio(floods[0].run_ns, floods[1].run_ns, 8);
    race_fini(&race);
}

static void fifo_ignores_weights(void **state)
{
    (void)state;
    struct flood floods[] = {FLOOD(0, PRIORITY_NORMAL), FLOOD(1, PRIORITY_NORMAL)};
    struct race race;
    race_init(&race, floods, 2);
    race.scene.rig.policies.fairness = FAIRNESS_FIFO;
    race.scene.rig.tenants[0].weight = 5;
    race_run(&race, 2, 500);
    assert_ratio(floods[0].run_ns, floods[1].run_ns, 1);
    race_fini(&race);
}

static void a_narrow_or_urgent_task_does_not_wait_for_a_turn(void **state)
{
    (void)state;
    struct flood floods[] = {FLOOD(0, PRIORITY_NORMAL), FLOOD(1, PRIORITY_NORMAL),
                             FLOOD(2, PRIORITY_HIGH), FLOOD(2, PRIORITY_NORMAL)};
    struct race race;
    race_init(&race, floods, COUNT_OF(floods));
    race_run(&race, 2, 50);
    struct record *urgent = submit(&floods[2], MULTIPROCESSORS);
    struct record *narrow = submit(&floods[3], 1);
    rig_run(&race.scene.rig);
    assert_true(is_issued(urgent));
    assert_true(is_issued(narrow));
    race_fini(&race);
}

static void a_kernel_that_runs_on_is_not_waited_for_long(void **state)
{
    (void)state;
    struct flood floods[] = {FLOOD(0, PRIORITY_NORMAL), FLOOD(1, PRIORITY_NORMAL)};
    struct race race;
    race_init(&race, floods, 2);
    submit(&floods[0], MULTIPROCESSORS);
    rig_run(&race.scene.rig);
    struct record *second = submit(&floods[1], MULTIPROCESSORS);
    rig_run(&race.scene.rig);
    assert_false(is_issued(second));
    assert_true(race.scene.rig.deadline_ns <= race.scene.rig.now_ns + 250 * NS_PER_MS);
    scene_wait(&race.scene, 250 * NS_PER_MS);
    assert_true(is_issued(second));
    race_fini(&race);
}

static void a_task_lends_its_priority_to_all_that_it_waits_for(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    scene.rig.policies.max_streams = 1;
    struct sim_client *low = sim_client_create(&scene.rig, PRIORITY_LOW);
    struct sim_client *high = sim_client_create(&scene.rig, PRIORITY_HIGH);
    struct record *bystander = NULL;
    for (int i = 0; i < 100; i++) {
        bystander = scene_launch(&scene, low, KERNEL_LONG, "");
    }
    struct record *grandparent = scene_launch(&scene, low, KERNEL_LONG, "a");
    struct record *parent = scene_launch(&scene, low, KERNEL_LONG, "~ab");
    assert_false(is_issued(grandparent));
    scene_launch(&scene, high, KERNEL_SHORT, "~b");
    assert_true(is_issued(grandparent) && is_issued(parent));
    assert_int_equal(grandparent->task->stream->priority, PRIORITY_HIGH);
    assert_int_equal(parent->task->stream->priority, PRIORITY_HIGH);
    assert_int_equal(bystander->task->priority, PRIORITY_LOW);
    scene_fini(&scene);
}

// With streams the only thing that is short, nobody is held, and the line alone decides.
static void scarce_streams_go_by_weight(void **state)
{
    (void)state;
    struct flood floods[] = {{.tenant = 0, .duration_us = 1000},
                             {.tenant = 1, .duration_us = 1000, .chains = 4}};
    struct race race;
    race_init(&race, floods, 2);
    race.scene.rig.policies.max_streams = 1;
    race.scene.rig.tenants[1].weight = 3;
    for (int i = 0; i < 600; i++) {
        submit(&floods[0], 1);
        submit(&floods[1], 1);
    }
    race_run(&race, 0, 600);
    assert_ratio(floods[1].run_ns, floods[0].run_ns, 3);
    race_fini(&race);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_match_weights_whatever_the_work_is_like),
        cmocka_unit_test(more_clients_gain_a_tenant_nothing),
        cmocka_unit_test(idling_earns_no_credit_and_a_new_weight_counts_at_once),
        cmocka_unit_test(a_lower_priority_still_gets_an_eighth),
        cmocka_unit_test(fifo_ignores_weights),
        cmocka_unit_test(a_narrow_or_urgent_task_does_not_wait_for_a_turn),
        cmocka_unit_test(a_kernel_that_runs_on_is_not_waited_for_long),
        cmocka_unit_test(a_task_lends_its_priority_to_all_that_it_waits_for),
        cmocka_unit_test(scarce_streams_go_by_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
