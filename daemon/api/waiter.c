#include "daemon/api/waiter.h"

#include "base/allocate.h"
#include "daemon/api/object.h"
#include "daemon/api/sync.h"

#include <stdlib.h>

static void set_cancelled(struct error *error)
{
    error_set(error, ERROR_CANCELLED, "cancelled by its client");
}

struct waiter *waiter_create(const struct request *request, struct list *queue, struct error *error)
{
    if (request->is_cancelled) {
        set_cancelled(error);
        return NULL;
    }
    struct client *client = request->client;
    const char *name = json_get_string(request->json, "name", "");
    struct waiter *waiter = allocate(sizeof(*waiter) + strlen(name) + 1);
    waiter->client = client;
    waiter->id = request->id;
    waiter->is_quiet = request->is_quiet;
    memcpy(waiter->name, name, strlen(name) + 1);
    list_append(queue, &waiter->link);
    list_append(&client->waiters, &waiter->in_client);
    client->queued++;

    uint64_t timeout_ms = json_get_unsigned(request->json, "timeout_ms", UINT64_MAX);
    heap_insert(&client->api->deadlines, &waiter->in_deadlines,
                timeout_ms == UINT64_MAX ? UINT64_MAX
                                         : client->api->now_ns + timeout_ms * NS_PER_MS);
    return waiter;
}

static void waiter_destroy(struct waiter *waiter)
{
    struct client *client = waiter->client;
    list_remove(&waiter->link);
    list_remove(&waiter->in_client);
    heap_remove(&client->api->deadlines, &waiter->in_deadlines);
    client->queued--;
    client_touch(client);
    free(waiter);
}

struct buffer *waiter_begin_reply(const struct waiter *waiter)
{
    return reply_begin(waiter->client, waiter->id);
}

void waiter_succeed(struct waiter *waiter)
{
    reply_end(waiter->client, waiter->is_quiet);
    waiter_destroy(waiter);
}

void waiter_fail(struct waiter *waiter, const struct error *error)
{
    reply_error(waiter->client, &waiter->id, error);
    if (waiter->is_quiet) {
        lapse_note_refusal(waiter->client, waiter->id, error);
    }
    if (waiter->object) {
        object_remove(waiter->client, waiter->object);
    }
    waiter_destroy(waiter);
}

size_t waiters_cancel(struct client *client, uint64_t id)
{
    list_each(waiter, &client->waiters, struct waiter, in_client) {
        if (waiter->id == id) {
            struct error error;
            set_cancelled(&error);
            waiter_fail(waiter, &error);
            return 1;
        }
    }
    return 0;
}

void waiters_clear(struct client *client, const struct error *error)
{
    list_each_safe(waiter, &client->waiters, struct waiter, in_client) {
        waiter_fail(waiter, error);
    }
}

uint64_t waiters_expire(struct api *api, uint64_t now_ns)
{
    struct heap_link *next = NULL;
    while ((next = heap_top(&api->deadlines)) && next->key <= now_ns) {
        struct waiter *waiter = CONTAINER_OF(next, struct waiter, in_deadlines);
        struct error error;
        if (waiter->object) {
            error_set(&error, ERROR_TIMEOUT, "open: nobody published \"%s\" in time", waiter->name);
        } else {
            error_set(&error, ERROR_TIMEOUT, "wait: the array's version did not pass %ju in time",
                      waiter->after);
        }
        waiter_fail(waiter, &error);
    }
    return next ? next->key : UINT64_MAX;
}
