#include "daemon/memory/arena.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/log.h"

#include <assert.h>
#include <stdlib.h>

#define SLAB_MIN_SIZE (2 * MIB)
#define SLAB_MAX_SHARED_SIZE (256 * MIB) // a larger block gets a slab of just its size
#define EMPTY_SLAB_LIFE_NS NS_PER_S

static void slab_destroy(struct slab *slab)
{
    struct pool *pool = slab->arena->pool;
    assert(slab->extents.used == 0);
    pool->device->ops->slab_destroy(pool->device, &slab->memory);
    pool->slab_bytes -= slab->memory.size;
    slab->arena->slab_bytes -= slab->memory.size;
    list_remove(&slab->in_pool);
    list_remove(&slab->in_arena);
    list_remove(&slab->in_empty);
    extents_fini(&slab->extents);
    free(slab);
}

static struct slab *slab_add(struct arena *arena, struct slab_memory memory)
{
    struct pool *pool = arena->pool;
    uint64_t size = memory.size;
    struct slab *slab = allocate(sizeof(*slab));
    slab->arena = arena;
    slab->memory = memory;
    slab->number = ++pool->slabs_made;
    extents_init(&slab->extents, size);
    list_init(&slab->in_empty);
    list_init(&slab->copies);
    list_append(&pool->slabs, &slab->in_pool);
    list_append(&arena->slabs, &slab->in_arena);
    pool->slab_bytes += size;
    arena->slab_bytes += size;
    log_debug(LOG_MEMORY, "a new slab of %s on %s", text_size(size).text, pool->device->info.name);
    return slab;
}

static struct slab *slab_create(struct arena *arena, uint64_t size, struct error *error)
{
    struct pool *pool = arena->pool;
    struct slab_memory memory;
    if (size > pool_room_bytes(pool)) {
        error_set(error, ERROR_OUT_OF_MEMORY, "the budget is spent");
        return NULL;
    }
    uint64_t start_ns = pool->read_clock_ns ? pool->read_clock_ns() : 0;
    if (!pool->device->ops->slab_create(pool->device, size, &memory, error)) {
        return NULL;
    }
    uint64_t time_ns = pool->read_clock_ns ? pool->read_clock_ns() - start_ns : 0;
    traffic_add(&pool->traffic[TRAFFIC_SLABS], size, time_ns);
    // Carving a block from a slab takes no time to speak of.
    pool->traffic[TRAFFIC_ALLOCATIONS].time_ns += time_ns;
    return slab_add(arena, memory);
}

struct slab *arena_adopt(struct arena *arena, struct slab_memory memory, struct error *error)
{
    struct device *device = arena->pool->device;
    return device->ops->slab_adopt(device, &memory, error) ? slab_add(arena, memory) : NULL;
}

void pool_init(struct pool *pool, struct device *device, uint64_t budget_bytes)
{
    *pool = (struct pool){.device = device, .budget_bytes = budget_bytes};
    list_init(&pool->slabs);
    list_init(&pool->empty_slabs);
}

uint64_t pool_room_bytes(const struct pool *pool)
{
    uint64_t taken_bytes = pool->slab_bytes + pool->outside_bytes;
    return pool->budget_bytes - min_u64(taken_bytes, pool->budget_bytes);
}

void pool_drop_empty(struct pool *pool)
{
    list_each_safe(slab, &pool->empty_slabs, struct slab, in_empty) {
        slab_destroy(slab);
    }
}

uint64_t pool_trim(struct pool *pool, uint64_t now_ns)
{
    uint64_t next_ns = UINT64_MAX;
    list_each_safe(slab, &pool->empty_slabs, struct slab, in_empty) {
        if (slab->expiry_ns == 0) {
            slab->expiry_ns = now_ns + EMPTY_SLAB_LIFE_NS;
        }
        if (slab->expiry_ns <= now_ns) {
            slab_destroy(slab);
        } else {
            next_ns = min_u64(next_ns, slab->expiry_ns);
        }
    }
    return next_ns;
}

void arena_init(struct arena *arena, struct pool *pool)
{
    *arena = (struct arena){.pool = pool};
    list_init(&arena->slabs);
}

void arena_fini(struct arena *arena)
{
    list_each_safe(slab, &arena->slabs, struct slab, in_arena) {
        slab_destroy(slab);
    }
}

static struct slab *slab_create_or_make_room(struct arena *arena, uint64_t ample_size,
                                             uint64_t least_size, struct error *error)
{
    struct slab *slab = slab_create(arena, ample_size, error);
    if (slab) {
        return slab;
    }
    pool_drop_empty(arena->pool);
    return slab_create(arena, least_size, error);
}

// An arena doubles as it grows, while that leaves most of the budget to others.
static struct slab *arena_grow(struct arena *arena, uint64_t size, struct error *error)
{
    struct pool *pool = arena->pool;
    uint64_t granularity = pool->device->info.slab_granularity;
    uint64_t ample = min_u64(max_u64(arena->slab_bytes, SLAB_MIN_SIZE), SLAB_MAX_SHARED_SIZE);
    ample =
        pool->next_slab_bytes ? pool->next_slab_bytes : min_u64(ample, pool_room_bytes(pool) / 16);
    return slab_create_or_make_room(arena, round_up(max_u64(size, ample), granularity),
                                    round_up(size, granularity), error);
}

static void slab_note_block(struct slab *slab, uint64_t offset, uint64_t size, struct block *block)
{
    struct pool *pool = slab->arena->pool;
    *block = (struct block){
        .address = slab->memory.address + offset,
        .size = size,
        .slab = slab,
        .is_zeroed = pool->device->info.slabs_start_zeroed && offset >= slab->untouched_from,
    };
    slab->untouched_from = max_u64(slab->untouched_from, offset + size);
    list_remove(&slab->in_empty);
    slab->arena->block_bytes += size;
    pool->block_bytes += size;
}

static bool slab_take(struct slab *slab, uint64_t size, struct block *block)
{
    uint64_t offset = 0;
    bool is_taken = extents_take(&slab->extents, size, &offset);
    if (is_taken) {
        slab_note_block(slab, offset, size, block);
    }
    return is_taken;
}

bool slab_take_at(struct slab *slab, uint64_t offset, uint64_t size, struct block *block)
{
    bool is_taken = extents_take_at(&slab->extents, offset, size);
    if (is_taken) {
        slab_note_block(slab, offset, size, block);
    }
    return is_taken;
}

bool slab_suits(const struct slab *slab, uint64_t size)
{
    // A small block must not keep a huge slab from going back.
    const struct pool *pool = slab->arena->pool;
    uint64_t shared_size =
        max_u64(SLAB_MIN_SIZE, min_u64(SLAB_MAX_SHARED_SIZE, pool->budget_bytes / 16));
    bool is_far_too_large =
        slab->memory.size >
        max_u64(2 * size, round_up(shared_size, pool->device->info.slab_granularity));
    return !slab->is_single_use && slab->memory.size >= size &&
           (pool->next_slab_bytes || !is_far_too_large);
}

bool arena_take(struct arena *arena, uint64_t size, struct block *block, struct error *error)
{
    size = round_up(size, BLOCK_ALIGNMENT);
    list_each(slab, &arena->slabs, struct slab, in_arena) {
        if (slab_suits(slab, size) && slab_take(slab, size, block)) {
            return true;
        }
    }
    struct slab *slab = arena_grow(arena, size, error);
    return slab && slab_take(slab, size, block);
}

bool arena_take_slab(struct arena *arena, uint64_t size, struct block *block, struct error *error)
{
    uint64_t slab_size = round_up(size, arena->pool->device->info.slab_granularity);
    struct slab *slab = slab_create_or_make_room(arena, slab_size, slab_size, error);
    if (slab) {
        slab->is_single_use = true;
    }
    return slab && slab_take(slab, size, block);
}

bool arena_take_pinned(struct arena *arena, uint64_t size, struct block *block, struct error *error)
{
    list_each(slab, &arena->slabs, struct slab, in_arena) {
        if (slab->pin_count && slab_suits(slab, size) && slab_take(slab, size, block)) {
            return true;
        }
    }
    bool is_taken = arena_take_slab(arena, size, block, error);
    if (is_taken) {
        block->slab->is_single_use = false;
    }
    return is_taken;
}

void arena_give(struct arena *arena, struct block *block)
{
    struct slab *slab = block->slab;
    extents_give(&slab->extents, block->address - slab->memory.address, block->size);
    arena->block_bytes -= block->size;
    arena->pool->block_bytes -= block->size;
    if (slab->is_single_use) {
        slab_destroy(slab);
    } else if (slab->extents.used == 0) {
        slab->expiry_ns = 0;
        list_append(&arena->pool->empty_slabs, &slab->in_empty);
    }
    *block = (struct block){0};
}
