// Arrays: making them, and moving data in and out. The client remembers each array's type and
// length, which turn the caller's bytes into the protocol's elements.
#include "clients/c/client.h"

#include "protocol/frame.h"

#include <inttypes.h>
#include <stdlib.h>

// Smaller than a message may be, so that the daemon uploads one piece while the next arrives.
#define MAX_PIECE_BYTES (4 * MIB)
// What a later piece's id and offset may add to the first one's header.
#define HEADER_GROWTH 64

// Puts the type in the request, and remembers the array that this will create.
static bool put_new_array(grd_client *client, enum grd_dtype type, uint64_t count)
{
    static const enum dtype dtypes[] = {
#define X(constant, name, size, kind) [GRD_##constant] = DTYPE_##constant,
        PROTOCOL_TYPES(X)
#undef X
    };
    if ((size_t)type >= COUNT_OF(dtypes) || dtypes[type] == DTYPE_NONE) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST, "%d is not a grd_dtype", (int)type);
        return false;
    }
    struct id_span ids = {client->next_id, client->next_id};
    struct array *array = ids_add(&client->arrays, ids, sizeof(*array));
    if (!array) {
        request_refuse(client, GRD_ERROR_OUT_OF_MEMORY, "no memory for the array's handle");
        return false;
    }
    array->dtype = dtypes[type];
    array->count = count;
    json_put_string(&client->request, "dtype", dtype_name(array->dtype));
    return true;
}

grd_id grd_array(grd_client *client, enum grd_dtype dtype, const uint64_t *shape, size_t rank,
                 enum grd_order order, enum grd_mode mode)
{
    if (!request_begin(client, "array", mode)) {
        return FAILED_ID;
    }
    if (order != GRD_ROW_MAJOR && order != GRD_COLUMN_MAJOR) {
        return request_refuse(client, GRD_ERROR_BAD_REQUEST, "%d is not a grd_order", (int)order);
    }
    json_put_string(&client->request, "order", order == GRD_ROW_MAJOR ? "C" : "F");
    // The daemon refuses a shape whose product overflows.
    uint64_t count = 1;
    json_begin_array(&client->request, "shape");
    for (size_t i = 0; i < rank; i++) {
        json_put_unsigned(&client->request, NULL, shape[i]);
        count *= shape[i];
    }
    json_end_array(&client->request);
    return put_new_array(client, dtype, count) ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_vector(grd_client *client, enum grd_dtype dtype, uint64_t count, enum grd_mode mode)
{
    return grd_array(client, dtype, &count, 1, GRD_ROW_MAJOR, mode);
}

grd_id grd_symbol(grd_client *client, grd_id module, const char *name, enum grd_dtype dtype,
                  enum grd_mode mode)
{
    bool is_ready =
        request_begin(client, "symbol", mode) && request_put_id(client, "module", module) &&
        request_put_string(client, "name", name) && put_new_array(client, dtype, UINT64_MAX);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_free(grd_client *client, grd_id object, enum grd_mode mode)
{
    if (!request_begin(client, "free", mode) || !request_put_id(client, "object", object)) {
        return FAILED_ID;
    }
    free(ids_take(&client->arrays, object));
    return request_end(client, NULL);
}

static bool begin_transfer(grd_client *client, const char *operation, grd_id array, uint64_t offset,
                           enum grd_mode mode)
{
    if (!request_begin_task(client, operation, mode) || !request_put_id(client, "array", array)) {
        return false;
    }
    json_put_unsigned(&client->request, "offset", offset);
    return true;
}

// Gives the size of an element, or refuses the request and gives 0. The range is checked here so
// that a write which is split is refused whole.
static size_t check_transfer(grd_client *client, grd_id id, uint64_t offset, const void *data,
                             size_t size_bytes)
{
    const struct array *array = ids_find(&client->arrays, id);
    if (!array) {
        request_refuse(client, GRD_ERROR_NOT_FOUND,
                       "there is no array %" PRId64 ": it was refused, freed or never made", id);
        return 0;
    }
    size_t element_size = dtype_size(array->dtype);
    uint64_t count = size_bytes / element_size;
    if (!data && size_bytes) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST, "the data is NULL");
    } else if (size_bytes % element_size) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST,
                       "%zu bytes are not a whole number of %s elements", size_bytes,
                       dtype_name(array->dtype));
    } else if (offset > array->count || count > array->count - offset) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST,
                       "%" PRIu64 " elements from offset %" PRIu64 " pass the end of array %" PRId64
                       ", which has %" PRIu64,
                       count, offset, id, array->count);
    } else {
        return element_size;
    }
    return 0;
}

grd_id grd_write(grd_client *client, grd_id array, uint64_t offset, const void *data,
                 size_t size_bytes, enum grd_mode mode)
{
    if (!begin_transfer(client, "write", array, offset, mode)) {
        return FAILED_ID;
    }
    size_t element_size = check_transfer(client, array, offset, data, size_bytes);
    if (!element_size) {
        return FAILED_ID;
    }
    size_t header_size = frame_header_size(client->request.size + HEADER_GROWTH);
    size_t room = client->max_message - min_u64(client->max_message, header_size);
    size_t piece_size = max_u64(min_u64(room, MAX_PIECE_BYTES) / element_size, 1) * element_size;
    size_t piece_count = max_u64((size_bytes + piece_size - 1) / piece_size, 1);
    if (mode != GRD_QUIET && !request_expect(client, piece_count)) {
        return FAILED_ID;
    }
    for (size_t i = 0; i < piece_count; i++) {
        size_t start = i * piece_size;
        struct iovec piece = {(char *)data + start, min_u64(piece_size, size_bytes - start)};
        bool is_begun =
            i == 0 || begin_transfer(client, "write", array, offset + start / element_size, mode);
        if (!is_begun || !request_send(client, &piece)) {
            return FAILED_ID;
        }
    }
    return request_finish(client);
}

grd_id grd_read(grd_client *client, grd_id array, uint64_t offset, void *data, size_t size_bytes,
                enum grd_mode mode)
{
    if (!begin_transfer(client, "read", array, offset, mode)) {
        return FAILED_ID;
    }
    size_t element_size = check_transfer(client, array, offset, data, size_bytes);
    struct pending *read = element_size ? request_expect(client, 1) : NULL;
    if (!read) {
        return FAILED_ID;
    }
    read->is_quiet = mode == GRD_QUIET;
    read->data = data;
    read->size_bytes = size_bytes;
    read->element_size = element_size;
    read->offset = offset;
    list_append(&client->reads, &read->read_link);
    json_put_unsigned(&client->request, "count", size_bytes / element_size);
    return request_send(client, NULL) ? request_finish(client) : FAILED_ID;
}

grd_id grd_fill(grd_client *client, struct grd_value to, struct grd_value value, enum grd_mode mode)
{
    bool is_ready = request_begin_task(client, "fill", mode) &&
                    value_put_range(client, "what is filled", &to) &&
                    value_put(client, "value", &value);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_copy(grd_client *client, struct grd_value to, struct grd_value from, enum grd_mode mode)
{
    bool is_ready = request_begin_task(client, "copy", mode) && value_put(client, "to", &to) &&
                    value_put(client, "from", &from);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}
