#include "daemon/sched/tenure.h"

#include "daemon/sched/fair.h"

#define BASE_LENGTH_NS (20 * NS_PER_MS)
#define WORKING_PER_MOVING 3
// The tenure of one who counts for more than the next is longer, up to so many times.
#define MOST_STRETCH 8.0
// A client that waits for each result is idle for a moment every time.
#define LEAST_GRACE_NS (5 * NS_PER_MS)

static bool has_run_out(const struct engine *engine, const struct entity *next)
{
    const struct tenure *tenure = &engine->tenure;
    double stretch = entity_weight(tenure->holder) / entity_weight(next);
    stretch = stretch < 1 ? 1 : stretch > MOST_STRETCH ? MOST_STRETCH : stretch;
    uint64_t working_ns = BASE_LENGTH_NS + WORKING_PER_MOVING * tenure->moving_ns;
    return engine->sched->now_ns - tenure->since_ns >=
           tenure->moving_ns + (uint64_t)((double)working_ns * stretch);
}

static bool is_idle(const struct engine *engine)
{
    const struct seat *seat = &engine->tenure.holder->seats[engine->index];
    uint64_t grace_ns = max_u64(engine->tenure.moving_ns, LEAST_GRACE_NS);
    return seat->holding_count == 0 && engine->sched->now_ns >= seat->released_ns + grace_ns;
}

void tenure_update(struct engine *engine)
{
    struct tenure *tenure = &engine->tenure;
    struct entity *next = NULL;
    bool holder_waits = false;
    list_each(task, &engine->needy, const struct task, in_state) {
        if (task->is_deferring) {
            continue;
        }
        if (task->entity == tenure->holder) {
            holder_waits = true;
        } else if (!next || task_seat(task)->tenure_ns < next->seats[engine->index].tenure_ns) {
            next = task->entity;
        }
    }
    if (!next) {
        return;
    }
    bool is_kept =
        tenure->holder && (holder_waits ? !tenure->is_served || !has_run_out(engine, next)
                                        : !is_idle(engine) && !has_run_out(engine, next));
    if (!is_kept) {
        *tenure = (struct tenure){.holder = next, .since_ns = engine->sched->now_ns};
        next->seats[engine->index].tenure_ns = tenure->since_ns;
        next->seats[engine->index].rest_until_ns = 0;
    }
}

void tenure_note_served(const struct task *task)
{
    task->engine->tenure.is_served |= task->engine->tenure.holder == task->entity;
}

void tenure_note_move(const struct task *task, uint64_t size, uint64_t time_ns)
{
    // One that does not fit even alone never stops moving data.
    struct tenure *tenure = &task->engine->tenure;
    if (tenure->holder == task->entity &&
        tenure->moved_bytes < 2 * engine_pool(task->engine)->budget_bytes) {
        tenure->moved_bytes += size;
        tenure->moving_ns += time_ns;
    }
}
