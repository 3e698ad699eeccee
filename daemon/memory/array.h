// An array is a run of bytes that may have a copy on each device. It gets memory on a device when
// first used there. For each range it knows which copies are valid, as of the tasks issued so far.
// A range that was never written is valid everywhere, because every copy starts out the same: as
// zeros, or for a module's variable as its initial value.
//
// A module's variable lies in the module, which a restart loses. So its block is a backup: the
// first half follows every write, and the second holds the initial value.
#pragma once

#include "daemon/graph/graph.h"
#include "daemon/memory/arena.h"

struct memory {
    unsigned device_count;
    struct pool pools[MAX_PLACES]; // the host's has no device if nothing can go there
    size_t doomed_arrays;          // they have no handle left, and go when their tasks end
};

// What one user's arrays take, each counted once wherever it is.
struct usage {
    uint64_t array_bytes;
    uint64_t doomed_bytes; // among those
    uint64_t pinned_bytes; // likewise
};

// One client's memory. It lasts as long as any of its arrays.
struct account {
    unsigned references;
    struct memory *memory;
    uint64_t array_bytes; // that its arrays need on one device
    size_t doomed_arrays;
    struct usage *usage;   // its user's, if any; set before it has arrays
    struct arena arenas[]; // for each place
};

struct validity {
    struct range range;
    device_set devices;
    bool is_written;
};

struct copy {
    device_address address; // of its first byte: in the block, or in a module
    struct block block;
    struct mark prepared; // where the block's zeroing or first backup ends, if it needed any
};

struct array {
    struct resource resource;
    struct account *account;
    uint64_t size;
    uint64_t footprint; // what it takes on a device
    bool is_exportable; // each copy has a slab of its own
    bool is_pinned;     // its copies are never evicted
    unsigned handles;
    unsigned references; // by tasks and commands, and one for all handles
    device_set devices;  // that can hold it
    bool is_moving;      // between two devices
    struct range_map validity;
    // For a variable, which holds on to its module with these.
    void (*release_owner)(void *owner);
    void *owner;
    struct copy copies[]; // for each place
};

struct account *account_create(struct memory *memory);
struct account *account_retain(struct account *account);
void account_release(struct account *account);
uint64_t account_used_bytes(const struct account *account);
// Whether a device has room for all the account's arrays that are not there yet.
bool account_fits(const struct account *account, unsigned device);

// A new array has one handle.
struct array *array_create(struct account *account, uint64_t size);
struct array *array_create_exportable(struct account *account, uint64_t size);
// A variable that lies at these addresses, one for each device or 0, and nowhere else.
struct array *array_create_at(struct account *account, uint64_t size,
                              const device_address *addresses, void (*release_owner)(void *),
                              void *owner);
struct array *array_open(struct array *array);
void array_close(struct array *array);
struct array *array_retain(struct array *array);
void array_release(struct array *array);

void array_set_pinned(struct array *array, bool is_pinned);

bool array_allocate(struct array *array, unsigned device, struct error *error);
// Undoes that, before any use.
void array_deallocate(struct array *array, unsigned device);

// Takes over a block of an adopted slab.
bool array_adopt(struct array *array, struct slab *slab, unsigned device, uint64_t offset);

// A read adds a device to a range's valid copies; a write leaves only that one.
void array_note_access(struct array *array, uint64_t begin, uint64_t end, enum access access,
                       unsigned device);

// How much of a range has been read or written on a device, and is still valid there.
uint64_t array_bytes_on(const struct array *array, uint64_t begin, uint64_t end, unsigned device);

struct gap {
    uint64_t begin;
    uint64_t end;
    unsigned source; // a device that has it
};

// Finds the first part of a range that a device lacks.
bool array_find_gap(const struct array *array, uint64_t begin, uint64_t end, unsigned device,
                    struct gap *gap);
