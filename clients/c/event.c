// Events: choosing them, and turning each into a call of the program's callback. One that has no
// callback, or that this library does not know, is ignored.
#include "clients/c/client.h"

#include <stdlib.h>

void grd_set_callbacks(grd_client *client, const struct grd_callbacks *callbacks)
{
    client->callbacks = callbacks ? *callbacks : (struct grd_callbacks){0};
}

grd_id grd_subscribe(grd_client *client, unsigned topics, enum grd_mode mode)
{
    static const struct {
        enum grd_topic bit;
        const char *name;
    } names[] = {
        {GRD_TOPIC_TASK, "task"},
        {GRD_TOPIC_PROGRESS, "progress"},
        {GRD_TOPIC_FAULT, "fault"},
        {GRD_TOPIC_STATUS, "status"},
    };

    if (!request_begin(client, "subscribe", mode)) {
        return FAILED_ID;
    }
    json_put_flag(&client->request, "all", topics & GRD_TOPIC_ALL_CLIENTS);
    topics &= ~(unsigned)GRD_TOPIC_ALL_CLIENTS;
    json_begin_array(&client->request, "topics");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (topics & names[i].bit) {
            json_put_string(&client->request, NULL, names[i].name);
            topics &= ~(unsigned)names[i].bit;
        }
    }
    json_end_array(&client->request);
    if (topics) {
        return request_refuse(client, GRD_ERROR_BAD_REQUEST, "%#x is not a grd_topic", topics);
    }
    return request_end(client, NULL);
}

static int64_t get_number(const cJSON *event, const char *key)
{
    return (int64_t)json_get_unsigned(event, key, UINT64_MAX);
}

// Gives how many events were lost.
static uint64_t deliver_task(const struct grd_callbacks *callbacks, const cJSON *event)
{
    const cJSON *list = json_get(event, "parents");
    uint64_t *parents = calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof(*parents));
    if (!parents) {
        return 1;
    }
    const char *code = json_get_string(event, "code", NULL);
    struct grd_task_event task = {
        .state = json_get_string(event, "state", ""),
        .name = json_get_string(event, "name", ""),
        .tag = json_get_string(event, "tag", ""),
        .task = json_get_unsigned(event, "task", 0),
        .client = json_get_unsigned(event, "client", 0),
        .request = get_number(event, "id"),
        .parents = parents,
        .device = get_number(event, "device"),
        .stream = get_number(event, "stream"),
        .queued_us = get_number(event, "queued_us"),
        .start_us = get_number(event, "start_us"),
        .end_us = get_number(event, "end_us"),
        .code = code ? failure_parse_code(code) : GRD_ERROR_NONE,
        .priority = json_get_string(event, "priority", ""),
    };
    const cJSON *parent;
    cJSON_ArrayForEach(parent, list) {
        parents[task.parent_count++] = (uint64_t)parent->valuedouble;
    }
    callbacks->task(callbacks->context, &task);
    free(parents);
    return 0;
}

static void deliver_fault(const struct grd_callbacks *callbacks, const cJSON *event)
{
    struct grd_fault_event fault = {
        .code = failure_parse_code(json_get_string(event, "code", "")),
        .device = (uint32_t)json_get_unsigned(event, "device", 0),
        .time_us = get_number(event, "time_us"),
        .message = json_get_string(event, "message", ""),
        .kernel = json_get_string(event, "kernel", ""),
        .client = get_number(event, "client"),
        .name = json_get_string(event, "name", ""),
        .user = json_get_string(event, "user", ""),
    };
    callbacks->fault(callbacks->context, &fault);
}

// Gives how many events were lost.
static uint64_t deliver_status(const struct grd_callbacks *callbacks, const cJSON *event)
{
    struct buffer text = {0};
    reply_print(&text, event);
    const char *json = buffer_string(&text);
    bool is_lost = text.failed;
    if (!is_lost) {
        callbacks->status(callbacks->context, json);
    }
    buffer_fini(&text);
    return is_lost;
}

void event_deliver(grd_client *client, const char *name, const cJSON *event)
{
    const struct grd_callbacks *callbacks = &client->callbacks;
    uint64_t lost_count = 0;
    client->is_in_callback = true;
    if (callbacks->task && strcmp(name, "task") == 0) {
        lost_count = deliver_task(callbacks, event);
    } else if (callbacks->progress && strcmp(name, "progress") == 0) {
        struct grd_progress_event progress = {
            .tag = json_get_string(event, "tag", ""),
            .client = json_get_unsigned(event, "client", 0),
            .done = json_get_unsigned(event, "done", 0),
            .total = json_get_unsigned(event, "total", 0),
        };
        callbacks->progress(callbacks->context, &progress);
    } else if (callbacks->fault && strcmp(name, "fault") == 0) {
        deliver_fault(callbacks, event);
    } else if (callbacks->status && strcmp(name, "status") == 0) {
        lost_count = deliver_status(callbacks, event);
    } else if (callbacks->output && strcmp(name, "output") == 0) {
        callbacks->output(callbacks->context, get_number(event, "id"),
                          json_get_string(event, "text", ""));
    } else if (strcmp(name, "dropped") == 0) {
        lost_count = json_get_unsigned(event, "count", 0);
    }
    if (callbacks->dropped && lost_count) {
        callbacks->dropped(callbacks->context, lost_count);
    }
    client->is_in_callback = false;
}
