// Hands out pieces of a span of addresses, first fit, keeping its books outside that span: the
// memory may be a GPU's.
#pragma once

#include "base/range_map.h"

struct extents {
    struct range_map map;
    uint64_t size;
    uint64_t used;
};

void extents_init(struct extents *extents, uint64_t size);
void extents_fini(struct extents *extents);

// Offsets are aligned as far as every size is.
bool extents_take(struct extents *extents, uint64_t size, uint64_t *offset);
// Takes a given piece, if all of it is free.
bool extents_take_at(struct extents *extents, uint64_t offset, uint64_t size);
void extents_give(struct extents *extents, uint64_t offset, uint64_t size);
