#include "daemon/api/waiter.h"

#include "base/allocate.h"
#include "daemon/api/object.h"
#include "daemon/api/sync.h"

#include <stdlib.h>

static void set_cancelled(struct error *error)
{
    error_set(error, ERROR_CANCELLED, "cancelled by its client");
}

static void time_out(struct alarm *deadline)
{
    struct waiter *waiter = CONTAINER_OF(deadline, struct waiter, deadline);
    struct error error;
    if (waiter->operation == OPERATION_OPEN) {
        error_set(&error, ERROR_TIMEOUT, "open: nobody published \"%s\" in time", waiter->name);
    } else {
        error_set(&error, ERROR_TIMEOUT, "wait: the array's version did not pass %ju in time",
                  waiter->after);
    }
    waiter_fail(waiter, &error);
}

struct waiter *waiter_add(const struct request *request, enum operation operation,
                          struct list *queue, const char *name, uint64_t deadline_ns)
{
    struct client *client = request->client;
    struct waiter *waiter = allocate(sizeof(*waiter) + strlen(name) + 1);
    waiter->client = client;
    waiter->id = request->id;
    waiter->is_quiet = request->is_quiet;
    waiter->operation = operation;
    memcpy(waiter->name, name, strlen(name) + 1);
    list_append(queue, &waiter->link);
    HASH_ADD(hh, client->waiters, id, sizeof(waiter->id), waiter);
    user_take(client->owner, LIMIT_WAITERS);
    client->queued++;
    alarm_set(&waiter->deadline, &client->api->alarms, deadline_ns, time_out);
    if (operation == OPERATION_OPEN) {
        waiter->object = object_add(client, request->id, OBJECT_ARRAY);
        object_unsettle(client, waiter->object);
    }
    return waiter;
}

struct waiter *waiter_create(const struct request *request, enum operation operation,
                             struct list *queue, struct error *error)
{
    if (request->is_cancelled) {
        set_cancelled(error);
        return NULL;
    }
    if (!user_check_room(request->client->owner, LIMIT_WAITERS, error)) {
        error_prefix(error, "%s: ", operation_name(operation));
        return NULL;
    }
    uint64_t timeout_ms = json_get_unsigned(request->json, "timeout_ms", UINT64_MAX);
    uint64_t now_ns = request->client->api->now_ns;
    return waiter_add(request, operation, queue, json_get_string(request->json, "name", ""),
                      timeout_ms == UINT64_MAX ? UINT64_MAX : now_ns + timeout_ms * NS_PER_MS);
}

static void waiter_destroy(struct waiter *waiter)
{
    struct client *client = waiter->client;
    list_remove(&waiter->link);
    HASH_DELETE(hh, client->waiters, waiter);
    user_give(client->owner, LIMIT_WAITERS);
    alarm_cancel(&waiter->deadline, &client->api->alarms);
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
    struct waiter *waiter = NULL;
    HASH_FIND(hh, client->waiters, &id, sizeof(id), waiter);
    if (!waiter) {
        return 0;
    }
    struct error error;
    set_cancelled(&error);
    waiter_fail(waiter, &error);
    return 1;
}

void waiters_clear(struct client *client, const struct error *error)
{
    for (struct waiter *waiter = client->waiters, *next; waiter; waiter = next) {
        next = waiter->hh.next;
        waiter_fail(waiter, error);
    }
}
