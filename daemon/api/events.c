#include "daemon/api/events.h"

#include "base/allocate.h"
#include "daemon/api/request.h"
#include "daemon/api/status.h"

#include <stdlib.h>

// Tags with nothing unfinished whose counts are remembered, for each client.
#define MAX_COMPLETE_TAGS 1024
#define STATUS_PERIOD_NS NS_PER_S

void events_init(struct client *client)
{
    list_init(&client->in_watchers);
    list_init(&client->changed_progress);
    list_init(&client->complete_progress);
}

static void progress_forget(struct client *client, size_t keep_count)
{
    for (; client->progress && client->complete_progress_count > keep_count;
         client->complete_progress_count--) {
        struct progress *oldest =
            list_pop(&client->complete_progress, struct progress, in_complete);
        HASH_DELETE(hh, client->progress, oldest);
        free(oldest->tag);
        free(oldest);
    }
}

void events_fini(struct client *client)
{
    events_unsubscribe(client);
    progress_forget(client, 0);
}

static bool is_watcher(const struct client *client)
{
    return !list_is_empty(&client->in_watchers);
}

void events_unsubscribe(struct client *client)
{
    client->entity.sched->watchers -= is_watcher(client) && client->topics & TOPIC_TASK;
    client->topics = 0;
    list_remove(&client->in_watchers);
    alarm_cancel(&client->next_status, &client->api->alarms);
}

static void publish_status(struct alarm *alarm)
{
    struct client *client = CONTAINER_OF(alarm, struct client, next_status);
    // Those from a time without a connection would only be stale.
    struct buffer *out =
        client->channel && client->channel->adopt ? event_begin(client, "status") : NULL;
    if (out) {
        status_put(client, out);
        outbox_end(&client->outbox);
    }
    alarm_set(alarm, &client->api->alarms, client->api->now_ns + STATUS_PERIOD_NS, publish_status);
}

void events_subscribe(struct client *client, unsigned topics, bool wants_all)
{
    events_unsubscribe(client);
    client->topics = topics;
    if (topics & TOPIC_STATUS) {
        alarm_set(&client->next_status, &client->api->alarms, client->api->now_ns, publish_status);
    }
    if (wants_all) {
        list_append(&client->api->watchers, &client->in_watchers);
        client->entity.sched->watchers += topics & TOPIC_TASK;
    }
}

bool serve_subscribe(struct request *request, struct error *error)
{
    struct client *client = request->client;
    bool wants_all = json_get_flag(request->json, "all");
    if (wants_all && !client->is_admin) {
        return FAIL(error, ERROR_FORBIDDEN, "subscribe: only an administrator may ask for \"all\"");
    }
    unsigned topics = 0;
    const cJSON *topic = NULL;
    cJSON_ArrayForEach(topic, json_get(request->json, "topics")) {
        const char *name = topic->valuestring;
        topics |= strcmp(name, "task") == 0     ? TOPIC_TASK
                  : strcmp(name, "fault") == 0  ? TOPIC_FAULT
                  : strcmp(name, "status") == 0 ? TOPIC_STATUS
                                                : TOPIC_PROGRESS;
    }
    events_subscribe(client, topics, wants_all);
    reply_ok(client, request->id, request->is_quiet);
    return true;
}

bool events_watch_tasks(const struct client *client)
{
    return client->topics & TOPIC_TASK || client->entity.sched->watchers;
}

// The subscribers to a client's events, one after another: itself, then the watchers.
static struct client *next_subscriber(struct client *source, struct client *previous,
                                      enum topic topic)
{
    struct list *watchers = &source->api->watchers;
    if (!previous && !is_watcher(source) && source->topics & topic) {
        return source;
    }
    struct client *next = previous && is_watcher(previous)
                              ? list_after(watchers, previous, struct client, in_watchers)
                              : list_first(watchers, struct client, in_watchers);
    while (next && !(next->topics & topic)) {
        next = list_after(watchers, next, struct client, in_watchers);
    }
    return next;
}

static uint64_t event_allowance(const struct client *client)
{
    return client_max_unsent(client) / 2;
}

// NULL if the event is lost.
static struct buffer *event_begin_within(struct client *client, const char *name,
                                         uint64_t allowance)
{
    if (outbox_size(&client->outbox) >= allowance) {
        client->dropped_events++;
        return NULL;
    }
    struct buffer *out = outbox_begin(&client->outbox);
    json_put_string(out, "event", name);
    client_touch(client);
    return out;
}

struct buffer *event_begin(struct client *client, const char *name)
{
    return event_begin_within(client, name, event_allowance(client));
}

void api_put_time(const struct api *api, struct buffer *out, const char *key, uint64_t time_ns)
{
    json_put_unsigned(out, key, (max_u64(time_ns, api->started_ns) - api->started_ns) / NS_PER_US);
}

void work_put(const struct api *api, const struct work *work, struct buffer *out)
{
    const struct task *task = &work->task;
    bool is_finished = task->state == TASK_FINISHED;
    const char *ending = task->failure ? "failed" : "done";
    json_put_string(out, "state", is_finished ? ending : task->has_started ? "running" : "queued");
    json_put_unsigned(out, "task", task->node.number);
    json_put_unsigned(out, "client", work->client_number);
    json_put_unsigned(out, "id", task->request);
    json_put_string(out, "name", task->name);
    if (work->tag) {
        json_put_string(out, "tag", work->tag);
    }
    json_put_string(out, "priority", priority_names[task->priority]);
    json_begin_array(out, "parents");
    for (size_t i = 0; i < task->node.parent_count; i++) {
        json_put_unsigned(out, NULL, task->node.parents[i].parent_number);
    }
    json_end_array(out);
    if (task->mark.sequence) {
        json_put_unsigned(out, "device", task->engine->index);
        json_put_unsigned(out, "stream", task->mark.stream);
    } else if (task->kind == TASK_PRELOAD && task->holds_memory) {
        json_put_unsigned(out, "device", task->engine->index);
    }
    api_put_time(api, out, "queued_us", task->queued_ns);
    if (is_finished && task->end_ns) {
        api_put_time(api, out, "start_us", task->start_ns);
        api_put_time(api, out, "end_us", task->end_ns);
    }
    if (task->failure) {
        json_put_string(out, "code", error_code_name(task->failure->code));
    }
}

static void publish_task(const struct work *work)
{
    for (struct client *to = NULL; (to = next_subscriber(work->client, to, TOPIC_TASK));) {
        struct buffer *out = event_begin(to, "task");
        if (out) {
            work_put(to->api, work, out);
            outbox_end(&to->outbox);
        }
    }
}

static void publish_progress(struct client *client, struct progress *progress)
{
    list_remove(&progress->in_changed);
    for (struct client *to = NULL; (to = next_subscriber(client, to, TOPIC_PROGRESS));) {
        struct buffer *out = event_begin(to, "progress");
        if (out) {
            json_put_unsigned(out, "client", client->number);
            json_put_string(out, "tag", progress->tag);
            json_put_unsigned(out, "done", progress->done);
            json_put_unsigned(out, "total", progress->total);
            outbox_end(&to->outbox);
        }
    }
}

static struct progress *progress_find(const struct client *client, const char *tag)
{
    struct progress *progress = NULL;
    HASH_FIND_STR(client->progress, tag, progress);
    return progress;
}

struct list *events_tagged_works(const struct client *client, const char *tag)
{
    struct progress *progress = progress_find(client, tag);
    return progress ? &progress->works : NULL;
}

static struct progress *progress_open(struct client *client, const char *tag)
{
    struct progress *progress = progress_find(client, tag);
    if (!progress) {
        progress = allocate(sizeof(*progress));
        progress->tag = allocate_string(tag);
        list_init(&progress->works);
        list_init(&progress->in_changed);
        list_init(&progress->in_complete);
        HASH_ADD_KEYPTR(hh, client->progress, progress->tag, strlen(tag), progress);
    }
    client->complete_progress_count -= !list_is_empty(&progress->in_complete);
    list_remove(&progress->in_complete);
    return progress;
}

void events_restore_progress(struct client *client, const char *tag, uint64_t done)
{
    struct progress *progress = progress_open(client, tag);
    progress->done = progress->total = done;
    list_append(&client->complete_progress, &progress->in_complete);
    client->complete_progress_count++;
}

void events_task_queued(struct work *work)
{
    if (work->tag) {
        work->progress = progress_open(work->client, work->tag);
        work->progress->total++;
        list_append(&work->progress->works, &work->in_tag);
    }
    publish_task(work);
}

void events_task_started(const struct work *work)
{
    publish_task(work);
}

void events_task_finished(const struct work *work)
{
    struct client *client = work->client;
    struct progress *progress = work->progress;
    publish_task(work);
    if (!progress) {
        return;
    }
    if (++progress->done == progress->total) {
        // At once, so that it comes before the reply to the last task, or to a sync.
        publish_progress(client, progress);
        list_append(&client->complete_progress, &progress->in_complete);
        client->complete_progress_count++;
        progress_forget(client, MAX_COMPLETE_TAGS);
    } else if (list_is_empty(&progress->in_changed)) {
        list_append(&client->changed_progress, &progress->in_changed);
    }
}

void events_output(const struct work *work, const char *text, size_t size)
{
    struct client *client = work->client;
    struct buffer *out = event_begin_within(client, "output", client_max_unsent(client));
    if (out) {
        json_put_unsigned(out, "id", work->task.request);
        json_put_text(out, "text", text, size);
        outbox_end(&client->outbox);
    }
}

void events_flush(struct client *client)
{
    list_each_safe(progress, &client->changed_progress, struct progress, in_changed) {
        publish_progress(client, progress);
    }
    if (client->dropped_events && outbox_size(&client->outbox) < event_allowance(client)) {
        json_put_unsigned(event_begin_within(client, "dropped", UINT64_MAX), "count",
                          client->dropped_events);
        outbox_end(&client->outbox);
        client->dropped_events = 0;
    }
}
