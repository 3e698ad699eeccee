#include "daemon/sched/fair.h"

#include "daemon/sched/line.h"
#include "daemon/sched/width.h"

// How far one may get ahead of another that waits, in its own work. A turn is about twice this.
#define SLICE_NS (8 * NS_PER_MS)
// Others' work is as good as drained when so little is left, unless it has overrun its estimate.
#define TAIL_NS (200 * NS_PER_US)
#define TAIL_MAX_AGE_NS NS_PER_MS
// A job that has run for so long is not waited for any more.
#define PATIENCE_NS (250 * NS_PER_MS)
// An entity that fills the device twice over, for so long, gains nothing from a further stream. It
// would only make the next one wait, unless the task is as short as the second.
#define AMPLE_BACKLOG_NS (8 * NS_PER_MS)
#define TRIFLE_NS (50 * NS_PER_US)
// Transfers have no width, but must not be free: they take up streams.
#define TRANSFER_WIDTH (FULL_WIDTH / 16)

static const double priority_costs[PRIORITY_COUNT] = {8, 1, 0.125};

static double larger(double left, double right)
{
    return left > right ? left : right;
}

void floor_init(struct floor *floor)
{
    list_init(&floor->stakes);
    for (size_t i = 0; i < LINE_COUNT; i++) {
        list_init(&floor->lines[i]);
    }
}

double stake_standing(const struct stake *stake, const struct floor *floor)
{
    return larger(stake->tab.clock, floor->pace) + stake->tab.pending / stake->tenant->weight;
}

double seat_standing(const struct seat *seat, const struct stake *stake)
{
    return larger(seat->tab.clock, stake->pace) + seat->tab.pending;
}

double entity_weight(const struct entity *entity)
{
    return entity->tenant->weight / priority_costs[entity->priority];
}

void fair_note_activity(const struct task *task)
{
    struct seat *seat = task_seat(task);
    struct stake *stake = task_stake(task);
    bool is_active = seat->job_count || !list_is_empty(&seat->queues[LINE_FOR_TURN].tasks);
    if (is_active == seat->is_active) {
        return;
    }
    seat->is_active = is_active;
    if (is_active && stake->active_seats++ == 0) {
        list_append(&task->engine->floor.stakes, &stake->link);
    } else if (!is_active && --stake->active_seats == 0) {
        list_remove(&stake->link);
        stake->tab.pending = 0; // but for rounding it is
    }
}

void fair_tick(struct engine *engine)
{
    struct floor *floor = &engine->floor;
    uint64_t now_ns = max_u64(engine->sched->now_ns, floor->ticked_ns);
    uint64_t elapsed_ns = now_ns - floor->ticked_ns;
    floor->ticked_ns = now_ns;
    if (!engine->busy_streams) {
        return;
    }
    engine->busy_ns += elapsed_ns;
    // The hardware serves the higher priorities first, and divides the rest.
    unsigned room = FULL_WIDTH;
    for (size_t priority = PRIORITY_COUNT; priority--;) {
        unsigned load = floor->loads[priority];
        unsigned granted = load < room ? load : room;
        floor->served_ns[priority] += load ? (double)elapsed_ns * granted / load : 0;
        room -= granted;
    }
}

static double job_work(const struct job *job, double time_ns, enum priority priority)
{
    return time_ns * (job->width ? job->width : TRANSFER_WIDTH) / FULL_WIDTH *
           priority_costs[priority];
}

void fair_add(const struct stream *stream, const struct job *job)
{
    struct seat *seat = task_seat(job->task);
    struct stake *stake = task_stake(job->task);
    struct floor *floor = &job->engine->floor;
    double work = job_work(job, (double)job->command.estimate_ns, stream->priority);
    seat->tab.clock = larger(seat->tab.clock, stake->pace);
    stake->tab.clock = larger(stake->tab.clock, floor->pace);
    seat->tab.pending += work;
    stake->tab.pending += work;
    seat->backlog += job->command.estimate_ns * job->width;
    seat->job_count++;
    fair_note_activity(job->task);
    // Another may now be first in line.
    job->engine->sched->should_retry |= !list_is_empty(&floor->lines[LINE_FOR_TURN]);
}

void fair_begin(struct stream *stream, const struct job *job)
{
    struct floor *floor = &job->engine->floor;
    task_seat(job->task)->load += job->width;
    floor->loads[stream->priority] += job->width;
    stream->served_ns = floor->served_ns[stream->priority];
}

void fair_end(const struct stream *stream, const struct job *job)
{
    const struct command *command = &job->command;
    struct seat *seat = task_seat(job->task);
    struct stake *stake = task_stake(job->task);
    struct floor *floor = &job->engine->floor;
    // Not the command's own time: few have one, and it includes the wait for others' blocks.
    double time_ns = job->width ? floor->served_ns[stream->priority] - stream->served_ns
                                : (double)command->estimate_ns;
    double work = job_work(job, time_ns, stream->priority);
    double expected = job_work(job, (double)command->estimate_ns, stream->priority);
    seat->tab.clock += work;
    stake->tab.clock += work / stake->tenant->weight;
    seat->tab.pending = --seat->job_count ? larger(seat->tab.pending - expected, 0) : 0;
    stake->tab.pending = larger(stake->tab.pending - expected, 0);
    seat->backlog -= command->estimate_ns * job->width;
    seat->load -= job->width;
    floor->loads[stream->priority] -= job->width;
    fair_note_activity(job->task);
}

static bool is_another_waiting(const struct task *task)
{
    list_each(place, &task->engine->floor.lines[LINE_FOR_TURN], const struct stake_line, link) {
        if (place->queues.count > 1 ||
            line_first_of(place->stake, LINE_FOR_TURN)->entity != task->entity) {
            return true;
        }
    }
    return false;
}

struct stream *fair_own_stream(const struct task *task, unsigned width, uint64_t estimate_ns)
{
    struct engine *engine = task->engine;
    if (task_seat(task)->load + width <= FULL_WIDTH ||
        estimate_ns * width < TRIFLE_NS * FULL_WIDTH || !is_another_waiting(task)) {
        return NULL;
    }
    struct stream *best = NULL;
    for (struct stream *stream = engine->streams; stream < engine->streams + engine->stream_count;
         stream++) {
        const struct job *head = list_first(&stream->jobs, struct job, link);
        if (head && head->width >= width && head->task->entity == task->entity &&
            stream->priority == task->priority &&
            engine->sched->now_ns < stream->head_since_ns + PATIENCE_NS &&
            (!best || stream->backlog_ns < best->backlog_ns)) {
            best = stream;
        }
    }
    return best;
}

// A task that asks to be issued.
struct bid {
    const struct task *task;
    struct engine *engine;
    struct seat *seat;
    struct stake *stake;
    unsigned added_load;
    double slice;
    uint64_t total_weight; // of the active stakes and its own
};

static bool is_heavy(const struct bid *bid, const struct task *task, unsigned load)
{
    const struct stake *stake = task_stake(task);
    uint64_t seats = stake->active_seats + (stake == bid->stake && !bid->seat->is_active);
    return load * bid->total_weight * seats > (uint64_t)FULL_WIDTH * stake->tenant->weight;
}

// The other's jobs in flight do not count: the bidder's may be what keeps them from running.
static bool is_ahead_of(const struct bid *bid, const struct task *other)
{
    const struct floor *floor = &bid->engine->floor;
    const struct stake *stake = task_stake(other);
    if (stake == bid->stake) {
        return seat_standing(bid->seat, stake) >
               larger(task_seat(other)->tab.clock, stake->pace) + bid->slice;
    }
    return stake_standing(bid->stake, floor) >
           larger(stake->tab.clock, floor->pace) + bid->slice / bid->stake->tenant->weight;
}

static bool yields_to_line(const struct bid *bid)
{
    const struct task *own =
        list_first(&bid->seat->queues[LINE_FOR_TURN].tasks, struct task, in_state);
    if (bid->task->has_had_turn || line_first(bid->engine, LINE_FOR_TURN) == bid->task) {
        return false;
    }
    if (own && task_is_more_urgent(own, bid->task)) {
        return true;
    }
    list_each(place, &bid->engine->floor.lines[LINE_FOR_TURN], const struct stake_line, link) {
        const struct task *first = line_first_of(place->stake, LINE_FOR_TURN);
        if (first->entity != bid->task->entity && is_ahead_of(bid, first)) {
            return true;
        }
    }
    return false;
}

// The jobs at the front of streams that a bid has to reckon with.
struct company {
    unsigned own_load;
    unsigned rival_load;
    bool is_draining;     // the rivals are about to end
    uint64_t patience_ns; // when the first of them is waited for no longer
};

static struct company survey(const struct bid *bid)
{
    uint64_t now_ns = bid->engine->sched->now_ns;
    struct company company = {.is_draining = true, .patience_ns = UINT64_MAX};
    uint64_t rival_backlog = 0;
    for (unsigned i = 0; i < bid->engine->stream_count; i++) {
        const struct stream *stream = &bid->engine->streams[i];
        const struct job *head = list_first(&stream->jobs, struct job, link);
        if (!head || !head->width) {
            continue;
        }
        const struct seat *seat = task_seat(head->task);
        bool is_below = stream->priority < bid->task->priority;
        // One of a lower priority may be old only because it has been starved.
        uint64_t age_ns =
            is_below
                ? (uint64_t)(bid->engine->floor.served_ns[stream->priority] - stream->served_ns)
                : now_ns - stream->head_since_ns;
        if (age_ns >= PATIENCE_NS) {
            continue;
        }
        if (seat == bid->seat) {
            company.own_load += is_below ? 0 : head->width;
        } else if (is_heavy(bid, head->task, seat->load) &&
                   (!is_below || is_ahead_of(bid, head->task))) {
            company.rival_load += head->width;
            company.is_draining &= now_ns < stream->head_since_ns + TAIL_MAX_AGE_NS;
            rival_backlog += stream->backlog_ns * head->width;
        }
        company.patience_ns = min_u64(company.patience_ns, now_ns + PATIENCE_NS - age_ns);
    }
    company.is_draining &= rival_backlog < TAIL_NS * FULL_WIDTH;
    return company;
}

static bool has_room(const struct bid *bid, uint64_t cost)
{
    struct company company = survey(bid);
    bool has_plenty = bid->added_load && company.own_load >= 2 * FULL_WIDTH &&
                      bid->seat->backlog >= AMPLE_BACKLOG_NS * FULL_WIDTH &&
                      cost >= TRIFLE_NS * FULL_WIDTH;
    bool is_crowded =
        !company.is_draining && company.rival_load + bid->seat->load + bid->added_load > FULL_WIDTH;
    if (has_plenty || is_crowded) {
        sched_retry_by(bid->engine->sched, company.patience_ns);
    }
    return !has_plenty && !is_crowded;
}

// Nobody who waits is more than a slice behind one who is let in.
static void set_pace(const struct bid *bid)
{
    struct floor *floor = &bid->engine->floor;
    struct stake *stake = bid->stake;
    double before = floor->pace;
    floor->pace = larger(floor->pace, stake->tab.clock - bid->slice / stake->tenant->weight);
    // Those in line may no longer be ahead of anybody.
    bid->engine->sched->should_retry |= floor->pace > before && floor->waiting_count;
    stake->pace = larger(stake->pace, bid->seat->tab.clock - bid->slice);
}

bool fair_admits(const struct task *task, unsigned width, uint64_t estimate_ns)
{
    struct floor *floor = &task->engine->floor;
    const struct job *head = task->stream ? list_first(&task->stream->jobs, struct job, link) : 0;
    unsigned covered = head && head->task->entity == task->entity ? head->width : 0;
    struct bid bid = {
        .task = task,
        .engine = task->engine,
        .seat = task_seat(task),
        .stake = task_stake(task),
        .added_load = width > covered ? width - covered : 0,
        .slice = SLICE_NS * priority_costs[task->priority],
    };
    unsigned load = floor->loads[PRIORITY_LOW] + floor->loads[PRIORITY_NORMAL] +
                    floor->loads[PRIORITY_HIGH] + bid.added_load;
    bool sets_pace = !floor->waiting_count || task->obstacle == OBSTACLE_STREAMS;
    if (width && sched_is_fair(task->entity->sched) &&
        (load > FULL_WIDTH || !list_is_empty(&floor->lines[LINE_FOR_TURN]))) {
        bid.total_weight = bid.stake->active_seats ? 0 : bid.stake->tenant->weight;
        list_each(stake, &floor->stakes, const struct stake, link) {
            bid.total_weight += stake->tenant->weight;
        }
        if (is_heavy(&bid, task, bid.seat->load + bid.added_load)) {
            if (yields_to_line(&bid) || !has_room(&bid, estimate_ns * width)) {
                return false;
            }
            sets_pace = true;
        }
    }
    if (sets_pace) {
        set_pace(&bid);
    }
    return true;
}
