#include "daemon/sched/victim.h"

#include "daemon/sched/evict.h"

// A copy counts as in use for so long after a task has used it.
#define WARM_NS (100 * NS_PER_MS)
#define SMALL_ACCOUNT_DIVISOR 16
// A block that is less than this part of its slab is not worth an eviction of its own.
#define SMALL_BLOCK_DIVISOR 64

// From the best victim to the worst.
enum rank {
    RANK_FREED, // it goes anyway when its tasks end
    RANK_IDLE,
    RANK_ANOTHERS_NEEDED,
    RANK_OWN_WARM, // only while another's is in use; else it is idle
    RANK_OWN_QUEUED,
    RANK_SMALL_ACCOUNT,
    RANK_OWN_HELD,
    RANK_FRAGMENT,  // too small, but it may lie beside a hole
    RANK_TASKS_OWN, // it could come back in a better place
    RANK_NOT_YET,
    RANK_NEVER,
};

struct score {
    enum rank rank;
    uint64_t key; // by the policy; the lowest goes first
    uint64_t used_ns;
};

struct search {
    const struct task *task;
    const struct array *wanted;
    const struct pool *pool;
    bool has_tenure;
    bool is_contested;
    struct victim victim;
    struct score best;
};

static uint64_t key_by_recency(const struct copy *copy)
{
    return copy->used_ns;
}

static uint64_t key_by_frequency(const struct copy *copy)
{
    return copy->uses;
}

static uint64_t key_by_size(const struct copy *copy)
{
    return UINT64_MAX - copy->block.size;
}

static uint64_t (*const keys[EVICTION_COUNT])(const struct copy *) = {
    [EVICTION_LEAST_RECENTLY_USED] = key_by_recency,
    [EVICTION_LEAST_FREQUENTLY_USED] = key_by_frequency,
    [EVICTION_LARGEST_FIRST] = key_by_size,
};

bool account_is_small(const struct account *account, const struct pool *pool)
{
    return account->array_bytes <= pool->budget_bytes / SMALL_ACCOUNT_DIVISOR;
}

static bool is_warm(const struct copy *copy, const struct engine *engine)
{
    const struct tenure *tenure = &engine->tenure;
    return copy->holds || copy->array->task_count ||
           copy->used_ns + WARM_NS > engine->sched->now_ns ||
           (copy->user == tenure->holder && copy->used_ns >= tenure->since_ns);
}

static bool task_uses(const struct task *task, const struct array *wanted)
{
    task_each_array(array, task) {
        if (array == wanted) {
            return true;
        }
    }
    return false;
}

// The host has already refused one that is no larger.
static bool is_stranded(const struct copy *copy, const struct task *task)
{
    const struct array *array = copy->array;
    return task->refused_bytes && array->footprint >= task->refused_bytes &&
           !array->copies[memory_host(array->account->memory)].block.slab &&
           validity_has_own(&array->validity, task->engine->index);
}

static enum rank rank_of_own(const struct search *search, const struct copy *copy)
{
    if (copy->holds) {
        // Its tasks' children will want it next, so only a task that could starve may ask for it.
        return entity_oldest(search->task->entity) == search->task ? RANK_OWN_HELD : RANK_NOT_YET;
    }
    return copy->array->task_count ? RANK_OWN_QUEUED
           : search->is_contested  ? RANK_OWN_WARM
                                   : RANK_IDLE;
}

static enum rank rank_of(const struct search *search, const struct copy *copy)
{
    const struct task *task = search->task;
    const struct array *array = copy->array;
    bool is_own = copy->user == task->entity;
    if (copy->departure) {
        return RANK_NOT_YET;
    }
    if (is_own && !array->handles && array->task_count <= copy->holds && !copy_is_fixed(copy)) {
        return RANK_FREED;
    }
    if (copy_is_fixed(copy) || is_stranded(copy, task)) {
        return RANK_NEVER;
    }
    if (!is_warm(copy, task->engine)) {
        return RANK_IDLE;
    }
    bool is_small = account_is_small(array->account, search->pool);
    if (!search->has_tenure &&
        (is_small || !account_is_small(search->wanted->account, search->pool))) {
        return RANK_NOT_YET;
    }
    if (array->task_count && task_uses(task, array)) {
        return RANK_TASKS_OWN;
    }
    return is_own                             ? rank_of_own(search, copy)
           : is_small                         ? RANK_SMALL_ACCOUNT
           : copy->holds || array->task_count ? RANK_ANOTHERS_NEEDED
                                              : RANK_IDLE;
}

static bool is_better(struct score left, struct score right)
{
    return left.rank != right.rank ? left.rank < right.rank
           : left.key != right.key ? left.key < right.key
                                   : left.used_ns < right.used_ns;
}

static void consider(struct search *search, struct slab *slab, struct copy *copy,
                     struct score score)
{
    search->victim.may_come |= score.rank == RANK_NOT_YET;
    if (score.rank < RANK_NOT_YET && is_better(score, search->best)) {
        search->best = score;
        search->victim.slab = slab;
        search->victim.copy = copy;
    }
}

static void search_slab(struct search *search, struct slab *slab)
{
    const struct array *wanted = search->wanted;
    enum eviction policy = search->task->entity->sched->policies->eviction;
    bool could_serve = !wanted->is_exportable && (!wanted->is_pinned || slab->pin_count) &&
                       slab->arena == &wanted->account->arenas[search->task->engine->index] &&
                       slab_suits(slab, wanted->footprint);
    struct score worst = {RANK_FREED, 0, 0};
    bool is_kept = false;
    list_each(copy, &slab->copies, struct copy, in_slab) {
        struct score score = {rank_of(search, copy), keys[policy](copy), copy->used_ns};
        if (copy_is_fixed(copy) && !task_uses(search->task, copy->array)) {
            search->victim.fixed_bytes += copy->block.size;
            search->victim.kept_bytes += is_kept ? 0 : slab->memory.size;
            is_kept = true;
        }
        worst = is_better(worst, score) ? score : worst;
        bool suffices = copy->block.size >= wanted->footprint &&
                        copy->block.size >= slab->memory.size / SMALL_BLOCK_DIVISOR;
        if (!suffices && score.rank != RANK_FREED && score.rank < RANK_FRAGMENT) {
            score.rank = RANK_FRAGMENT;
        }
        if (could_serve) {
            consider(search, slab, copy, score);
        }
    }
    if (!list_is_empty(&slab->copies)) {
        consider(search, slab, NULL, worst);
    }
}

static bool is_contested(const struct task *task, const struct pool *pool)
{
    list_each(slab, &pool->slabs, const struct slab, in_pool) {
        list_each(copy, &slab->copies, const struct copy, in_slab) {
            if (copy->user != task->entity && is_warm(copy, task->engine) && !copy_is_fixed(copy) &&
                !account_is_small(copy->array->account, pool)) {
                return true;
            }
        }
    }
    return false;
}

struct victim victim_find(const struct task *task, const struct array *wanted)
{
    struct pool *pool = engine_pool(task->engine);
    struct search search = {
        .task = task,
        .wanted = wanted,
        .pool = pool,
        .has_tenure = task->engine->tenure.holder == task->entity,
        .is_contested = is_contested(task, pool),
        .best.rank = RANK_NEVER,
    };
    list_each(slab, &pool->slabs, struct slab, in_pool) {
        search_slab(&search, slab);
    }
    // A desperate remedy is for when no better one will come.
    if (search.best.rank >= RANK_FRAGMENT && search.victim.may_come) {
        search.victim.slab = NULL;
    }
    return search.victim;
}
