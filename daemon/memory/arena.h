// Memory for arrays. A pool is one place's budget. An arena is one client's share of a pool: slabs
// that serve no one else, so an overrun faults before it reaches another client. Blocks are carved
// from them. A slab that falls empty is kept for a moment, as its client may well want it again.
#pragma once

#include "base/extents.h"
#include "base/list.h"
#include "daemon/device/device.h"
#include "daemon/memory/traffic.h"

#define BLOCK_ALIGNMENT 512 // as cudaMalloc's

struct pool {
    struct device *device;
    uint64_t budget_bytes;
    uint64_t slab_bytes;
    uint64_t block_bytes;
    uint64_t slabs_made;
    uint64_t pinned_bytes;    // see array_pin_bytes()
    uint64_t outside_bytes;   // of the host's budget, what shared buffers take
    uint64_t next_slab_bytes; // unless 0, the size of new slabs, or as near as their blocks allow
    struct list slabs;
    struct list empty_slabs;         // oldest first
    uint64_t (*read_clock_ns)(void); // if set, it times the making of slabs
    struct traffic traffic[TRAFFIC_KIND_COUNT];
};

struct arena {
    struct pool *pool;
    struct list slabs;
    uint64_t slab_bytes;
    uint64_t block_bytes;
};

struct slab {
    struct list in_pool;
    struct list in_arena;
    struct list in_empty;
    struct list copies; // that lie in it
    struct arena *arena;
    struct slab_memory memory;
    uint64_t number; // unique in its pool
    bool is_single_use;
    unsigned pin_count; // of its copies
    struct extents extents;
    uint64_t untouched_from; // no block has ever reached this offset
    uint64_t expiry_ns;      // of an empty slab; 0 until pool_trim() has seen it
};

struct block {
    device_address address; // 0 if there is no block
    uint64_t size;
    struct slab *slab;
    bool is_zeroed; // when it was taken
};

void pool_init(struct pool *pool, struct device *device, uint64_t budget_bytes);
// Gives long-empty slabs back to the device. Returns when to call again, or UINT64_MAX.
uint64_t pool_trim(struct pool *pool, uint64_t now_ns);

// Gives them all back at once.
void pool_drop_empty(struct pool *pool);
// What is left of the budget for new slabs.
uint64_t pool_room_bytes(const struct pool *pool);

void arena_init(struct arena *arena, struct pool *pool);
// Every block has been given back.
void arena_fini(struct arena *arena);

// Whether its arena would put a block of this size in it, given room.
bool slab_suits(const struct slab *slab, uint64_t size);
bool arena_take(struct arena *arena, uint64_t size, struct block *block, struct error *error);
// Takes a block in a fresh slab, which will never serve another: other processes may map it.
bool arena_take_slab(struct arena *arena, uint64_t size, struct block *block, struct error *error);
// Takes a block for a pinned array: beside others that are, or else in a slab of just its size.
bool arena_take_pinned(struct arena *arena, uint64_t size, struct block *block,
                       struct error *error);
// No command in flight uses the block.
void arena_give(struct arena *arena, struct block *block);

// After a restart, these take over a slab, given its descriptor and size, and then its blocks.
struct slab *arena_adopt(struct arena *arena, struct slab_memory memory, struct error *error);
bool slab_take_at(struct slab *slab, uint64_t offset, uint64_t size, struct block *block);
