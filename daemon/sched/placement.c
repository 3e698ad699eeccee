#include "daemon/sched/placement.h"

#include "daemon/sched/forecast.h"
#include "daemon/sched/need.h"
#include "daemon/sched/sched.h"

typedef unsigned placement_function(const struct task *task, device_set candidates);
typedef uint64_t cost_function(const struct task *task, unsigned device);

static unsigned cheapest(const struct task *task, device_set candidates, cost_function *cost)
{
    unsigned best = device_set_first(candidates);
    uint64_t best_cost = UINT64_MAX;
    for (device_set rest = candidates; rest; rest &= rest - 1) {
        uint64_t its_cost = cost(task, device_set_first(rest));
        if (its_cost < best_cost) {
            best = device_set_first(rest);
            best_cost = its_cost;
        }
    }
    return best;
}

static uint64_t total_bytes(const struct task *task)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < task->node.use_count; i++) {
        const struct use *use = &task->node.uses[i];
        bytes += use->is_token ? 0 : use->end - use->begin;
    }
    return bytes;
}

static uint64_t missing_bytes(const struct task *task, unsigned device)
{
    uint64_t bytes = total_bytes(task);
    for (size_t i = 0; i < task->node.use_count; i++) {
        const struct use *use = &task->node.uses[i];
        bytes -= use->is_token ? 0 : array_bytes_on(use_array(use), use->begin, use->end, device);
    }
    return bytes;
}

// With each range from the place that has it and the fastest link, or the slowest. One that was
// never used counts as on the host.
static uint64_t missing_ns(const struct task *task, unsigned device, bool is_slowest)
{
    const struct links *links = &task->entity->sched->links;
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < task->node.use_count; i++) {
        const struct use *use = &task->node.uses[i];
        const struct range *first =
            use->is_token ? NULL : range_map_find(&use_array(use)->validity, use->begin);
        range_each(validity, const struct validity, first, use->end) {
            uint64_t size =
                min_u64(validity->range.end, use->end) - max_u64(validity->range.begin, use->begin);
            device_set sources = validity->devices ? validity->devices : DEVICE_BIT(links->host);
            if (sources & DEVICE_BIT(device)) {
                continue;
            }
            uint64_t chosen_ns = is_slowest ? 0 : UINT64_MAX;
            for (; sources; sources &= sources - 1) {
                uint64_t time_ns =
                    links_transfer_ns(links, device_set_first(sources), device, size);
                chosen_ns = is_slowest ? max_u64(chosen_ns, time_ns) : min_u64(chosen_ns, time_ns);
            }
            sum_ns += chosen_ns;
        }
    }
    return sum_ns;
}

static uint64_t fastest_transfer_ns(const struct task *task, unsigned device)
{
    return missing_ns(task, device, false);
}

static uint64_t slowest_transfer_ns(const struct task *task, unsigned device)
{
    return missing_ns(task, device, true);
}

static uint64_t busy_streams(const struct task *task, unsigned device)
{
    return task->entity->sched->engines[device].busy_streams;
}

static unsigned place_single_gpu(const struct task *task, device_set candidates)
{
    (void)task;
    return device_set_first(candidates);
}

static unsigned place_round_robin(const struct task *task, device_set candidates)
{
    struct sched *sched = task->entity->sched;
    for (unsigned skip = sched->turn % (unsigned)__builtin_popcount(candidates); skip; skip--) {
        candidates &= candidates - 1;
    }
    sched->turn = (sched->turn + 1) % sched->engine_count;
    return device_set_first(candidates);
}

static unsigned place_stream_aware(const struct task *task, device_set candidates)
{
    return cheapest(task, candidates, busy_streams);
}

// Only a device that holds more than `data_threshold` of a task's data qualifies.
static unsigned place_by_data(const struct task *task, device_set candidates, cost_function *cost)
{
    uint64_t total = total_bytes(task);
    device_set qualified = 0;
    for (device_set rest = candidates; rest && total; rest &= rest - 1) {
        uint64_t held = total - missing_bytes(task, device_set_first(rest));
        if ((double)held / (double)total > task->entity->sched->policies->data_threshold) {
            qualified |= DEVICE_BIT(device_set_first(rest));
        }
    }
    return qualified ? cheapest(task, qualified, cost) : place_round_robin(task, candidates);
}

static unsigned place_min_transfer_size(const struct task *task, device_set candidates)
{
    return place_by_data(task, candidates, missing_bytes);
}

static unsigned place_minmin_transfer_time(const struct task *task, device_set candidates)
{
    return place_by_data(task, candidates, fastest_transfer_ns);
}

static unsigned place_minmax_transfer_time(const struct task *task, device_set candidates)
{
    return place_by_data(task, candidates, slowest_transfer_ns);
}

static placement_function *const placements[PLACEMENT_COUNT] = {
    [PLACEMENT_EARLIEST_FINISH] = placement_earliest_finish,
    [PLACEMENT_SINGLE_GPU] = place_single_gpu,
    [PLACEMENT_ROUND_ROBIN] = place_round_robin,
    [PLACEMENT_STREAM_AWARE] = place_stream_aware,
    [PLACEMENT_MIN_TRANSFER_SIZE] = place_min_transfer_size,
    [PLACEMENT_MINMIN_TRANSFER_TIME] = place_minmin_transfer_time,
    [PLACEMENT_MINMAX_TRANSFER_TIME] = place_minmax_transfer_time,
};

unsigned placement_choose(const struct task *task, device_set candidates)
{
    const struct sched *sched = task->entity->sched;
    return sched->engine_count == 1 ? 0 : placements[sched->policies->placement](task, candidates);
}

unsigned placement_most_data(const struct task *task, device_set candidates)
{
    return task->entity->sched->engine_count == 1 ? 0 : cheapest(task, candidates, missing_bytes);
}

device_set placement_candidates(const struct task *task)
{
    const struct pool *pools = task->entity->sched->memory.pools;
    device_set roomy = 0;
    for (device_set rest = task->devices; rest; rest &= rest - 1) {
        unsigned device = device_set_first(rest);
        if (need_of(task, device).total_bytes <= pools[device].budget_bytes) {
            roomy |= DEVICE_BIT(device);
        }
    }
    return roomy ? roomy : task->devices;
}
