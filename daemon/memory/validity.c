#include "daemon/memory/validity.h"

static bool validity_equal(const struct range *left_range, const struct range *right_range)
{
    const struct validity *left = (const struct validity *)left_range;
    const struct validity *right = (const struct validity *)right_range;
    return left->devices == right->devices && left->arriving == right->arriving &&
           left->is_written == right->is_written;
}

static const struct range_type validity_type = {
    .size = sizeof(struct validity),
    .equal = validity_equal,
};

void validity_init(struct range_map *map, uint64_t size)
{
    range_map_init(map, &validity_type, size);
}

void validity_note_access(struct range_map *map, uint64_t begin, uint64_t end, bool is_write,
                          unsigned place)
{
    const struct validity *first = (const struct validity *)range_map_find(map, begin);
    bool is_known =
        is_write ? first->is_written && (first->devices | first->arriving) == DEVICE_BIT(place)
                 : (first->devices & DEVICE_BIT(place)) != 0;
    if (is_known && end <= first->range.end) {
        return;
    }
    range_each(validity, struct validity, range_map_cut(map, begin, end), end) {
        if (is_write) {
            validity->devices = validity->arriving = 0;
            validity->is_written = true;
        }
        validity->devices |= DEVICE_BIT(place);
    }
    range_map_join(map, begin, end);
}

void validity_note_sending(struct range_map *map, uint64_t begin, uint64_t end, unsigned place)
{
    range_each(validity, struct validity, range_map_cut(map, begin, end), end) {
        validity->arriving |= DEVICE_BIT(place);
    }
    range_map_join(map, begin, end);
}

void validity_note_arrival(struct range_map *map, uint64_t begin, uint64_t end, unsigned place,
                           bool is_good)
{
    range_each(validity, struct validity, range_map_cut(map, begin, end), end) {
        validity->devices |= is_good ? validity->arriving & DEVICE_BIT(place) : 0;
        validity->arriving &= ~DEVICE_BIT(place);
    }
    range_map_join(map, begin, end);
}

void validity_forget(struct range_map *map, unsigned place)
{
    uint64_t size = 0;
    range_each(validity, struct validity, map->first, UINT64_MAX) {
        validity->devices &= ~DEVICE_BIT(place);
        size = validity->range.end;
    }
    range_map_join(map, 0, size);
}

uint64_t validity_bytes_in(const struct range_map *map, uint64_t begin, uint64_t end,
                           unsigned place)
{
    uint64_t bytes = 0;
    range_each(validity, const struct validity, range_map_find(map, begin), end) {
        if (validity->devices & DEVICE_BIT(place)) {
            bytes += min_u64(validity->range.end, end) - max_u64(validity->range.begin, begin);
        }
    }
    return bytes;
}

bool validity_find_gap(const struct range_map *map, uint64_t begin, uint64_t end, unsigned place,
                       struct gap *gap)
{
    if (begin == end) {
        return false;
    }
    range_each(validity, const struct validity, range_map_find(map, begin), end) {
        if (validity->is_written && !(validity->devices & DEVICE_BIT(place))) {
            *gap = (struct gap){max_u64(validity->range.begin, begin),
                                min_u64(validity->range.end, end), validity->devices,
                                validity->arriving};
            return true;
        }
    }
    return false;
}

bool validity_has_own(const struct range_map *map, unsigned place)
{
    range_each(validity, const struct validity, map->first, UINT64_MAX) {
        if (validity->is_written && validity->devices == DEVICE_BIT(place)) {
            return true;
        }
    }
    return false;
}

bool validity_is_all_elsewhere(const struct range_map *map, unsigned place)
{
    range_each(validity, const struct validity, map->first, UINT64_MAX) {
        if (!validity->is_written || validity->devices & DEVICE_BIT(place)) {
            return false;
        }
    }
    return true;
}
