// Pinned host memory. A copy overlaps kernels only if its host side is pinned, so every transfer
// passes through a piece of this. It grows by regions as needed.
#pragma once

#include "base/list.h"
#include "protocol/error.h"

#define STAGING_MAX_PIECE MIB

struct staging {
    struct list regions;
    size_t region_count;
};

struct piece {
    char *bytes; // NULL if there is no piece
    uint64_t size;
    struct region *region;
};

void staging_init(struct staging *staging);
// Frees regions down to so many. It waits for every running kernel, and no piece may be taken.
void staging_trim(struct staging *staging, size_t keep_count);

bool staging_take(struct staging *staging, uint64_t size, struct piece *piece, struct error *error);
void staging_give(struct piece *piece);
