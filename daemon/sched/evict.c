#include "daemon/sched/evict.h"

#include "base/allocate.h"
#include "daemon/sched/chore.h"
#include "daemon/sched/move.h"
#include "daemon/sched/supply.h"

#include <stdlib.h>

void evict_begin(struct task *task, struct copy *copy)
{
    struct departure *departure = copy->departure = allocate(sizeof(*departure));
    departure->array = array_retain(copy->array);
    departure->task = task;
    departure->since_ns = task->entity->sched->now_ns;
    list_append(&task->engine->departures, &departure->link);
}

static void end_departure(struct engine *engine, struct departure *departure)
{
    departure->array->copies[engine->index].departure = NULL;
    array_release(departure->array);
    list_remove(&departure->link);
    free(departure);
    engine->sched->should_retry = true;
}

static bool is_writing_back(const struct engine *engine, const struct array *array)
{
    return array->write_backs && array->write_back_source == engine->index;
}

static bool is_wanted(const struct array *array)
{
    return array->handles || array->task_count;
}

static void drop(struct engine *engine, const struct departure *departure)
{
    struct array *array = departure->array;
    if (is_wanted(array)) {
        traffic_add(&engine_pool(engine)->traffic[TRAFFIC_EVICTIONS], array->footprint,
                    engine->sched->now_ns - departure->since_ns);
    }
    array->copies[engine->index].departure = NULL;
    validity_forget(&array->validity, engine->index);
    array_deallocate(array, engine->index);
}

// Says whether it is over, one way or another.
static bool advance(struct engine *engine, const struct departure *departure)
{
    struct array *array = departure->array;
    const struct copy *copy = &array->copies[engine->index];
    unsigned write_backs = is_writing_back(engine, array) ? array->write_backs : 0;
    if (!departure->task || copy_is_fixed(copy)) {
        return write_backs == 0;
    }
    if (copy->holds > write_backs || !chores_admit(engine, 0)) {
        return false;
    }
    struct error error;
    enum move_progress progress = is_wanted(array) ? move_out(engine, array, &error) : MOVE_DONE;
    if (progress == MOVE_REFUSED) {
        uint64_t *refused_bytes = &departure->task->refused_bytes;
        *refused_bytes = min_u64(*refused_bytes ? *refused_bytes : UINT64_MAX, array->footprint);
        return true;
    }
    if (progress == MOVE_UNDER_WAY || copy->holds) {
        return false;
    }
    drop(engine, departure);
    return true;
}

void evictions_advance(struct engine *engine)
{
    list_each_safe(departure, &engine->departures, struct departure, link) {
        // A slab may hold very many arrays. Those that have been written back come first.
        if (engine->streams[OUTBOUND_STREAM].job_count >= MAX_MOVES_AHEAD) {
            return;
        }
        if (advance(engine, departure)) {
            end_departure(engine, departure);
        }
    }
}

void evictions_forget(struct task *task)
{
    list_each(departure, &task->engine->departures, struct departure, link) {
        if (departure->task == task) {
            departure->task = NULL;
            task->entity->sched->should_retry = true;
        }
    }
}

bool task_blocks_memory(const struct task *task)
{
    if (!task->holds_memory) {
        return false;
    }
    // It need not be the victim: its entity may keep the tenure while a later task waits for it.
    bool is_in_the_way =
        task->engine->tenure.holder == task->entity && !task->engine->tenure.is_served;
    task_each_array(array, task) {
        is_in_the_way |= array->copies[supply_place(task)].departure != NULL;
    }
    list_each(other, &task->engine->needy, const struct task, in_state) {
        if (is_in_the_way && other->entity != task->entity) {
            return true;
        }
    }
    return false;
}
