// Clients, from their connection until their last task has ended.
#include "base/allocate.h"
#include "daemon/api/client.h"
#include "daemon/api/events.h"
#include "daemon/api/object.h"
#include "daemon/api/publication.h"
#include "daemon/api/request.h"
#include "daemon/api/waiter.h"
#include "daemon/api/work.h"

#include <assert.h>
#include <stdlib.h>

#define RECENT_TASKS 1024
#define STRANGER_MAX_MESSAGE MIB // over TCP, until the token is shown

struct api *api_create(const struct api_options *options)
{
    struct api *api = allocate(sizeof(*api));
    api->options = *options;
    api->schema = schema_create();
    api->started_ns = clock_now_ns();
    list_init(&api->clients);
    list_init(&api->touched);
    list_init(&api->watchers);
    list_init(&api->recent);
    list_init(&api->openers);
    return api;
}

void api_destroy(struct api *api)
{
    assert(api_is_idle(api));
    works_forget(api, 0);
    heap_fini(&api->deadlines);
    schema_destroy(api->schema);
    parser_fini(&api->parser);
    free(api);
}

struct client *api_connect(struct api *api, struct peer peer, struct channel *channel)
{
    struct client *client = allocate(sizeof(*client));
    client->api = api;
    client->channel = channel;
    client->peer = peer;
    client->number = ++api->last_client_number;
    client->account = account_create(&api->options.sched->memory);
    entity_init(&client->entity, api->options.sched, &work_entity_ops, PRIORITY_NORMAL);
    outbox_init(&client->outbox);
    list_init(&client->in_touched);
    list_init(&client->held);
    list_init(&client->pending);
    list_init(&client->syncs);
    list_init(&client->publications);
    list_init(&client->waiters);
    events_init(client);
    list_append(&api->clients, &client->in_api);
    client_touch(client);
    return client;
}

static void client_destroy(struct client *client)
{
    free(client->lapse.error);
    events_fini(client);
    entity_fini(&client->entity);
    account_release(client->account);
    outbox_fini(&client->outbox);
    list_remove(&client->in_api);
    list_remove(&client->in_touched);
    free(client->user);
    free(client->name);
    free(client);
}

void client_touch(struct client *client)
{
    if (list_is_empty(&client->in_touched)) {
        list_append(&client->api->touched, &client->in_touched);
    }
}

// Ends everything of a client's that has not reached a device.
static void client_dismiss(struct client *client, const struct error *error)
{
    client->is_dismissed = true;
    list_each(task, &client->entity.tasks, struct task, in_entity) {
        sched_cancel(task, error);
    }
    waiters_clear(client, error);
    objects_clear(client, error);
    publications_leave(client);
    requests_refuse_held(client, error);
    client_touch(client);
}

void client_disconnect(struct client *client)
{
    if (client->name) {
        log_debug(LOG_API, "client %ju (%s) has left", client->number, client->name);
    }
    struct error error;
    error_set(&error, ERROR_CANCELLED, "its client has left");
    client->channel = NULL;
    events_unsubscribe(client);
    client_dismiss(client, &error);
}

void api_stop(struct api *api)
{
    struct error error;
    error_set(&error, ERROR_CANCELLED, "the daemon is stopping");
    api->is_stopping = true;
    list_each(client, &api->clients, struct client, in_api) {
        waiters_clear(client, &error);
    }
    list_each(client, &api->clients, struct client, in_api) {
        client_dismiss(client, &error);
    }
    publications_clear(api);
}

bool api_is_idle(const struct api *api)
{
    return list_is_empty(&api->clients) && api->buffer_bytes == 0;
}

bool api_is_healthy(const struct api *api)
{
    const struct sched *sched = api->options.sched;
    for (unsigned i = 0; i < sched->engine_count && !api->is_stopping; i++) {
        struct device *device = sched->engines[i].device;
        if (!device->ops->failure(device)) {
            return true;
        }
    }
    return false;
}

struct message *client_take_message(struct client *client)
{
    struct message *message = outbox_take(&client->outbox);
    bool is_waiting = client->has_stalled_read || client->dropped_events;
    if (message && (is_waiting || !list_is_empty(&client->held))) {
        client_touch(client);
    }
    if (message && client->has_stalled_read) {
        client->has_stalled_read = false;
        sched_poke(client->entity.sched);
    }
    return message;
}

uint64_t client_max_message(const struct client *client)
{
    uint64_t most = client_settings(client)->max_message;
    return client->name || client->peer.is_local ? most : min_u64(most, STRANGER_MAX_MESSAGE);
}

bool client_wants_input(const struct client *client)
{
    const struct settings *settings = client_settings(client);
    return client->queued < settings->max_queued &&
           client->held_bytes + client->task_bytes < settings->max_queued_bytes &&
           outbox_size(&client->outbox) < settings->max_unsent;
}

bool client_wants_close(const struct client *client)
{
    bool is_leaving = client->is_dismissed || client->api->is_stopping;
    return client->outbox.has_failed || (is_leaving && client->entity.task_count == 0);
}

uint64_t api_pump(struct api *api, uint64_t now_ns)
{
    struct sched *sched = api->options.sched;
    uint64_t deadline_ns = min_u64(sched_run(sched, now_ns), waiters_expire(api, now_ns));
    api->now_ns = now_ns;

    // One pass only, so that no client can keep the loop from its sockets.
    struct list touched;
    list_init(&touched);
    list_splice(&touched, &api->touched);
    list_each_safe(client, &touched, struct client, in_touched) {
        if (requests_resume(client)) {
            deadline_ns = now_ns;
        }
        events_flush(client);
        list_remove(&client->in_touched);
        if (client->channel) {
            client->channel->update(client->channel);
        } else if (client->entity.task_count == 0) {
            client_destroy(client);
            deadline_ns = now_ns;
        }
    }
    // Last, when the replies are on their way.
    works_forget(api, RECENT_TASKS);
    return list_is_empty(&api->touched) ? deadline_ns : now_ns;
}
