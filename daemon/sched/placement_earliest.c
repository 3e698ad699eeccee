// The policy earliest-finish, after StarPU's dmda: the device on which a task is predicted to end
// first. That alone is short-sighted in two ways, and each has a remedy here.
//
// It does not see that results must come together again. So a task has a home, where its client's
// data is, and any other device pays a toll for the way back.
//
// It never moves data that takes longer to move than to use once, however often it is used. So each
// launch that would have done better on a device, had its data been there, adds to that device's
// regret. The data moves once the regret has outgrown the cost, which bounds what a wrong move
// loses to a part of the time already spent.
#include "daemon/sched/forecast.h"
#include "daemon/sched/history.h"
#include "daemon/sched/placement.h"
#include "daemon/sched/sched.h"

// Of any work away from home: its successor is issued only once it has ended and its data has come.
#define TOLL_NS (4 * TRIP_NS)
// A move is made once so many times its cost have been regretted.
#define PATIENCE 4

#define NO_DEVICE MAX_DEVICES

struct offer {
    struct prediction prediction;
    uint64_t score_ns;         // its end, with the toll
    uint64_t settled_score_ns; // the same once its data has moved
};

// The use that says whose task it is: a shared input may be another client's.
static const struct use *main_use(const struct task *task)
{
    const struct use *found = NULL;
    for (size_t i = 0; i < task->node.use_count; i++) {
        const struct use *use = &task->node.uses[i];
        if (!use->is_token &&
            (!found || (use->access & ACCESS_OUT && found->access == ACCESS_IN))) {
            found = use;
        }
    }
    return found;
}

// The devices that hold what a write or a fill replaces. The new data will probably be wanted where
// the old was.
static device_set former_devices(const struct task *task, const struct use *use)
{
    const struct range *range = range_map_find(&use_array(use)->validity, use->begin);
    bool is_source = task->kind == TASK_WRITE || task->kind == TASK_FILL;
    return is_source ? ((const struct validity *)range)->devices : 0;
}

static unsigned fullest_arena(const struct account *account, device_set devices)
{
    unsigned best = NO_DEVICE;
    uint64_t most_bytes = 0;
    for (device_set rest = devices; rest; rest &= rest - 1) {
        uint64_t bytes = account->arenas[device_set_first(rest)].block_bytes;
        if (bytes > most_bytes) {
            best = device_set_first(rest);
            most_bytes = bytes;
        }
    }
    return best;
}

static uint64_t written_bytes(const struct task *task)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < task->node.use_count; i++) {
        const struct use *use = &task->node.uses[i];
        bytes += !use->is_token && use->access & ACCESS_OUT ? use->end - use->begin : 0;
    }
    return bytes;
}

static void levy_tolls(const struct task *task, device_set candidates, struct offer *offers)
{
    const struct sched *sched = task->entity->sched;
    const struct use *use = main_use(task);
    if (!use) {
        return;
    }
    device_set former = former_devices(task, use) & candidates;
    unsigned home = fullest_arena(use_array(use)->account, former ? former : candidates);
    if (home == NO_DEVICE) {
        return;
    }
    for (device_set rest = candidates & ~DEVICE_BIT(home); rest; rest &= rest - 1) {
        unsigned device = device_set_first(rest);
        struct offer *offer = &offers[device];
        uint64_t return_ns = links_transfer_ns(&sched->links, device, home, written_bytes(task));
        if (task->kind == TASK_WRITE && !former) {
            // Nothing says yet where it will be wanted. A second write stays with the first unless
            // it could also be back in time, but a long run of them is for work in parts.
            uint64_t duration_ns = offer->prediction.duration_ns;
            uint64_t back_ns = sched->now_ns + duration_ns + min_u64(return_ns, duration_ns);
            offer->score_ns = max_u64(offer->score_ns, back_ns) + TOLL_NS;
            offer->settled_score_ns = offer->score_ns;
            continue;
        }
        // Work that is away already stays there for free.
        bool is_away = !offer->prediction.moves_data && offers[home].prediction.moves_data;
        offer->score_ns += is_away ? 0 : TOLL_NS + return_ns;
        offer->settled_score_ns += is_away ? 0 : TOLL_NS + return_ns;
    }
}

// Among equals the one with less to do wins, and then the emptier, so that clients spread out.
static bool is_better(const struct sched *sched, const struct offer *offer,
                      const struct offer *best)
{
    const struct forecast *ours = &offer->prediction.forecast;
    const struct forecast *theirs = &best->prediction.forecast;
    const uint64_t keys[][2] = {
        {offer->score_ns, best->score_ns},
        {ours->end_ns, theirs->end_ns},
        {sched->engines[ours->device].outlook.lanes[LANE_KERNELS].work_ns,
         sched->engines[theirs->device].outlook.lanes[LANE_KERNELS].work_ns},
        {sched->memory.pools[ours->device].block_bytes,
         sched->memory.pools[theirs->device].block_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] != keys[i][1]) {
            return keys[i][0] < keys[i][1];
        }
    }
    return false;
}

// Notes what a launch loses by taking the best offer, and says whether the ideal one is now paid
// for.
static bool has_regretted_enough(const struct task *task, const struct offer *best,
                                 const struct offer *ideal)
{
    struct history *history = history_on(task, ideal->prediction.forecast.device);
    // Those behind it in a queue regret the same wait, so each counts only its own part.
    uint64_t own_ns = best->prediction.forecast.work_ns[LANE_KERNELS] + 2 * TOLL_NS;
    history->regret_ns += min_u64(best->settled_score_ns - ideal->settled_score_ns, own_ns);
    uint64_t price_ns = PATIENCE * (ideal->score_ns - best->score_ns);
    if (history->regret_ns < price_ns) {
        return false;
    }
    history->regret_ns -= price_ns;
    return true;
}

unsigned placement_earliest_finish(const struct task *task, device_set candidates)
{
    if (!(candidates & (candidates - 1))) {
        return device_set_first(candidates);
    }
    struct offer offers[MAX_DEVICES];
    for (device_set rest = candidates; rest; rest &= rest - 1) {
        struct offer *offer = &offers[device_set_first(rest)];
        offer->prediction = forecast_predict(task, device_set_first(rest));
        offer->score_ns = offer->prediction.forecast.end_ns + offer->prediction.setup_ns;
        offer->settled_score_ns = offer->prediction.settled_end_ns;
    }
    levy_tolls(task, candidates, offers);
    const struct offer *best = &offers[device_set_first(candidates)];
    const struct offer *ideal = best;
    for (device_set rest = candidates & (candidates - 1); rest; rest &= rest - 1) {
        const struct offer *offer = &offers[device_set_first(rest)];
        best = is_better(task->entity->sched, offer, best) ? offer : best;
        bool is_tie = offer->settled_score_ns == ideal->settled_score_ns;
        if (is_tie ? offer->score_ns < ideal->score_ns
                   : offer->settled_score_ns < ideal->settled_score_ns) {
            ideal = offer;
        }
    }
    bool may_move = task->kind == TASK_LAUNCH && ideal->settled_score_ns < best->settled_score_ns;
    return (may_move && has_regretted_enough(task, best, ideal) ? ideal : best)
        ->prediction.forecast.device;
}
