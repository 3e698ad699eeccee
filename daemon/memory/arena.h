// Device memory. A pool is one device's budget. An arena is one client's share of a pool: slabs
// that serve no one else, so an overrun faults before it reaches another client. Blocks are carved
// from them. A slab that falls empty is kept for a moment, as its client may well want it again.
#pragma once

#include "base/list.h"
#include "daemon/device/device.h"

#define BLOCK_ALIGNMENT 512 // as cudaMalloc's

struct pool {
    struct device *device;
    uint64_t budget_bytes;
    uint64_t slab_bytes;
    uint64_t block_bytes;
    uint64_t slabs_made;
    struct list empty_slabs; // oldest first
};

struct arena {
    struct pool *pool;
    struct list slabs;
    uint64_t slab_bytes;
    uint64_t block_bytes;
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

void arena_init(struct arena *arena, struct pool *pool);
// Every block has been given back.
void arena_fini(struct arena *arena);

bool arena_take(struct arena *arena, uint64_t size, struct block *block, struct error *error);
// Takes a block that is a whole slab, which will never serve another: other processes may map it.
// The size is a multiple of the device's granularity.
bool arena_take_slab(struct arena *arena, uint64_t size, struct block *block, struct error *error);
// No command in flight uses the block.
void arena_give(struct arena *arena, struct block *block);

// Of the block's slab. The number is unique in its pool.
int block_descriptor(const struct block *block);
uint64_t block_slab_number(const struct block *block);
