#include "daemon/memory/array.h"

#include "base/allocate.h"
#include "base/text.h"

#include <stdlib.h>

static bool validity_equal(const struct range *left_range, const struct range *right_range)
{
    const struct validity *left = (const struct validity *)left_range;
    const struct validity *right = (const struct validity *)right_range;
    return left->devices == right->devices && left->is_written == right->is_written;
}

static const struct range_type validity_type = {
    .size = sizeof(struct validity),
    .equal = validity_equal,
};

struct account *account_create(struct memory *memory)
{
    struct account *account =
        allocate(sizeof(*account) + (memory->device_count + 1) * sizeof(struct arena));
    account->references = 1;
    account->memory = memory;
    for (unsigned i = 0; i <= memory->device_count; i++) {
        arena_init(&account->arenas[i], &memory->pools[i]);
    }
    return account;
}

struct account *account_retain(struct account *account)
{
    account->references++;
    return account;
}

void account_release(struct account *account)
{
    if (--account->references) {
        return;
    }
    for (unsigned i = 0; i <= account->memory->device_count; i++) {
        arena_fini(&account->arenas[i]);
    }
    free(account);
}

uint64_t account_used_bytes(const struct account *account)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < account->memory->device_count; i++) {
        bytes += account->arenas[i].block_bytes;
    }
    return bytes;
}

bool account_fits(const struct account *account, unsigned device)
{
    // Half the room is taken as lost to the rounding of slabs.
    const struct arena *arena = &account->arenas[device];
    const struct pool *pool = arena->pool;
    return account->array_bytes - arena->block_bytes <=
           (pool->budget_bytes - pool->block_bytes) / 2;
}

static struct array *array_create_taking(struct account *account, uint64_t size, uint64_t footprint)
{
    unsigned device_count = account->memory->device_count;
    struct array *array = allocate(sizeof(*array) + (device_count + 1) * sizeof(struct copy));
    array->footprint = footprint;
    account->array_bytes += array->footprint;
    if (account->usage) {
        account->usage->array_bytes += array->footprint;
    }
    array->account = account_retain(account);
    array->size = size;
    array->handles = 1;
    array->references = 1;
    array->devices = DEVICE_BIT(device_count) - 1;
    resource_init(&array->resource, size);
    range_map_init(&array->validity, &validity_type, size);
    return array;
}

struct array *array_create(struct account *account, uint64_t size)
{
    return array_create_taking(account, size, round_up(size, BLOCK_ALIGNMENT));
}

struct array *array_create_exportable(struct account *account, uint64_t size)
{
    // Granularities are powers of two, so the largest suits every device.
    uint64_t step = BLOCK_ALIGNMENT;
    for (unsigned i = 0; i < account->memory->device_count; i++) {
        step = max_u64(step, account->memory->pools[i].device->info.slab_granularity);
    }
    struct array *array = array_create_taking(account, size, round_up(size, step));
    array->is_exportable = true;
    return array;
}

struct array *array_create_at(struct account *account, uint64_t size,
                              const device_address *addresses, void (*release_owner)(void *),
                              void *owner)
{
    struct array *array = array_create_taking(account, size, round_up(2 * size, BLOCK_ALIGNMENT));
    array->release_owner = release_owner;
    array->owner = owner;
    for (unsigned i = 0; i < account->memory->device_count; i++) {
        array->copies[i].address = addresses[i];
        if (!addresses[i]) {
            array->devices &= ~DEVICE_BIT(i);
        }
    }
    return array;
}

struct array *array_open(struct array *array)
{
    array->handles++;
    return array;
}

void array_close(struct array *array)
{
    if (--array->handles == 0) {
        struct account *account = array->account;
        array_set_pinned(array, false);
        account->memory->doomed_arrays++;
        account->doomed_arrays++;
        if (account->usage) {
            account->usage->doomed_bytes += array->footprint;
        }
        array_release(array);
    }
}

struct array *array_retain(struct array *array)
{
    array->references++;
    return array;
}

void array_release(struct array *array)
{
    if (--array->references) {
        return;
    }
    struct memory *memory = array->account->memory;
    struct usage *usage = array->account->usage;
    memory->doomed_arrays--;
    array->account->doomed_arrays--;
    if (usage) {
        usage->array_bytes -= array->footprint;
        usage->doomed_bytes -= array->footprint;
    }
    for (unsigned i = 0; i <= memory->device_count; i++) {
        if (array->copies[i].block.slab) {
            array_deallocate(array, i);
        }
    }
    if (array->release_owner) {
        array->release_owner(array->owner);
    }
    resource_fini(&array->resource);
    range_map_fini(&array->validity);
    array->account->array_bytes -= array->footprint;
    account_release(array->account);
    free(array);
}

void array_set_pinned(struct array *array, bool is_pinned)
{
    struct usage *usage = array->account->usage;
    if (usage && is_pinned != array->is_pinned) {
        usage->pinned_bytes += is_pinned ? array->footprint : -array->footprint;
    }
    array->is_pinned = is_pinned;
}

static void note_block(struct array *array, unsigned device)
{
    if (!array->owner) {
        array->copies[device].address = array->copies[device].block.address;
    }
}

bool array_allocate(struct array *array, unsigned device, struct error *error)
{
    struct arena *arena = &array->account->arenas[device];
    struct block *block = &array->copies[device].block;
    bool is_taken = array->is_exportable ? arena_take_slab(arena, array->footprint, block, error)
                                         : arena_take(arena, array->footprint, block, error);
    note_block(array, device);
    return is_taken ||
           FAIL_AT(error, "no room for an array of %s on device %u: ", text_size(array->size).text,
                   device);
}

bool array_adopt(struct array *array, struct slab *slab, unsigned device, uint64_t offset)
{
    bool is_taken = slab->arena == &array->account->arenas[device] &&
                    slab_take_at(slab, offset, array->footprint, &array->copies[device].block);
    note_block(array, device);
    return is_taken;
}

void array_deallocate(struct array *array, unsigned device)
{
    arena_give(&array->account->arenas[device], &array->copies[device].block);
    note_block(array, device);
}

void array_note_access(struct array *array, uint64_t begin, uint64_t end, enum access access,
                       unsigned device)
{
    struct range_map *map = &array->validity;
    const struct validity *first = (const struct validity *)range_map_find(map, begin);
    bool is_write = access & ACCESS_OUT;
    bool is_known = is_write ? first->is_written && first->devices == DEVICE_BIT(device)
                             : (first->devices & DEVICE_BIT(device)) != 0;
    if (is_known && end <= first->range.end) {
        return;
    }
    range_each(validity, struct validity, range_map_cut(map, begin, end), end) {
        validity->devices = (is_write ? 0 : validity->devices) | DEVICE_BIT(device);
        validity->is_written |= is_write;
    }
    range_map_join(map, begin, end);
}

uint64_t array_bytes_on(const struct array *array, uint64_t begin, uint64_t end, unsigned device)
{
    uint64_t bytes = 0;
    range_each(validity, const struct validity, range_map_find(&array->validity, begin), end) {
        if (validity->devices & DEVICE_BIT(device)) {
            bytes += min_u64(validity->range.end, end) - max_u64(validity->range.begin, begin);
        }
    }
    return bytes;
}

bool array_find_gap(const struct array *array, uint64_t begin, uint64_t end, unsigned device,
                    struct gap *gap)
{
    range_each(validity, const struct validity, range_map_find(&array->validity, begin), end) {
        if (validity->is_written && !(validity->devices & DEVICE_BIT(device))) {
            gap->begin = max_u64(validity->range.begin, begin);
            gap->end = min_u64(validity->range.end, end);
            gap->source = (unsigned)__builtin_ctz(validity->devices);
            return true;
        }
    }
    return false;
}
