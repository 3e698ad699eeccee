#include "daemon/sched/supply.h"

#include "base/allocate.h"
#include "daemon/sched/sched.h"

#include <stdlib.h>

#define MOVE_PIECE_SIZE (8 * MIB)

// Zeroes a new block, or for a variable notes its initial value there.
struct clearing {
    struct job job;
    struct array *array;
};

// It counts among its task's jobs, and so no writer of the range can start while it lasts.
struct move {
    struct job down;
    struct job up;
    struct job backup; // of a variable
    struct task *task;
    struct array *array;
    struct gap gap;
    char bytes[];
};

static struct stream *service_stream(struct engine *engine)
{
    return &engine->streams[SERVICE_STREAM];
}

static void end_clearing(struct job *job)
{
    struct clearing *clearing = CONTAINER_OF(job, struct clearing, job);
    array_release(clearing->array);
    free(clearing);
}

// `offset` chooses the half of a variable's block.
static void start_clearing(struct engine *engine, struct array *array, uint64_t offset)
{
    struct copy *copy = &array->copies[engine->index];
    struct clearing *clearing = allocate(sizeof(*clearing));
    struct command *command = &clearing->job.command;
    clearing->array = array_retain(array);
    clearing->job.end = end_clearing;
    if (array->owner) {
        command->kind = COMMAND_COPY;
        command->transfer.from = copy->address;
        command->transfer.to = copy->block.address + offset;
        command->transfer.size = array->size;
    } else {
        command->kind = COMMAND_FILL;
        command->fill.to = copy->block.address;
        // A borrower sees the whole allocation.
        command->fill.size = array->is_exportable ? copy->block.size : array->size;
        command->fill.pattern_size = 1;
    }
    command->estimate_ns = engine_copy_ns(array->size);
    engine_add_job(engine, service_stream(engine), &clearing->job, NULL);
    copy->prepared = command->mark;
}

// Whether the task replaces every byte of an array without looking at any.
static bool overwrites(const struct task *task, const struct array *array)
{
    bool covers = false;
    for (size_t i = 0; i < task->node.use_count; i++) {
        const struct use *use = &task->node.uses[i];
        if (use->resource == &array->resource) {
            if (use->access != ACCESS_OUT) {
                return false;
            }
            covers |= use->end - use->begin == array->size;
        }
    }
    return covers;
}

static bool lacks_memory(const struct task *task, const struct use *use)
{
    return !use->is_token && !use_array(use)->copies[task->engine->index].block.address;
}

// When memory is short, a client's tasks take it in order. A program that fits when run serially
// would otherwise lose an older task's room to a younger one.
static bool may_allocate(const struct task *task)
{
    bool is_short = false;
    for (size_t i = 0; i < task->node.use_count && !is_short; i++) {
        const struct use *use = &task->node.uses[i];
        is_short =
            lacks_memory(task, use) && !account_fits(use_array(use)->account, task->engine->index);
    }
    const struct task *older = entity_oldest(task->entity);
    while (is_short && older != task && older->state >= TASK_ISSUED) {
        older = CONTAINER_OF(older->in_entity.next, struct task, in_entity);
    }
    return !is_short || older == task;
}

// Allocates for the uses from `index` on: for all of them or for none.
static bool allocate_from(struct task *task, size_t index, struct error *error)
{
    unsigned device = task->engine->index;
    for (; index < task->node.use_count; index++) {
        const struct use *use = &task->node.uses[index];
        if (!lacks_memory(task, use)) {
            continue;
        }
        struct array *array = use_array(use);
        if (!array_allocate(array, device, error)) {
            return false;
        }
        if (!allocate_from(task, index + 1, error)) {
            array_deallocate(array, device);
            return false;
        }
        if (array->owner) {
            start_clearing(task->engine, array, 0);
            start_clearing(task->engine, array, array->size);
        } else if (!array->copies[device].block.is_zeroed &&
                   (array->is_exportable || !overwrites(task, array))) {
            start_clearing(task->engine, array, 0);
        }
        break;
    }
    return true;
}

// Freed arrays go when their tasks end. Only older tasks are worth waiting for, since a younger one
// may depend on this; and of other clients' only those in flight, which are sure to end.
static bool memory_may_come(const struct task *task)
{
    const struct engine *engine = task->engine;
    if (engine->sched->memory.doomed_arrays == 0) {
        return false;
    }
    for (unsigned i = 0; i < engine->stream_count; i++) {
        const struct job *head = list_first(&engine->streams[i].jobs, struct job, link);
        if (head && head->task->node.number < task->node.number) {
            return true;
        }
    }
    return entity_oldest(task->entity) != task;
}

static void end_move(struct move *move, const struct error *failure)
{
    struct task *task = move->task;
    if (failure) {
        task_fail(task, failure);
    } else {
        array_note_access(move->array, move->gap.begin, move->gap.end, ACCESS_IN,
                          task->engine->index);
    }
    move->array->is_moving = false;
    free(move);
    task->job_count--;
    task_advance(task);
}

static void add_leg(struct move *move, struct job *job, struct engine *engine)
{
    struct command *command = &job->command;
    device_address address = move->array->copies[engine->index].address + move->gap.begin;
    command->kind = job == &move->up ? COMMAND_UPLOAD : COMMAND_DOWNLOAD;
    command->transfer.from = address;
    command->transfer.to = address;
    command->transfer.host = move->bytes;
    command->transfer.size = move->gap.end - move->gap.begin;
    command->estimate_ns = engine_transfer_ns(command->transfer.size);
    command->is_awaited = true;
    engine_add_job(engine, service_stream(engine), job, NULL);
}

void supply_describe_backup(struct command *command, const struct copy *copy, uint64_t begin,
                            uint64_t end)
{
    command->kind = COMMAND_COPY;
    command->transfer.from = copy->address + begin;
    command->transfer.to = copy->block.address + begin;
    command->transfer.size = end - begin;
    command->estimate_ns = engine_copy_ns(end - begin);
}

static void end_backup(struct job *job)
{
    end_move(CONTAINER_OF(job, struct move, backup), job->command.failure);
}

static void end_upload(struct job *job)
{
    struct move *move = CONTAINER_OF(job, struct move, up);
    if (job->command.failure || !move->array->owner) {
        end_move(move, job->command.failure);
        return;
    }
    supply_describe_backup(&move->backup.command, &move->array->copies[job->engine->index],
                           move->gap.begin, move->gap.end);
    engine_add_job(job->engine, service_stream(job->engine), &move->backup, NULL);
}

static void end_download(struct job *job)
{
    struct move *move = CONTAINER_OF(job, struct move, down);
    if (job->command.failure) {
        end_move(move, job->command.failure);
    } else {
        add_leg(move, &move->up, move->task->engine);
    }
}

static bool start_move(struct task *task, struct array *array, struct gap gap)
{
    gap.end = min_u64(gap.end, gap.begin + MOVE_PIECE_SIZE);
    struct move *move = malloc(sizeof(*move) + gap.end - gap.begin);
    if (!move) {
        return false;
    }
    *move = (struct move){
        .down.end = end_download,
        .up.end = end_upload,
        .backup.end = end_backup,
        .task = task,
        .array = array,
        .gap = gap,
    };
    array->is_moving = true;
    task->job_count++;
    add_leg(move, &move->down, &task->entity->sched->engines[gap.source]);
    return true;
}

enum task_state supply_task(struct task *task)
{
    struct error error;
    if (!may_allocate(task)) {
        return TASK_PARKED;
    }
    if (!allocate_from(task, 0, &error)) {
        // After another's fault, the task waits for the restart.
        if (error.code == ERROR_FAULT ||
            (error.code == ERROR_OUT_OF_MEMORY && memory_may_come(task))) {
            return TASK_PARKED;
        }
        task_fail(task, &error);
        return TASK_VOID;
    }
    enum task_state state = TASK_READY;
    for (size_t i = 0; i < task->node.use_count; i++) {
        const struct use *use = &task->node.uses[i];
        struct gap gap;
        if (!use->is_token && use->access & ACCESS_IN &&
            array_find_gap(use_array(use), use->begin, use->end, task->engine->index, &gap)) {
            if (!use_array(use)->is_moving && !start_move(task, use_array(use), gap)) {
                error_set(&error, ERROR_OUT_OF_MEMORY,
                          "%.120s: no host memory to bring its data from device %u", task->name,
                          gap.source);
                task_fail(task, &error);
                return TASK_VOID;
            }
            state = TASK_PARKED;
        }
    }
    return state;
}
