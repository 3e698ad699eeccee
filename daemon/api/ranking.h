// Picks the first so many of any number of items, in the room of twice as many.
#pragma once

#include "base/common.h"

struct ranking {
    const void **items;
    size_t count;
    size_t limit;
    bool has_cutoff;                            // the item at limit - 1
    int (*compare)(const void *, const void *); // as for qsort(), of pointers to items
};

// The limit is at least 1.
void ranking_init(struct ranking *ranking, size_t limit,
                  int (*compare)(const void *, const void *));
void ranking_fini(struct ranking *ranking);
void ranking_add(struct ranking *ranking, const void *item);
// Leaves at most `limit` items, in order.
void ranking_sort(struct ranking *ranking);
