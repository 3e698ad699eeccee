// For each range of an array, the places whose copy is good, as of the tasks issued so far. A range
// that was never written is good everywhere, because every copy starts out the same: as
// zeros, or for a module's variable as its initial value.
#pragma once

#include "base/range_map.h"
#include "daemon/device/device.h"

struct validity {
    struct range range;
    device_set devices;  // and the host
    device_set arriving; // to which it is on its way
    bool is_written;
};

// A range that a place lacks.
struct gap {
    uint64_t begin;
    uint64_t end;
    device_set sources;
    device_set arriving;
};

void validity_init(struct range_map *map, uint64_t size);

// A read adds a place to a range's good copies; a write leaves only that one.
void validity_note_access(struct range_map *map, uint64_t begin, uint64_t end, bool is_write,
                          unsigned place);
void validity_note_sending(struct range_map *map, uint64_t begin, uint64_t end, unsigned place);
// What was overwritten on the way does not count.
void validity_note_arrival(struct range_map *map, uint64_t begin, uint64_t end, unsigned place,
                           bool is_good);
void validity_forget(struct range_map *map, unsigned place);

// How much of a range has been read or written in a place, and is still good there.
uint64_t validity_bytes_in(const struct range_map *map, uint64_t begin, uint64_t end,
                           unsigned place);
// Finds the first part of a range that a place lacks.
bool validity_find_gap(const struct range_map *map, uint64_t begin, uint64_t end, unsigned place,
                       struct gap *gap);
// Whether a place has data that no other has.
bool validity_has_own(const struct range_map *map, unsigned place);
// Whether a new copy in a place would get every byte from others.
bool validity_is_all_elsewhere(const struct range_map *map, unsigned place);
