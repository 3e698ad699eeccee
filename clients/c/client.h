// The inside of a client. An operation writes its fields into `request`, between request_begin()
// and request_end(); the request then joins the batch or goes out. Each request whose reply matters
// has a `struct pending`, which the reply completes and a wait collects.
#pragma once

#include "base/list.h"
#include "clients/c/failure.h"
#include "clients/c/websocket.h"
#include "protocol/dtype.h"

#define FAILED_ID ((grd_id)-1)

// The key of the client's search trees.
struct id_span {
    grd_id first;
    grd_id last;
};

struct pending {
    struct id_span ids; // several for a write that was split
    uint64_t unanswered_count;
    cJSON *reply; // the first error, else the latest success
    bool is_sync;
    struct failure refusal; // for a sync: what the library refused before it

    // For a read.
    struct list read_link;
    bool is_quiet; // nobody will collect it
    char *data;
    size_t size_bytes;
    size_t received_bytes;
    size_t element_size;
    uint64_t offset;
};

// What transfers need to know about an array.
struct array {
    struct id_span ids;
    enum dtype dtype;
    uint64_t count; // UINT64_MAX if only the daemon knows
};

struct grd_client {
    struct websocket websocket;
    struct failure last_failure;
    struct failure fatal;   // why the connection is of no more use
    struct failure refusal; // the first quiet request since the last sync that was never sent
    struct failure logged;  // the earliest error with a log that no sync has covered
    bool is_in_callback;
    struct grd_callbacks callbacks;

    cJSON *greeting; // the reply to hello
    struct grd_device *devices;
    size_t device_count;
    uint64_t max_message;

    grd_id next_id;
    char *tag;
    struct buffer request;
    enum grd_mode mode; // of that request
    struct buffer batch;
    size_t batch_count;
    size_t batch_limit;

    void *pending;     // a tsearch() tree
    void *arrays;      // likewise
    struct list reads; // unanswered, oldest first
    cJSON *reply;
    struct buffer reply_text;
};

// client.c

// Records why a call fails, and gives FAILED_ID.
grd_id client_fail(grd_client *client, enum grd_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
// Gives up the connection, for the reason that its WebSocket has. Gives false.
bool client_lose(grd_client *client);
// Whether the client may send or wait now.
bool client_is_usable(grd_client *client);

// ids.c: trees of structs that begin with a `struct id_span`

// Gives a zeroed item of `size` bytes, or NULL.
void *ids_add(void **tree, struct id_span ids, size_t size);
void *ids_find(void *const *tree, grd_id id);
// Gives the item, if there is one, for the caller to free.
void *ids_take(void **tree, grd_id id);

// request.c

// Both give false if the request cannot be made. A task also gets the client's tag.
bool request_begin(grd_client *client, const char *operation, enum grd_mode mode);
bool request_begin_task(grd_client *client, const char *operation, enum grd_mode mode);
// Abandons the request that was begun, and gives FAILED_ID.
grd_id request_refuse(grd_client *client, enum grd_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
// Refuses it unless `id` can name something.
bool request_put_id(grd_client *client, const char *key, grd_id id);
// Refuses it if `text` is NULL.
bool request_put_string(grd_client *client, const char *key, const char *text);

// Ends the request as its mode asks, and gives the operation's result. `payload` may be NULL.
grd_id request_end(grd_client *client, const struct iovec *payload);

// The steps of request_end(), for operations that need more. The replies to this request and to the
// `count - 1` after it will share one outcome.
struct pending *request_expect(grd_client *client, uint64_t count);
bool request_send(grd_client *client, const struct iovec *payload);
grd_id request_finish(grd_client *client);
// Sends the batch, and makes the next ones small again.
bool request_flush(grd_client *client);

// reply.c

bool reply_deliver(struct websocket *websocket, bool is_binary, const char *data, size_t size);
void pending_free(void *pending);

// event.c

void event_deliver(grd_client *client, const char *name, const cJSON *event);

// value.c: each refuses the request, and gives false, if the value is of the wrong kind

bool value_put(grd_client *client, const char *key, const struct grd_value *value);
// As members of the object that is open.
bool value_put_range(grd_client *client, const char *role, const struct grd_value *value);
