#include "daemon/sched/code.h"

#include "base/allocate.h"
#include "daemon/sched/chore.h"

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
    free(code->has_run);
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
    code->pending_jobs++;
    chore_add(engine, &queued->job, kind == COMMAND_LOAD);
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
            if (!code->has_run) {
                code->has_run = allocate_array(image->kernel_count, sizeof(bool));
            }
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

const struct image *code_image(const struct code *code)
{
    const struct program *program = code->programs;
    while (!program->image) {
        program++;
    }
    return program->image;
}

static void release_owner(void *code)
{
    code_release(code);
}

struct array *code_make_variable(struct code *code, size_t index, struct account *account)
{
    device_address addresses[MAX_DEVICES] = {0};
    for (unsigned i = 0; i < code->sched->engine_count; i++) {
        if (code->programs[i].image) {
            addresses[i] = code->programs[i].variables[index];
        }
    }
    return array_create_at(account, code_image(code)->variables[index].size, addresses,
                           release_owner, code_retain(code));
}

void codes_drop_unused(struct sched *sched)
{
    trim_unused(sched, 0);
}
