// Writes and reads. Data takes one of three ways: in place, if it lies in a shared buffer; through
// the staging buffer, if it is large and there is room; or else through the socket.
#include "clients/c/client.h"

#include "protocol/frame.h"

#include <inttypes.h>

// Smaller than a message may be, so that the daemon uploads one piece while the next arrives,
// and while it is still in the processor's cache.
#define MAX_PIECE_BYTES (1 * MIB)
// What a later piece's id and offset, and "quiet", may add to the first one's header.
#define HEADER_GROWTH 64
// Below these, staging was measured to gain little or nothing over the socket.
#define MIN_STAGED_WRITE (128 * KIB)
#define MIN_STAGED_READ (512 * KIB)

struct transfer {
    grd_client *client;
    const char *operation;
    grd_id array;
    uint64_t offset;
    char *data;
    size_t size_bytes;
    enum grd_mode mode;
    bool is_placed; // by grd_set_device(); a read goes where its data is

    size_t element_size;
    bool is_shared;                     // other clients may write the array
    const struct shared_buffer *buffer; // where the data lies, if in one
    struct pending *pending;            // of the pieces so far
};

// Begins the request for the piece that starts at a byte of the data.
static bool begin_piece(const struct transfer *transfer, size_t start)
{
    grd_client *client = transfer->client;
    if (!request_begin_task(client, transfer->operation, transfer->mode) ||
        !request_put_id(client, "array", transfer->array)) {
        return false;
    }
    if (transfer->is_placed) {
        request_put_device(client, 0);
    }
    json_put_unsigned(&client->request, "offset",
                      transfer->offset + (start ? start / transfer->element_size : 0));
    return true;
}

// Begins the first piece. The range is checked here so that a transfer in pieces is refused whole.
static bool begin_transfer(struct transfer *transfer)
{
    grd_client *client = transfer->client;
    const struct array *array =
        begin_piece(transfer, 0) ? array_find(client, transfer->array) : NULL;
    if (!array) {
        return false;
    }
    const struct shared_buffer *buffer = shared_buffer_find(client, transfer->data);
    size_t size_bytes = transfer->size_bytes;
    uint64_t offset = transfer->offset;
    uint64_t count = size_bytes / dtype_size(array->dtype);
    if (!transfer->data && size_bytes) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST, "the data is NULL");
    } else if (size_bytes % dtype_size(array->dtype)) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST,
                       "%zu bytes are not a whole number of %s elements", size_bytes,
                       dtype_name(array->dtype));
    } else if (offset > array->info.count || count > array->info.count - offset) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST,
                       "%" PRIu64 " elements from offset %" PRIu64 " pass the end of array %" PRId64
                       ", which has %" PRIu64,
                       count, offset, transfer->array, array->info.count);
    } else if (buffer &&
               size_bytes > buffer->size_bytes - (size_t)(transfer->data - buffer->data)) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST,
                       "%zu bytes from byte %td pass the end of their shared buffer, which has %zu",
                       size_bytes, transfer->data - buffer->data, buffer->size_bytes);
    } else {
        transfer->element_size = dtype_size(array->dtype);
        transfer->is_shared = array->is_shared;
        transfer->buffer = buffer;
        return true;
    }
    return false;
}

static void put_buffer(const struct transfer *transfer, grd_id buffer, size_t offset, size_t size)
{
    struct buffer *request = &transfer->client->request;
    json_put_unsigned(request, "count", size / transfer->element_size);
    json_put_unsigned(request, "buffer", (uint64_t)buffer);
    json_put_unsigned(request, "buffer_offset", offset);
}

static grd_id end_in_place(const struct transfer *transfer)
{
    const struct shared_buffer *buffer = transfer->buffer;
    put_buffer(transfer, buffer->id, (size_t)(transfer->data - buffer->data), transfer->size_bytes);
    return request_end(transfer->client, NULL);
}

// Makes the piece that is begun count in the transfer's outcome.
static bool expect_piece(struct transfer *transfer)
{
    if (transfer->pending) {
        request_join(transfer->pending);
    } else {
        transfer->pending = request_expect(transfer->client);
    }
    return transfer->pending;
}

// Sends the piece that is begun, with a lease for its data. The lease ends with the reply.
static bool send_leased(const struct transfer *transfer, struct lease *lease)
{
    grd_client *client = transfer->client;
    put_buffer(transfer, client->staging.id, lease->offset, lease->size);
    client->is_heard = true;
    grd_id id = client->next_id;
    lease->request = id;
    if (request_send(client, NULL)) {
        return true;
    }
    staging_hear(&client->staging, id, false);
    return false;
}

static grd_id end_with_echo(const struct transfer *transfer)
{
    grd_id id = transfer->client->next_id - 1;
    uint64_t end = transfer->offset + transfer->size_bytes / transfer->element_size;
    return request_echo(transfer->client, transfer->operation, transfer->array, end) ? id
                                                                                     : FAILED_ID;
}

// Sends the piece of a write that starts at `*start`, and moves that past it.
static bool write_piece(struct transfer *transfer, size_t *start, size_t message_room,
                        bool is_staged)
{
    grd_client *client = transfer->client;
    size_t left = transfer->size_bytes - *start;
    struct lease *lease =
        is_staged ? staging_lease(client, min_u64(left, STAGING_PIECE_SIZE)) : NULL;
    struct iovec piece = {transfer->data + *start,
                          lease ? lease->size : min_u64(left, message_room)};
    bool is_quiet = transfer->mode == GRD_QUIET;
    bool has_echo = is_quiet && is_staged && piece.iov_len == left;
    if (!begin_piece(transfer, *start) || ((!is_quiet || has_echo) && !expect_piece(transfer))) {
        staging_return(lease);
        return false;
    }
    if (has_echo) {
        transfer->pending->is_quiet = true;
        transfer->pending->has_echo = true;
    }
    *start += piece.iov_len;
    if (!lease) {
        client->is_heard = is_staged;
        return request_send(client, &piece);
    }
    memcpy(client->staging.data + lease->offset, piece.iov_base, piece.iov_len);
    return send_leased(transfer, lease) && grd_flush(client) == 0;
}

static grd_id write_data(grd_client *client, grd_id array, uint64_t offset, const void *data,
                         size_t size_bytes, enum grd_mode mode, bool may_defer)
{
    struct transfer *transfer = &(struct transfer){
        .client = client,
        .operation = "write",
        .array = array,
        .offset = offset,
        .data = (char *)data,
        .size_bytes = size_bytes,
        .mode = mode,
        .is_placed = true,
    };
    if (!begin_transfer(transfer)) {
        return FAILED_ID;
    }
    if (transfer->buffer && may_defer) {
        return end_in_place(transfer);
    }
    size_t header_size = frame_header_size(client->request.size + HEADER_GROWTH);
    size_t room = client->max_message - min_u64(client->max_message, header_size);
    room = max_u64(min_u64(room, MAX_PIECE_BYTES) / transfer->element_size, 1) *
           transfer->element_size;
    bool is_staged = transfer->size_bytes >= MIN_STAGED_WRITE &&
                     staging_prepare(client, transfer->size_bytes, transfer->mode);
    size_t start = 0;
    do {
        if (!write_piece(transfer, &start, room, is_staged)) {
            session_reclaim_payloads(client);
            return FAILED_ID;
        }
    } while (start < transfer->size_bytes);
    if (is_staged && transfer->mode == GRD_QUIET) {
        return session_reclaim_payloads(client) ? end_with_echo(transfer) : FAILED_ID;
    }
    return request_finish(client);
}

grd_id grd_write(grd_client *client, grd_id array, uint64_t offset, const void *data,
                 size_t size_bytes, enum grd_mode mode)
{
    return write_data(client, array, offset, data, size_bytes, mode, mode == GRD_WAIT);
}

grd_id grd_write_deferred(grd_client *client, grd_id array, uint64_t offset, const void *data,
                          size_t size_bytes, enum grd_mode mode)
{
    return write_data(client, array, offset, data, size_bytes, mode, true);
}

// Asks for the piece of a read that starts at `start`: as much as the lease holds, or without one
// all the rest, through the socket.
static bool read_piece(struct transfer *transfer, size_t start, struct lease *lease)
{
    grd_client *client = transfer->client;
    if (!begin_piece(transfer, start) || !expect_piece(transfer)) {
        staging_return(lease);
        return false;
    }
    struct pending *read = transfer->pending;
    read->is_quiet = transfer->mode == GRD_QUIET;
    list_remove(&read->read_link);
    list_append(&client->reads, &read->read_link);
    if (lease) {
        read->has_echo = read->is_quiet;
        lease->destination = transfer->data + start;
        return send_leased(transfer, lease);
    }
    read->data = transfer->data + start;
    read->size_bytes = transfer->size_bytes - start;
    read->element_size = transfer->element_size;
    read->offset = transfer->offset + start / transfer->element_size;
    json_put_unsigned(&client->request, "count", read->size_bytes / transfer->element_size);
    return request_send(client, NULL);
}

// One task, which sees the array at one moment whatever comes after it.
static grd_id read_whole(struct transfer *transfer, bool is_staged)
{
    bool fits = is_staged && transfer->size_bytes <= STAGING_SIZE;
    struct lease *lease = fits ? staging_lease(transfer->client, transfer->size_bytes) : NULL;
    bool has_echo = lease && transfer->mode == GRD_QUIET;
    if (!read_piece(transfer, 0, lease)) {
        return FAILED_ID;
    }
    return has_echo ? end_with_echo(transfer) : request_finish(transfer->client);
}

// Later pieces are asked for as earlier ones make room, so nothing may change the array meanwhile.
static grd_id read_in_pieces(struct transfer *transfer)
{
    grd_client *client = transfer->client;
    for (size_t start = 0; start < transfer->size_bytes;) {
        const struct pending *read = transfer->pending;
        if (read && json_get(read->reply, "error")) {
            break;
        }
        size_t size = min_u64(transfer->size_bytes - start, STAGING_PIECE_SIZE);
        struct lease *lease = staging_lease(client, size);
        // The read has to wait for its own pieces anyway, however long a kernel holds them up.
        if (!lease && read && read->unanswered_count) {
            if (!client_is_usable(client) || !client_listen(client, -1)) {
                return FAILED_ID;
            }
            continue;
        }
        if (!read_piece(transfer, start, lease)) {
            // The caller's memory must not be written after this returns.
            staging_forget(&client->staging, transfer->data, transfer->size_bytes);
            return FAILED_ID;
        }
        start = lease ? start + size : transfer->size_bytes;
    }
    return request_finish(client);
}

grd_id grd_read(grd_client *client, grd_id array, uint64_t offset, void *data, size_t size_bytes,
                enum grd_mode mode)
{
    struct transfer transfer = {
        .client = client,
        .operation = "read",
        .array = array,
        .offset = offset,
        .data = data,
        .size_bytes = size_bytes,
        .mode = mode,
    };
    if (!begin_transfer(&transfer)) {
        return FAILED_ID;
    }
    if (transfer.buffer) {
        return end_in_place(&transfer);
    }
    bool is_staged = size_bytes >= MIN_STAGED_READ && staging_prepare(client, size_bytes, mode);
    return is_staged && mode == GRD_WAIT && !transfer.is_shared ? read_in_pieces(&transfer)
                                                                : read_whole(&transfer, is_staged);
}
