// The records of requests that have not ended and are no tasks: `request`, `waiter` and `sync`.
#include "daemon/api/beacon.h"
#include "daemon/api/module.h"
#include "daemon/api/request.h"
#include "daemon/api/shared_buffer.h"
#include "daemon/api/waiter.h"
#include "daemon/handover/loader.h"
#include "daemon/handover/saver.h"

#include <math.h>
#include <stdlib.h>

// So that it reads back as the same tree, whatever is wrong with it as a request.
static void print_tree(struct buffer *out, const cJSON *value)
{
    if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
        json_key(out, NULL);
        buffer_append_string(out, cJSON_IsArray(value) ? "[" : "{");
        for (const cJSON *member = value->child; member; member = member->next) {
            if (cJSON_IsObject(value)) {
                json_put_string(out, NULL, member->string);
                buffer_append_string(out, ":");
            }
            print_tree(out, member);
        }
        buffer_append_string(out, cJSON_IsArray(value) ? "]" : "}");
    } else if (cJSON_IsString(value)) {
        json_put_string(out, NULL, value->valuestring);
    } else if (cJSON_IsNumber(value) && isinf(value->valuedouble)) {
        json_key(out, NULL);
        buffer_append_string(out, value->valuedouble < 0 ? "-1e999" : "1e999");
    } else if (cJSON_IsNumber(value)) {
        json_put_double(out, NULL, value->valuedouble);
    } else if (cJSON_IsBool(value)) {
        json_put_flag(out, NULL, cJSON_IsTrue(value));
    } else {
        json_put_null(out, NULL);
    }
}

// `held` is NULL for a request that was already served.
static void save_request(struct saver *saver, const struct request *request,
                         const struct held *held)
{
    struct buffer *out = saver_begin(saver, "request");
    json_put_unsigned(out, "client", saver_find(saver, request->client));
    if (request->has_id) {
        json_put_unsigned(out, "id", request->id);
    }
    save_flag(saver, "quiet", request->is_quiet);
    save_flag(saver, "held", held);
    save_flag(saver, "cancelled", request->is_cancelled);
    save_flag(saver, "cancelled_by_other", request->is_cancelled_by_other);
    save_error(saver, "refusal", held ? held->refusal : NULL);
    if (request->json) {
        struct buffer text = {0};
        print_tree(&text, request->json);
        save_bytes(saver, "json", text.data, text.size);
        saver->data.failed |= text.failed;
        buffer_fini(&text);
    }
    if (request->payload) {
        save_bytes(saver, "payload", request->payload, request->payload_size);
    }
    saver_end(saver, NULL);
}

void save_unsettled(struct saver *saver, const struct client *client)
{
    for (const struct object *object = client->objects; object; object = object->hh.next) {
        struct request request = {
            .client = (struct client *)client, .id = object->id, .has_id = true};
        if (object->is_unsettled && object->kind == OBJECT_MODULE) {
            request.json = object->module->request;
            request.is_quiet = object->module->is_quiet;
            request.payload = object->module->payload.data;
            request.payload_size = object->module->payload.size;
            save_request(saver, &request, NULL);
        } else if (object->is_unsettled && object->kind == OBJECT_BUFFER) {
            cJSON *json = cJSON_CreateObject();
            cJSON_AddNumberToObject(json, "id", (double)object->id);
            cJSON_AddStringToObject(json, "op", operation_name(OPERATION_BUFFER));
            cJSON_AddNumberToObject(json, "size", (double)object->buffer->size);
            request.json = json;
            request.is_quiet = object->buffer->is_quiet;
            save_request(saver, &request, NULL);
            cJSON_Delete(json);
        }
    }
}

static struct request request_of(struct loader *loader, const cJSON *record)
{
    return (struct request){
        .client = LOADED(loader, record, client),
        .id = field_number(record, "id"),
        .has_id = json_get(record, "id"),
        .is_quiet = json_get_flag(record, "quiet"),
        .is_cancelled = json_get_flag(record, "cancelled"),
        .is_cancelled_by_other = json_get_flag(record, "cancelled_by_other"),
    };
}

void *load_request(struct loader *loader, const cJSON *record)
{
    struct request request = request_of(loader, record);
    struct error error;
    size_t size = 0;
    char *text = (char *)field_bytes(loader, record, "json", &size);
    request.json = text ? parser_read(&loader->api->parser, text, size, &error) : NULL;
    loader_require(loader, request.json || !text, error.message);
    const char *payload = field_bytes(loader, record, "payload", &request.payload_size);
    if (payload) {
        buffer_append(&request.storage, payload, request.payload_size);
        loader_require(loader, !request.storage.failed, "there is no memory for its payload");
        request.payload = request.storage.data;
    }
    struct error *refusal = field_error(loader, record, "refusal");
    if (json_get_flag(record, "held")) {
        request_hold(&request, refusal);
    } else {
        request_serve(&request, refusal);
    }
    free(refusal);
    parser_clear(&loader->api->parser);
    return NULL;
}

static void save_waiter(struct saver *saver, const struct waiter *waiter)
{
    uint64_t beacon = waiter->beacon ? save_beacon(saver, waiter->beacon) : 0;
    struct buffer *out =
        saver_begin_request(saver, "waiter", waiter->client, waiter->id, waiter->is_quiet);
    json_put_string(out, "op", operation_name(waiter->operation));
    json_put_string(out, "name", waiter->name);
    if (beacon) {
        json_put_unsigned(out, "beacon", beacon);
        json_put_unsigned(out, "after", waiter->after);
    }
    if (waiter->deadline.link.key != UINT64_MAX) {
        save_time(saver, "deadline_us", waiter->deadline.link.key);
    }
    saver_end(saver, NULL);
}

void *load_waiter(struct loader *loader, const cJSON *record)
{
    struct request request = request_of(loader, record);
    enum operation operation = OPERATION_HELLO;
    while (strcmp(operation_name(operation), json_get_string(record, "op", "")) != 0) {
        operation++;
    }
    struct beacon *beacon = operation == OPERATION_WAIT ? LOADED(loader, record, beacon) : NULL;
    struct list *queue = beacon                           ? &beacon->waiters
                         : operation == OPERATION_OPEN    ? &loader->api->openers
                         : operation == OPERATION_RESTART ? &loader->api->restarters
                                                          : &loader->api->drainers;
    uint64_t deadline_ns =
        json_get(record, "deadline_us") ? field_time_ns(record, "deadline_us") : UINT64_MAX;
    struct waiter *waiter =
        waiter_add(&request, operation, queue, json_get_string(record, "name", ""), deadline_ns);
    waiter->beacon = beacon;
    waiter->after = field_number(record, "after");
    return NULL;
}

void save_lapse(struct saver *saver, const struct lapse *lapse)
{
    if (lapse->error) {
        json_begin_object(&saver->line, "lapse");
        json_put_unsigned(&saver->line, "request", lapse->request);
        save_error(saver, "error", lapse->error);
        json_end_object(&saver->line);
    }
}

struct lapse load_lapse(struct loader *loader, const cJSON *record)
{
    const cJSON *lapse = json_get(record, "lapse");
    return (struct lapse){field_number(lapse, "request"), field_error(loader, lapse, "error")};
}

void *load_sync(struct loader *loader, const cJSON *record)
{
    struct request request = request_of(loader, record);
    sync_add(request.client, request.id, request.is_quiet, load_lapse(loader, record));
    return NULL;
}

void save_waiting(struct saver *saver, const struct client *client)
{
    for (const struct waiter *waiter = client->waiters; waiter; waiter = waiter->hh.next) {
        save_waiter(saver, waiter);
    }
    list_each(sync, &client->syncs, const struct sync, link) {
        saver_begin_request(saver, "sync", client, sync->id, sync->is_quiet);
        save_lapse(saver, &sync->lapse);
        saver_end(saver, NULL);
    }
    list_each(held, &client->held, const struct held, link) {
        save_request(saver, &held->request, held);
    }
}
