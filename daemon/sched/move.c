#include "daemon/sched/move.h"

#include "base/allocate.h"
#include "base/text.h"
#include "daemon/sched/chore.h"
#include "daemon/sched/evict.h"
#include "daemon/sched/tenure.h"

#include <stdlib.h>

#define PIECE_SIZE (32 * MIB)
// Smaller moves are not timed, and need not wait for room on their stream.
#define SMALL_MOVE_SIZE MIB

struct move {
    struct job job;
    struct job unpacking; // from a variable's block to the module
    struct task *task;    // NULL for a write-back
    struct array *array;
    uint64_t begin;
    uint64_t end;
    unsigned from;
    unsigned to;
    bool has_failed;
};

static void end_move(struct move *move)
{
    struct array *array = move->array;
    validity_note_arrival(&array->validity, move->begin, move->end, move->to, !move->has_failed);
    array->copies[move->from].holds--;
    array->copies[move->to].holds--;
    if (move->task) {
        move->task->job_count--;
        task_advance(move->task);
    } else {
        array->write_backs--;
    }
    array_release(array);
    free(move);
}

static void end_unpacking(struct job *job)
{
    end_move(CONTAINER_OF(job, struct move, unpacking));
}

static enum traffic_kind traffic_of(const struct move *move)
{
    switch (move->job.command.kind) {
    case COMMAND_UPLOAD:
        return TRAFFIC_UPLOADS;
    case COMMAND_DOWNLOAD:
        return move->task ? TRAFFIC_DOWNLOADS : TRAFFIC_WRITE_BACKS;
    default:
        return TRAFFIC_PEER_COPIES;
    }
}

static void end_transfer(struct job *job)
{
    struct move *move = CONTAINER_OF(job, struct move, job);
    const struct command *command = &job->command;
    struct task *served = move->task ? move->task : move->array->copies[move->from].departure->task;
    traffic_add(&engine_pool(job->engine)->traffic[traffic_of(move)], command->transfer.size,
                command_time_ns(command));
    move->has_failed = command->failure;
    if (served && command->failure) {
        task_fail(served, command->failure);
        task_advance(served);
    } else if (served) {
        tenure_note_move(served, command->transfer.size, command_time_ns(command));
    }
    if (!move->unpacking.end) {
        end_move(move);
    }
}

// A variable arrives in its block, which is its backup, and is copied on from there.
static void add_unpacking(struct move *move, struct engine *engine, struct stream *stream)
{
    const struct copy *copy = &move->array->copies[move->to];
    uint64_t size = move->end - move->begin;
    move->unpacking.end = end_unpacking;
    move->unpacking.command = (struct command){
        .kind = COMMAND_COPY,
        .is_awaited = true,
        .estimate_ns = engine_copy_ns(size),
        .transfer = {.from = copy->block.address + move->begin,
                     .to = copy->address + move->begin,
                     .size = size},
    };
    engine_add_job(engine, stream, &move->unpacking, NULL);
}

static void describe(const struct sched *sched, struct move *move)
{
    unsigned host = memory_host(&sched->memory);
    const struct copy *copies = move->array->copies;
    struct command *command = &move->job.command;
    command->transfer.from = copies[move->from].block.address + move->begin;
    command->transfer.to = copies[move->to].block.address + move->begin;
    command->transfer.size = move->end - move->begin;
    command->estimate_ns =
        links_transfer_ns(&sched->links, move->from, move->to, command->transfer.size);
    command->is_awaited = true;
    command->is_timed = command->transfer.size > SMALL_MOVE_SIZE || sched->policies->timers;
    if (move->from != host && move->to != host) {
        command->kind = COMMAND_COPY;
        command->transfer.peer = sched->engines[move->from].device;
        return;
    }
    struct device *device = sched->memory.pools[host].device;
    command->kind = move->to == host ? COMMAND_DOWNLOAD : COMMAND_UPLOAD;
    command->transfer.host = (void *)(uintptr_t)(copies[host].block.address + move->begin);
    command->transfer.is_pinned =
        device->ops->slab_is_pinned &&
        device->ops->slab_is_pinned(device, &copies[host].block.slab->memory);
}

// Starts as much of `wanted` as its stream has room for.
static void start_pieces(struct sched *sched, struct move wanted)
{
    struct array *array = wanted.array;
    bool is_outbound = wanted.to == memory_host(&sched->memory);
    struct engine *engine = &sched->engines[is_outbound ? wanted.from : wanted.to];
    struct stream *stream = &engine->streams[is_outbound ? OUTBOUND_STREAM : INBOUND_STREAM];
    bool may_pass = wanted.end - wanted.begin <= SMALL_MOVE_SIZE ||
                    (wanted.task && wanted.task->priority == PRIORITY_HIGH);
    while (wanted.begin < wanted.end &&
           (may_pass ? stream->job_count < MAX_MOVES_AHEAD : stream_has_room(stream))) {
        struct move *move = allocate_copy(&wanted, sizeof(wanted));
        wanted.begin = move->end = min_u64(wanted.end, wanted.begin + PIECE_SIZE);
        move->job.end = end_transfer;
        describe(sched, move);
        array_retain(array);
        array->copies[move->from].holds++;
        array->copies[move->to].holds++;
        validity_note_sending(&array->validity, move->begin, move->end, move->to);
        if (move->task) {
            move->task->job_count++;
        } else {
            array->write_backs++;
            array->write_back_source = move->from;
        }
        struct wait_list waits;
        waits.count = 0;
        engine_need_wait(engine, stream, array->copies[engine->index].prepared, &waits);
        engine_add_job(engine, stream, &move->job, &waits);
        if (array->owner && !is_outbound) {
            add_unpacking(move, engine, stream);
        }
    }
}

static enum move_progress take_host_block(struct memory *memory, struct array *array,
                                          struct error *error)
{
    unsigned host = memory_host(memory);
    struct pool *pool = &memory->pools[host];
    bool may_come = false;
    bool is_taken = pool->device && array_allocate(array, host, error);
    if (pool->device && !is_taken) {
        may_come = memory_make_host_room(
            memory, round_up(array->footprint, pool->device->info.slab_granularity));
        is_taken = array_allocate(array, host, error);
    }
    if (is_taken) {
        traffic_add(&pool->traffic[TRAFFIC_ALLOCATIONS], array->footprint, 0);
        return MOVE_DONE;
    }
    error_set(error, ERROR_OUT_OF_MEMORY,
              "the host has no room for %s: %s of the %s allowed (host_memory) are taken",
              text_size(array->size).text, text_size(pool->slab_bytes + pool->outside_bytes).text,
              text_size(pool->budget_bytes).text);
    return may_come ? MOVE_UNDER_WAY : MOVE_REFUSED;
}

// False if the host has no room.
static bool send_to_host(struct sched *sched, struct move wanted, struct error *error)
{
    struct array *array = wanted.array;
    wanted.to = memory_host(&sched->memory);
    // A write-back whose data has become stale must not land on top of newer data.
    if ((array->write_backs && array->write_back_source != wanted.from) ||
        !chores_admit(&sched->engines[wanted.from], 0)) {
        return true;
    }
    enum move_progress progress = array->copies[wanted.to].block.slab
                                      ? MOVE_DONE
                                      : take_host_block(&sched->memory, array, error);
    if (progress == MOVE_DONE) {
        start_pieces(sched, wanted);
    }
    return progress != MOVE_REFUSED;
}

enum move_progress move_in(struct task *task, const struct use *use, struct error *error)
{
    struct sched *sched = task->entity->sched;
    struct array *array = use_array(use);
    unsigned to = task->engine->index;
    enum move_progress progress = MOVE_DONE;
    for (struct gap gap = {.end = use->begin};
         validity_find_gap(&array->validity, gap.end, use->end, to, &gap);) {
        struct move wanted = {.task = task, .array = array, .begin = gap.begin, .end = gap.end};
        wanted.from = links_nearest(&sched->links, gap.sources, to);
        wanted.to = to;
        progress = MOVE_UNDER_WAY;
        if (gap.arriving & DEVICE_BIT(to)) {
            continue;
        }
        if (links_are_direct(&sched->links, wanted.from, to)) {
            start_pieces(sched, wanted);
        } else if (!(gap.arriving & DEVICE_BIT(memory_host(&sched->memory))) &&
                   !send_to_host(sched, wanted, error)) {
            return MOVE_REFUSED;
        }
    }
    return progress;
}

enum move_progress move_out(struct engine *engine, struct array *array, struct error *error)
{
    unsigned host = memory_host(&engine->sched->memory);
    enum move_progress progress = MOVE_DONE;
    for (struct gap gap = {0};
         validity_find_gap(&array->validity, gap.end, array->size, host, &gap);) {
        struct move wanted = {
            .array = array, .begin = gap.begin, .end = gap.end, .from = engine->index};
        if (gap.sources != DEVICE_BIT(engine->index)) {
            continue;
        }
        progress = MOVE_UNDER_WAY;
        if (!(gap.arriving & DEVICE_BIT(host)) && !send_to_host(engine->sched, wanted, error)) {
            return MOVE_REFUSED;
        }
    }
    return progress;
}
