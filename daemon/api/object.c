#include "daemon/api/object.h"

#include "base/allocate.h"
#include "base/text.h"
#include "daemon/api/module.h"
#include "daemon/api/request.h"

#include <stdlib.h>

// Fibonacci hashing: one multiplication, where uthash's own takes dozens of steps.
static unsigned id_hash(uint64_t id)
{
    return (unsigned)(id * 0x9e3779b97f4a7c15 >> 32);
}

struct object *object_add(struct client *client, uint64_t id)
{
    struct object *object = allocate(sizeof(*object));
    object->id = id;
    HASH_ADD_BYHASHVALUE(hh, client->objects, id, sizeof(id), id_hash(id), object);
    return object;
}

struct object *object_find(const struct client *client, uint64_t id)
{
    struct object *object = NULL;
    HASH_FIND_BYHASHVALUE(hh, client->objects, &id, sizeof(id), id_hash(id), object);
    return object;
}

static void object_destroy(struct object *object, const struct error *error)
{
    if (object->module) {
        module_destroy(object->module, error);
    } else {
        array_close(object->handle.array);
        free(object->handle.shape);
    }
    free(object);
}

void objects_clear(struct client *client, const struct error *error)
{
    struct object *object = client->objects;
    HASH_CLEAR(hh, client->objects);
    for (struct object *next; object; object = next) {
        next = object->hh.next;
        object_destroy(object, error);
    }
}

bool serve_free(struct request *request, struct error *error)
{
    struct client *client = request->client;
    uint64_t id = json_get_unsigned(request->json, "object", 0);
    struct object *object = object_find(client, id);
    if (!object) {
        return FAIL(error, ERROR_NOT_FOUND, "free: there is no object %ju", id);
    }
    HASH_DELETE(hh, client->objects, object);
    object_destroy(object, NULL);
    sched_poke(client->entity.sched);
    reply_ok(client, request->id, request->is_quiet);
    return true;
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
    const struct memory *memory = client->account->memory;
    uint64_t size = handle.count * dtype_size(handle.dtype);
    uint64_t largest = 0;
    for (unsigned i = 0; i < memory->device_count; i++) {
        largest = max_u64(largest, memory->pools[i].device->info.memory_bytes);
    }
    if (size > largest) {
        return FAIL(error, ERROR_OUT_OF_MEMORY,
                    "array: \"shape\" needs %s, but no device has more than %s",
                    text_size(size).text, text_size(largest).text);
    }
    handle.array = array_create(client->account, size);
    handle.shape = allocate_array((size_t)cJSON_GetArraySize(shape), sizeof(uint64_t));
    for (const cJSON *length = shape->child; length; length = length->next) {
        handle.shape[handle.rank++] = (uint64_t)length->valuedouble;
    }
    object_add(client, request->id)->handle = handle;
    reply_ok(client, request->id, request->is_quiet);
    return true;
}

bool slice_parse(const struct client *client, const cJSON *json, struct slice *slice,
                 struct error *error)
{
    uint64_t id = json_get_unsigned(json, "array", 0);
    const struct object *object = object_find(client, id);
    if (!object) {
        return FAIL(error, ERROR_NOT_FOUND, "there is no array %ju", id);
    }
    if (object->module) {
        return FAIL(error, ERROR_BAD_REQUEST, "\"array\" is %ju, which is a module", id);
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
