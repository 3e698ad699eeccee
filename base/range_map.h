// A value for every byte of [0, size), stored as runs of equal bytes. The ranges always cover the
// whole span, in order. Finding one takes logarithmic time, and none at all for the usual map of a
// single range. A user's range type begins with a `struct range`; new maps start with it zeroed.
#pragma once

#include "base/common.h"

struct range {
    uint64_t begin;
    uint64_t end;
    struct range *previous;
    struct range *next;
};

struct range_type {
    size_t size;
    // Whether two neighbours may become one.
    bool (*equal)(const struct range *left, const struct range *right);
    // Optional: completes `copy`, which is a bitwise copy of `original`.
    void (*split)(struct range *copy, struct range *original);
    // Optional: drops what a range refers to.
    void (*fini)(struct range *range);
};

struct range_map {
    const struct range_type *type;
    struct range *first;
    void *tree; // every range but the first
};

void range_map_init(struct range_map *map, const struct range_type *type, uint64_t size);
void range_map_fini(struct range_map *map);

// The range that holds `offset`, which lies below the map's size.
struct range *range_map_find(const struct range_map *map, uint64_t offset);

// Splits ranges so that none crosses `begin` or `end`, and returns the one that starts at `begin`.
struct range *range_map_cut(struct range_map *map, uint64_t begin, uint64_t end);

// Joins equal neighbours in and around [begin, end).
void range_map_join(struct range_map *map, uint64_t begin, uint64_t end);

// Visits the ranges from `first` on that begin before `limit`, as `type`.
// NOLINTBEGIN(bugprone-macro-parentheses): this declares a variable
#define range_each(item, type, first, limit)                                            \
    for (type *item = (type *)(first); item && ((struct range *)item)->begin < (limit); \
         item = (type *)((struct range *)item)->next)
// NOLINTEND(bugprone-macro-parentheses)
