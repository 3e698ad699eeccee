#include "daemon/sched/code.h"

#include "base/allocate.h"

#include <stdlib.h>

#define MAX_UNUSED_CODES 64

struct code_job {
    struct job job;
    struct code *code;
};

static void code_destroy(struct code *code)
{
    for (unsigned i = 0; i < code->sched->engine_count; i++) {
        struct program *program = &code->programs[i];
        if (!program->image) {
            continue;
        }
        for (size_t kernel = 0; kernel < program->image->kernel_count; kernel++) {
            free(program->functions[kernel].parameter_sizes);
        }
        free(program->functions);
        free(program->variables);
        free(code->histories[i]);
        image_release((struct image *)program->image);
    }
    resource_fini(&code->output);
    free(code->failure);
    free(code);
}

static void end_load(struct code *code, const struct job *job)
{
    if (!job->command.failure) {
        code->loaded_on |= DEVICE_BIT(job->engine->index);
    } else if (!code->failure) {
        code->failure = allocate_copy(job->command.failure, sizeof(struct error));
        list_remove(&code->link);
    }
    struct code_waiter *waiter = NULL;
    while (!code->pending_jobs && (waiter = list_pop(&code->waiters, struct code_waiter, link))) {
        waiter->loaded(waiter);
    }
    code_release(code);
}

static void end_job(struct job *job)
{
    struct code *code = CONTAINER_OF(job, struct code_job, job)->code;
    job->engine->loads_in_flight--;
    code->pending_jobs--;
    if (job->command.kind == COMMAND_LOAD) {
        end_load(code, job);
    } else if (code->pending_jobs == 0) {
        code_destroy(code);
    }
    free(job);
}

static void queue_job(struct code *code, unsigned device, enum command_kind kind)
{
    struct engine *engine = &code->sched->engines[device];
    struct code_job *queued = allocate(sizeof(*queued));
    queued->code = code;
    queued->job.end = end_job;
    queued->job.command.kind = kind;
    queued->job.command.program = &code->programs[device];
    queued->job.command.is_awaited = true;
    code->pending_jobs++;
    if (list_is_empty(&engine->loads)) {
        engine->last_job_before_loads = engine->jobs_added;
    }
    list_append(kind == COMMAND_LOAD ? &engine->loads : &engine->unloads, &queued->job.link);
}

static void code_retire(struct code *code)
{
    list_remove(&code->link);
    for (unsigned i = 0; i < code->sched->engine_count; i++) {
        if (code->loaded_on & DEVICE_BIT(i)) {
            queue_job(code, i, COMMAND_UNLOAD);
        }
    }
    if (code->pending_jobs == 0) {
        code_destroy(code);
    }
}

static void trim_unused(struct sched *sched, size_t most)
{
    list_each_safe(code, &sched->shared_codes, struct code, link) {
        if (sched->unused_codes <= most) {
            break;
        }
        if (code->references == 0) {
            sched->unused_codes--;
            code_retire(code);
        }
    }
}

static bool code_is_of(const struct code *code, struct image *const *images)
{
    for (unsigned i = 0; i < code->sched->engine_count; i++) {
        if (code->programs[i].image != images[i]) {
            return false;
        }
    }
    return true;
}

struct code *code_acquire(struct sched *sched, struct image *const *images)
{
    list_each(shared, &sched->shared_codes, struct code, link) {
        if (code_is_of(shared, images)) {
            sched->unused_codes -= shared->references == 0;
            return code_retain(shared);
        }
    }
    struct code *code = allocate(sizeof(*code));
    code->sched = sched;
    list_init(&code->link);
    list_init(&code->waiters);
    resource_init(&code->output, 1);
    bool has_state = false;
    for (unsigned i = 0; i < sched->engine_count; i++) {
        struct image *image = images[i];
        if (image) {
            code->programs[i] = (struct program){
                .image = image_retain(image),
                .functions = allocate_array(image->kernel_count, sizeof(struct function)),
                .variables = allocate_array(image->variable_count, sizeof(device_address)),
            };
            code->histories[i] =
                allocate_array(image->kernel_count * HISTORY_SIZE_CLASSES, sizeof(struct history));
            code->has_output_buffer |= image->has_output_buffer;
            has_state |= image->variable_count || image->has_output_buffer;
            queue_job(code_retain(code), i, COMMAND_LOAD);
        }
    }
    if (!has_state) {
        list_append(&sched->shared_codes, &code->link);
    }
    return code_retain(code);
}

struct code *code_retain(struct code *code)
{
    code->references++;
    return code;
}

void code_release(struct code *code)
{
    struct sched *sched = code->sched;
    if (--code->references) {
        return;
    }
    if (list_is_empty(&code->link)) {
        code_retire(code);
        return;
    }
    list_remove(&code->link);
    list_append(&sched->shared_codes, &code->link);
    sched->unused_codes++;
    trim_unused(sched, MAX_UNUSED_CODES);
}

bool code_wait(struct code *code, struct code_waiter *waiter)
{
    if (code->pending_jobs) {
        list_append(&code->waiters, &waiter->link);
    }
    return code->pending_jobs;
}

void codes_drop_unused(struct sched *sched)
{
    trim_unused(sched, 0);
}

struct history *code_history(const struct task *task)
{
    size_t size_class = history_size_class(&task->job.command.launch);
    struct history *histories = task->code->histories[task->engine->index];
    return &histories[task->kernel * HISTORY_SIZE_CLASSES + size_class];
}

static void start_jobs(struct engine *engine, struct list *jobs)
{
    for (struct job *job; (job = list_pop(jobs, struct job, link));) {
        engine->loads_in_flight++;
        engine_add_job(engine, &engine->streams[SERVICE_STREAM], job, NULL);
    }
}

// From when a job that was issued before the loads came counts as a long runner. Later jobs never
// do, so that they cannot put the loads off for ever.
static uint64_t long_runner_since_ns(const struct engine *engine)
{
    uint64_t since_ns = UINT64_MAX;
    for (unsigned i = 0; i < engine->stream_count; i++) {
        const struct stream *stream = &engine->streams[i];
        const struct job *head = list_first(&stream->jobs, struct job, link);
        if (head && head->number <= engine->last_job_before_loads) {
            bool is_known_long = head->command.estimate_ns > 2 * LONG_WORK_NS;
            since_ns = min_u64(since_ns, is_known_long ? 0 : stream->head_since_ns + LONG_WORK_NS);
        }
    }
    return since_ns;
}

uint64_t codes_step(struct engine *engine)
{
    if (list_is_empty(&engine->loads)) {
        return UINT64_MAX;
    }
    if (engine->job_count == 0 || !engine->device->info.loads_need_idle) {
        start_jobs(engine, &engine->unloads);
        start_jobs(engine, &engine->loads);
        return UINT64_MAX;
    }
    uint64_t since_ns = long_runner_since_ns(engine);
    bool has_long_runner = since_ns <= engine->sched->now_ns;
    engine->sched->should_retry |= has_long_runner && !engine->admits_short_work;
    engine->admits_short_work = has_long_runner;
    return has_long_runner ? UINT64_MAX : since_ns;
}

void codes_unload_if_idle(struct engine *engine)
{
    if (engine->job_count == 0 || !engine->device->info.loads_need_idle) {
        start_jobs(engine, &engine->unloads);
    }
}

bool codes_admit(const struct engine *engine, uint64_t estimate_ns)
{
    if (!engine->device->info.loads_need_idle) {
        return true;
    }
    bool is_short = estimate_ns < LONG_WORK_NS;
    return !engine->loads_in_flight &&
           (list_is_empty(&engine->loads) || (engine->admits_short_work && is_short));
}
