#include "tests/race/run.h"

#include "base/allocate.h"
#include "daemon/sched/code.h"
#include "daemon/settings/settings.h"
#include "tests/race/device.h"
#include "tests/sim/check.h"

struct run {
    struct settings settings;
    struct sched sched;
    struct timed_device *devices[HOST_DEVICE_COUNT];
    struct timed_device *host;
    uint64_t now_ns;
    uint64_t deadline_ns; // the scheduler's
    struct entity entity;
    struct account *account;
    struct array **arrays;
    struct code *code;
};

struct request {
    struct task task;
    struct use uses[STEP_MAX_PARTS];
    struct binding bindings[STEP_MAX_PARTS];
    void *argument;
};

static void on_started(struct task *task)
{
    (void)task;
}

static void on_finished(struct task *task)
{
    CHECK(!task->failure, "a task failed: %s", task->failure->message);
    task_fini(task);
    free(CONTAINER_OF(task, struct request, task));
}

static const struct entity_ops entity_ops = {.started = on_started, .finished = on_finished};

// Lets the devices work until the loop has a reason to wake, or until `latest_ns`.
static void sleep_until(struct run *run, uint64_t latest_ns)
{
    uint64_t wake_ns = min_u64(latest_ns, run->deadline_ns);
    while (true) {
        struct timed_device *first = run->devices[0];
        for (unsigned i = 0; i < run->sched.engine_count; i++) {
            wake_ns = min_u64(wake_ns, timed_device_notice_ns(run->devices[i]));
            first = run->devices[i]->next_ns < first->next_ns ? run->devices[i] : first;
        }
        CHECK(min_u64(wake_ns, first->next_ns) < UINT64_MAX, "the scheduler has stalled");
        wake_ns = max_u64(wake_ns, run->now_ns);
        if (first->next_ns > wake_ns) {
            run->now_ns = wake_ns;
            return;
        }
        timed_device_advance(first, first->next_ns);
    }
}

static void turn_loop(struct run *run, uint64_t latest_ns)
{
    sleep_until(run, latest_ns);
    run->deadline_ns = sched_run(&run->sched, run->now_ns);
}

static void run_until_idle(struct run *run)
{
    turn_loop(run, run->now_ns);
    while (!sched_is_idle(&run->sched)) {
        turn_loop(run, UINT64_MAX);
    }
}

static void submit(struct run *run, struct step *step)
{
    struct request *request = allocate(sizeof(*request));
    struct task *task = &request->task;
    task->kind = step->kind;
    task->name = "step";
    task->devices = DEVICE_BIT(run->sched.engine_count) - 1;
    task->is_awaited = step->is_awaited;
    task->node.uses = request->uses;
    task->bindings = request->bindings;
    for (size_t i = 0; i < STEP_MAX_PARTS && step->parts[i].end; i++) {
        const struct part *part = &step->parts[i];
        request->uses[task->node.use_count++] = (struct use){
            &run->arrays[part->array]->resource, part->begin, part->end, part->access, false};
        request->bindings[i].label = "an array";
    }
    struct command *command = &task->job.command;
    if (step->kind == TASK_LAUNCH) {
        request->argument = &step->effort;
        task->code = run->code;
        task->kernel = step->kernel;
        command->launch = (struct launch){.grid = {effort_blocks(&step->effort), 1, 1},
                                          .block = {BLOCK_THREADS, 1, 1},
                                          .arguments = &request->argument};
    } else {
        command->transfer.host = step;
        command->transfer.is_pinned = true;
    }
    sched_submit(&run->entity, task, EXECUTION_ASYNC, run->now_ns);
}

// Requests come one at a time, so the scheduler never sees what a task's successors will be.
static void play(struct run *run, const struct script *script)
{
    for (size_t i = 0; i < script_step_count(script); i++) {
        struct step *step = script_step(script, i);
        submit(run, step);
        run->now_ns += REQUEST_NS;
        turn_loop(run, run->now_ns);
        if (step->is_awaited) {
            run_until_idle(run);
            run->now_ns += ROUND_TRIP_NS;
        }
    }
}

static void open_devices(struct run *run, unsigned count)
{
    struct device *devices[HOST_DEVICE_COUNT];
    for (unsigned i = 0; i < count; i++) {
        run->devices[i] = timed_device_create(i, &run->now_ns);
        devices[i] = &run->devices[i]->device;
    }
    run->host = timed_device_create_host(&run->now_ns);
    sched_init(&run->sched, devices, count, &run->settings.policies, 0);
    sched_add_host(&run->sched, &run->host->device, run->host->device.info.memory_bytes);
    for (unsigned from = 0; from <= count; from++) {
        for (unsigned to = 0; to <= count; to++) {
            run->sched.links.rates[from][to] = host_link_rate(from, to, count);
        }
    }
}

static void open_client(struct run *run, const struct script *script)
{
    entity_init(&run->entity, &run->sched, &entity_ops, PRIORITY_NORMAL);
    run->account = account_create(&run->sched.memory);
    run->arrays = allocate_array(script_array_count(script), sizeof(struct array *));
    for (size_t i = 0; i < script_array_count(script); i++) {
        run->arrays[i] = array_create(run->account, script_array_size(script, i));
    }
    struct image *image = image_create();
    image->kernel_count = SCRIPT_MAX_KERNELS;
    image->kernels = allocate_array(SCRIPT_MAX_KERNELS, sizeof(*image->kernels));
    struct image *images[MAX_DEVICES] = {0};
    for (unsigned i = 0; i < run->sched.engine_count; i++) {
        images[i] = image;
    }
    run->code = code_acquire(&run->sched, images);
    image_release(image);
    run_until_idle(run);
}

static void close_all(struct run *run, const struct script *script)
{
    for (size_t i = 0; i < script_array_count(script); i++) {
        array_close(run->arrays[i]);
    }
    free((void *)run->arrays);
    code_release(run->code);
    codes_drop_unused(&run->sched);
    run_until_idle(run);
    entity_fini(&run->entity);
    account_release(run->account);
    unsigned device_count = run->sched.engine_count;
    sched_fini(&run->sched);
    for (unsigned i = 0; i < device_count; i++) {
        run->devices[i]->device.ops->close(&run->devices[i]->device);
    }
    run->host->device.ops->close(&run->host->device);
    settings_fini(&run->settings);
}

uint64_t run_script_ns(const struct script *script, enum placement placement, unsigned device_count)
{
    struct run run = {.now_ns = NS_PER_S, .deadline_ns = UINT64_MAX};
    settings_init(&run.settings);
    run.settings.policies.placement = placement;
    open_devices(&run, device_count);
    open_client(&run, script);
    uint64_t start_ns = run.now_ns;
    play(&run, script);
    uint64_t duration_ns = run.now_ns - start_ns;
    close_all(&run, script);
    return duration_ns;
}
