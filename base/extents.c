#include "base/extents.h"

// Taken neighbours are joined too, so a search passes a crowd of them in one step.
struct extent {
    struct range range;
    bool is_taken;
};

static bool extent_equal(const struct range *left, const struct range *right)
{
    return ((const struct extent *)left)->is_taken == ((const struct extent *)right)->is_taken;
}

static const struct range_type extent_type = {.size = sizeof(struct extent), .equal = extent_equal};

void extents_init(struct extents *extents, uint64_t size)
{
    *extents = (struct extents){.size = size};
    range_map_init(&extents->map, &extent_type, size);
}

void extents_fini(struct extents *extents)
{
    range_map_fini(&extents->map);
}

static void extents_mark(struct extents *extents, uint64_t offset, uint64_t size, bool is_taken)
{
    ((struct extent *)range_map_cut(&extents->map, offset, offset + size))->is_taken = is_taken;
    range_map_join(&extents->map, offset, offset + size);
}

bool extents_take(struct extents *extents, uint64_t size, uint64_t *offset)
{
    if (size > extents->size - extents->used) {
        return false;
    }
    range_each(extent, struct extent, extents->map.first, extents->size) {
        if (!extent->is_taken && extent->range.end - extent->range.begin >= size) {
            *offset = extent->range.begin;
            extents_mark(extents, *offset, size, true);
            extents->used += size;
            return true;
        }
    }
    return false;
}

bool extents_take_at(struct extents *extents, uint64_t offset, uint64_t size)
{
    const struct extent *extent =
        offset < extents->size ? (struct extent *)range_map_find(&extents->map, offset) : NULL;
    if (!extent || extent->is_taken || size == 0 || size > extent->range.end - offset) {
        return false;
    }
    extents_mark(extents, offset, size, true);
    extents->used += size;
    return true;
}

void extents_give(struct extents *extents, uint64_t offset, uint64_t size)
{
    extents_mark(extents, offset, size, false);
    extents->used -= size;
}
