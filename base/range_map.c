#include "base/range_map.h"

#include "base/allocate.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>

// Ranges that overlap compare equal, so a one-byte key finds the range that holds it.
static int range_compare(const void *left_pointer, const void *right_pointer)
{
    const struct range *left = left_pointer;
    const struct range *right = right_pointer;
    return (left->begin >= right->end) - (left->end <= right->begin);
}

static void range_free(struct range_map *map, struct range *range)
{
    if (range != map->first) {
        tdelete(range, &map->tree, range_compare);
    }
    if (map->type->fini) {
        map->type->fini(range);
    }
    free(range);
}

void range_map_init(struct range_map *map, const struct range_type *type, uint64_t size)
{
    *map = (struct range_map){.type = type, .first = allocate(type->size)};
    map->first->end = size;
}

void range_map_fini(struct range_map *map)
{
    for (struct range *range = map->first->next, *next; range; range = next) {
        next = range->next;
        range_free(map, range);
    }
    range_free(map, map->first);
}

struct range *range_map_find(const struct range_map *map, uint64_t offset)
{
    if (offset < map->first->end) {
        return map->first;
    }
    struct range key = {.begin = offset, .end = offset + 1};
    struct range **found = tfind(&key, &map->tree, range_compare);
    assert(found);
    return *found;
}

// Returns the right half.
static struct range *range_split(struct range_map *map, struct range *left, uint64_t offset)
{
    struct range *right = allocate_copy(left, map->type->size);
    left->end = offset;
    right->begin = offset;
    right->previous = left;
    left->next = right;
    if (right->next) {
        right->next->previous = right;
    }
    if (map->type->split) {
        map->type->split(right, left);
    }
    return *(struct range **)allocated(tsearch(right, &map->tree, range_compare));
}

struct range *range_map_cut(struct range_map *map, uint64_t begin, uint64_t end)
{
    assert(begin < end);
    struct range *first = range_map_find(map, begin);
    if (first->begin < begin) {
        first = range_split(map, first, begin);
    }
    struct range *last = end <= first->end ? first : range_map_find(map, end - 1);
    if (last->end > end) {
        range_split(map, last, end);
    }
    return first;
}

void range_map_join(struct range_map *map, uint64_t begin, uint64_t end)
{
    struct range *left = range_map_find(map, begin ? begin - 1 : 0);
    while (left->next && left->end <= end) {
        struct range *right = left->next;
        if (!map->type->equal(left, right)) {
            left = right;
            continue;
        }
        uint64_t joined_end = right->end;
        left->next = right->next;
        if (left->next) {
            left->next->previous = left;
        }
        range_free(map, right);
        left->end = joined_end;
    }
}
