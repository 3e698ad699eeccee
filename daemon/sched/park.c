#include "daemon/sched/park.h"

#include "daemon/sched/issue.h"
#include "daemon/sched/line.h"
#include "daemon/sched/room.h"

// An entity that gets a stream in a crowd may keep it for a few short tasks, because a change of
// entity on a stream costs a checkpoint.
#define BURST_MAX_TASKS 16
#define BURST_MAX_NS (200 * NS_PER_US)

void task_unpark(struct task *task)
{
    if (task->obstacle == OBSTACLE_STREAMS || task->obstacle == OBSTACLE_TURN) {
        line_leave(task, task->obstacle == OBSTACLE_TURN ? LINE_FOR_TURN : task->priority);
        task->entity->sched->should_retry = true; // another is now the first
    } else if (task->obstacle == OBSTACLE_MEMORY) {
        room_leave(task);
    } else {
        list_remove(&task->in_state);
    }
    task->obstacle = OBSTACLE_NONE;
}

enum task_state task_park(struct task *task, enum obstacle obstacle)
{
    // Its own stream may be another by now.
    if (task->obstacle == obstacle && obstacle != OBSTACLE_OWN_STREAM) {
        return TASK_PARKED;
    }
    task_unpark(task);
    task_set_state(task, TASK_PARKED);
    task->obstacle = obstacle;
    if (obstacle == OBSTACLE_OWN_STREAM) {
        list_append(&task->stream->waiters, &task->in_state);
    } else if (obstacle == OBSTACLE_STREAMS) {
        line_join(task, task->priority);
    } else if (obstacle == OBSTACLE_TURN) {
        line_join(task, LINE_FOR_TURN);
        task->entity->sched->should_retry = true; // it may be the first
    } else if (obstacle == OBSTACLE_MEMORY) {
        room_join(task);
    } else {
        list_append(&task->entity->sched->parked, &task->in_state);
    }
    return TASK_PARKED;
}

static void serve_stream(struct engine *engine, struct stream *stream)
{
    // Or a chain would keep its stream for ever, while others wait for any.
    bool is_crowded = !list_is_empty(&engine->floor.lines[stream->priority]);
    while (!list_is_empty(&stream->waiters) && stream_has_room(stream)) {
        struct task *task = list_first(&stream->waiters, struct task, in_state);
        if (is_crowded && !task->mark.sequence) {
            task_park(task, OBSTACLE_STREAMS);
        } else {
            issue_task(task);
        }
    }
}

static void issue_burst(struct task *task)
{
    struct entity *entity = task->entity;
    const struct list *queue = &task_seat(task)->queues[task->priority].tasks;
    uint64_t work_ns = 0;
    for (unsigned count = 0; task && count < BURST_MAX_TASKS && work_ns < BURST_MAX_NS; count++) {
        issue_task(task);
        if (task->state != TASK_ISSUED) {
            return;
        }
        work_ns += task->job.command.estimate_ns;
        task =
            list_is_empty(queue) ? entity_offer(entity) : list_first(queue, struct task, in_state);
    }
}

static void serve_line(struct engine *engine, unsigned line)
{
    for (struct task *task; (task = line_first(engine, line));) {
        enum obstacle obstacle = task->obstacle;
        if (obstacle == OBSTACLE_STREAMS) {
            issue_burst(task);
        } else {
            issue_task(task);
        }
        if (task->obstacle == obstacle) {
            return;
        }
    }
}

void parked_retry(struct sched *sched)
{
    for (struct engine *engine = sched->engines; engine < sched->engines + sched->engine_count;
         engine++) {
        for (unsigned i = 0; i < engine->stream_count; i++) {
            serve_stream(engine, &engine->streams[i]);
        }
        for (unsigned line = LINE_COUNT; line-- && engine->floor.waiting_count;) {
            serve_line(engine, line);
        }
    }
    list_each_safe(task, &sched->parked, struct task, in_state) {
        issue_task(task);
    }
}
