#include "daemon/api/handle.h"

#include "base/allocate.h"
#include "base/text.h"
#include "daemon/api/beacon.h"
#include "daemon/api/listing.h"
#include "daemon/api/object.h"
#include "daemon/api/request.h"

#include <stdlib.h>

struct beacon *handle_beacon(struct handle *handle)
{
    if (!handle->beacon) {
        handle->beacon = beacon_create();
    }
    return handle->beacon;
}

void handle_add_object(struct handle handle, const struct request *request)
{
    handle.listing = listing_create(&handle, request->client->number, request->id);
    object_add(request->client, request->id, OBJECT_ARRAY)->handle = handle;
}

struct handle handle_share(struct handle *handle, bool is_writable)
{
    struct handle shared = *handle;
    shared.array = array_open(handle->array);
    shared.beacon = beacon_retain(handle_beacon(handle));
    listing_retain(shared.listing);
    shared.shape = allocate_copy(handle->shape, handle->rank * sizeof(*handle->shape));
    shared.is_read_only = !is_writable;
    shared.is_opened = true;
    return shared;
}

void handle_fini(struct handle *handle)
{
    if (handle->beacon && !handle->is_opened) {
        beacon_drop_keeper(handle->beacon);
    }
    if (handle->beacon) {
        beacon_release(handle->beacon);
    }
    if (handle->array) {
        listing_release(handle->listing);
        array_close(handle->array);
    }
    free(handle->shape);
}

bool handle_check_write(const struct handle *handle, struct error *error)
{
    return !handle->is_read_only ||
           FAIL(error, ERROR_FORBIDDEN,
                "the array is read-only, since it was not published as \"writable\"");
}

void shape_put(enum dtype dtype, const uint64_t *shape, size_t rank, struct buffer *out)
{
    json_put_string(out, "dtype", dtype_name(dtype));
    json_begin_array(out, "shape");
    for (size_t i = 0; i < rank; i++) {
        json_put_unsigned(out, NULL, shape[i]);
    }
    json_end_array(out);
}

void handle_put(const struct handle *handle, struct buffer *out)
{
    shape_put(handle->dtype, handle->shape, handle->rank, out);
    json_put_string(out, "order", handle->is_column_major ? "F" : "C");
    json_put_flag(out, "writable", !handle->is_read_only);
    json_put_flag(out, "exportable", handle->array->is_exportable);
    json_put_unsigned(out, "version", handle->beacon->version);
}

static bool measure(const cJSON *shape, enum dtype dtype, uint64_t *count, struct error *error)
{
    // As in NumPy, the other lengths must multiply out even if one is zero.
    uint64_t size = dtype_size(dtype);
    bool is_empty = false;
    for (const cJSON *length = shape->child; length; length = length->next) {
        is_empty |= length->valuedouble == 0;
        if (__builtin_mul_overflow(size, max_u64(1, (uint64_t)length->valuedouble), &size) ||
            size > INT64_MAX) {
            return FAIL(error, ERROR_BAD_REQUEST, "array: the size of \"shape\" overflows");
        }
    }
    *count = is_empty ? 0 : size / dtype_size(dtype);
    return true;
}

// What the array would take, once made.
static bool check_size(const struct memory *memory, uint64_t footprint, struct error *error)
{
    const struct pool *largest = memory->pools;
    for (unsigned i = 1; i < memory->device_count; i++) {
        largest =
            memory->pools[i].budget_bytes > largest->budget_bytes ? &memory->pools[i] : largest;
    }
    return footprint <= largest->budget_bytes ||
           FAIL(error, ERROR_OUT_OF_MEMORY, "\"shape\" needs %s, but no device has more than %s%s",
                text_size(footprint).text, text_size(largest->budget_bytes).text,
                largest->budget_bytes < largest->device->info.memory_bytes ? " (device_memory)"
                                                                           : "");
}

bool serve_array(struct request *request, struct error *error)
{
    struct client *client = request->client;
    const cJSON *shape = json_get(request->json, "shape");
    struct handle handle = {
        .dtype = dtype_parse(json_get_string(request->json, "dtype", "")),
        .alignment = BLOCK_ALIGNMENT,
        .is_column_major = json_get_string(request->json, "order", "C")[0] == 'F',
    };
    if (!measure(shape, handle.dtype, &handle.count, error)) {
        return false;
    }
    uint64_t size = handle.count * dtype_size(handle.dtype);
    bool is_exportable = json_get_flag(request->json, "exportable");
    uint64_t footprint = array_footprint(client->account->memory, size, is_exportable);
    if (!check_size(client->account->memory, footprint, error) ||
        (is_exportable && !user_check_room(client->owner, LIMIT_DESCRIPTORS, error)) ||
        !request_ask_quota(request, footprint, error)) {
        return request->is_put_off || FAIL_AT(error, "array: ");
    }
    if (is_exportable) {
        beacon_charge(handle_beacon(&handle), client->owner);
    }
    handle.array = is_exportable ? array_create_exportable(client->account, size)
                                 : array_create(client->account, size);
    handle.shape = allocate_array((size_t)cJSON_GetArraySize(shape), sizeof(uint64_t));
    for (const cJSON *length = shape->child; length; length = length->next) {
        handle.shape[handle.rank++] = (uint64_t)length->valuedouble;
    }
    handle_add_object(handle, request);
    reply_ok(client, request->id, request->is_quiet);
    return true;
}

bool slice_parse(const struct client *client, const cJSON *json, struct slice *slice,
                 struct error *error)
{
    struct object *object = object_named(client, json, OBJECT_ARRAY, error);
    if (!object) {
        return false;
    }
    slice->handle = &object->handle;
    slice->offset = json_get_unsigned(json, "offset", 0);
    uint64_t length = slice->handle->count;
    if (slice->offset > length) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "\"offset\" %ju is past the end of an array of %ju elements", slice->offset,
                    length);
    }
    return slice_resize(slice, json_get_unsigned(json, "count", length - slice->offset), error);
}

bool slice_resize(struct slice *slice, uint64_t count, struct error *error)
{
    slice->count = count;
    return count <= slice->handle->count - slice->offset ||
           FAIL(error, ERROR_BAD_REQUEST,
                "a count of %ju from offset %ju runs past the end of an array of %ju elements",
                count, slice->offset, slice->handle->count);
}

struct use slice_use(const struct slice *slice, enum access access)
{
    size_t size = dtype_size(slice->handle->dtype);
    return (struct use){
        .resource = &slice->handle->array->resource,
        .begin = slice->offset * size,
        .end = (slice->offset + slice->count) * size,
        .access = access,
    };
}
