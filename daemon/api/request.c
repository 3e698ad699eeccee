#include "daemon/api/request.h"

#include "base/allocate.h"
#include "daemon/api/module.h"
#include "daemon/api/sync.h"
#include "protocol/frame.h"

#include <stdlib.h>

struct held {
    struct list link;
    struct request request;
    struct error *refusal; // it waits only to be refused in its turn
    uint64_t size;
};

static request_handler *const handlers[] = {
#define X(constant, name) serve_##name,
    PROTOCOL_OPERATIONS(X)
#undef X
};

static void refuse(struct request *request, const struct error *error)
{
    struct client *client = request->client;
    reply_error(client, request->has_id ? &request->id : NULL, error);
    if (request->is_quiet) {
        // The client is not listening, and its later tasks may count on this one.
        uint64_t id = request->has_id ? request->id : client->next_id;
        client->poisoned_by = client->is_poisoned ? client->poisoned_by : id;
        client->is_poisoned = true;
        lapse_note_refusal(client, id, error);
    }
}

static bool admit_and_serve(struct request *request, struct error *error)
{
    struct client *client = request->client;
    const struct schema *schema = client->api->schema;
    enum operation operation = OPERATION_HELLO;
    if (client->is_dismissed || client->api->is_stopping) {
        return client->api->is_stopping
                   ? FAIL(error, ERROR_CANCELLED, "the daemon is stopping")
                   : FAIL(error, ERROR_UNAUTHORIZED, "this connection was not admitted");
    }
    if (!schema_check_request(schema, request->json, request->payload, &operation, error)) {
        return false;
    }
    if (!client->name && operation != OPERATION_HELLO) {
        return FAIL(error, client->peer.is_local ? ERROR_BAD_REQUEST : ERROR_UNAUTHORIZED,
                    "the first request must be \"hello\", with id 0");
    }
    if (client->is_poisoned && schema_is_task(schema, operation)) {
        return FAIL(error, ERROR_DEPENDENCY_FAILED,
                    "quiet request %ju was refused, so tasks are refused until the next sync",
                    client->poisoned_by);
    }
    return handlers[operation](request, error);
}

static void serve(struct request *request, const struct error *refusal)
{
    struct error error;
    if (refusal || !admit_and_serve(request, &error)) {
        refuse(request, refusal ? refusal : &error);
    }
}

static bool is_outbox_full(const struct client *client)
{
    return outbox_size(&client->outbox) >= client_settings(client)->max_unsent;
}

static bool must_wait(const struct request *request)
{
    return is_outbox_full(request->client) || module_holds_up(request);
}

static bool may_pass(const struct request *request)
{
    const char *name = json_get_string(request->json, "op", "");
    return !is_outbox_full(request->client) &&
           (strcmp(name, operation_name(OPERATION_STATUS)) == 0 ||
            strcmp(name, operation_name(OPERATION_CANCEL)) == 0);
}

// Until hello has succeeded, any id may be tried again.
static bool take_id(struct request *request, struct error *error)
{
    struct client *client = request->client;
    request->has_id = schema_read_id(request->json, &request->id, error);
    if (!request->has_id || !client->name) {
        return request->has_id;
    }
    if (request->id < client->next_id) {
        return FAIL(error, ERROR_BAD_REQUEST, "\"id\" must increase, but %ju follows %ju",
                    request->id, client->next_id - 1);
    }
    client->next_id = request->id + 1;
    return true;
}

static void request_fini(struct request *request)
{
    cJSON_Delete(request->json);
    buffer_fini(&request->storage);
}

// Takes what the request holds, which is about `size` bytes.
static void receive(struct request *request, uint64_t size, const struct error *refusal)
{
    struct client *client = request->client;
    struct error error;
    request->is_quiet = json_get_flag(request->json, "quiet");
    if (!take_id(request, &error) && !refusal) {
        refusal = &error;
    }
    if (list_is_empty(&client->held) ? !must_wait(request) : may_pass(request)) {
        serve(request, refusal);
        request_fini(request);
        return;
    }
    struct held *held = allocate(sizeof(*held));
    held->request = *request;
    held->refusal = refusal ? allocate_copy(refusal, sizeof(*refusal)) : NULL;
    held->size = sizeof(*held) + size;
    list_append(&client->held, &held->link);
    client->queued++;
    client->queued_bytes += held->size;
}

static void release_first(struct client *client, const struct error *refusal)
{
    struct held *held = list_pop(&client->held, struct held, link);
    client->queued--;
    client->queued_bytes -= held->size;
    serve(&held->request, refusal ? refusal : held->refusal);
    request_fini(&held->request);
    free(held->refusal);
    free(held);
}

bool requests_resume(struct client *client)
{
    bool has_served = false;
    for (struct held *first;
         (first = list_first(&client->held, struct held, link)) && !must_wait(&first->request);) {
        release_first(client, NULL);
        has_served = true;
    }
    return has_served;
}

void requests_refuse_held(struct client *client, const struct error *error)
{
    while (!list_is_empty(&client->held)) {
        release_first(client, error);
    }
}

size_t requests_cancel_held(struct client *client, uint64_t before, uint64_t id, const char *tag)
{
    const struct schema *schema = client->api->schema;
    size_t count = 0;
    list_each(held, &client->held, struct held, link) {
        struct request *request = &held->request;
        enum operation operation = OPERATION_HELLO;
        struct error error;
        bool is_meant =
            tag ? strcmp(json_get_string(request->json, "tag", ""), tag) == 0 : request->id == id;
        if (is_meant && request->id < before && !request->is_cancelled && !held->refusal &&
            schema_check_request(schema, request->json, request->payload, &operation, &error) &&
            schema_is_task(schema, operation)) {
            request->is_cancelled = true;
            count++;
        }
    }
    return count;
}

// A parsed request takes several times the room of its text.
#define PARSED_GROWTH 8

void client_receive_text(struct client *client, const char *text, size_t size)
{
    struct error error;
    cJSON *json = json_parse(text, size, &error);
    client->api->now_ns = clock_now_ns();
    client_touch(client);
    if (!cJSON_IsArray(json)) {
        receive(&(struct request){.client = client, .json = json}, size * PARSED_GROWTH,
                json ? NULL : &error);
        return;
    }
    size_t share = size * PARSED_GROWTH / max_u64(1, (uint64_t)cJSON_GetArraySize(json));
    while (json->child) {
        cJSON *item = cJSON_DetachItemViaPointer(json, json->child);
        receive(&(struct request){.client = client, .json = item}, share, NULL);
    }
    cJSON_Delete(json);
}

static bool read_frame(struct request *request, const struct buffer *message, struct error *error)
{
    struct frame frame;
    if (!frame_parse(&frame, message->data, message->size, error)) {
        return false;
    }
    request->json = json_parse(frame.json, frame.json_size, error);
    request->payload = frame.payload;
    request->payload_size = frame.payload_size;
    return request->json != NULL;
}

void client_receive_binary(struct client *client, struct buffer *message)
{
    struct error error;
    struct request request = {.client = client, .storage = *message};
    *message = (struct buffer){0};
    client->api->now_ns = clock_now_ns();
    client_touch(client);
    bool is_read = read_frame(&request, &request.storage, &error);
    receive(&request, request.storage.capacity, is_read ? NULL : &error);
}

void client_refuse_message(struct client *client, const struct buffer *start, bool is_binary,
                           const struct error *error)
{
    struct request request = {.client = client};
    struct error unreadable;
    if (is_binary) {
        read_frame(&request, start, &unreadable);
    }
    request.payload = NULL;
    client_touch(client);
    receive(&request, 0, error);
}
