#include "daemon/api/read.h"

#include "base/allocate.h"
#include "daemon/api/request.h"
#include "daemon/api/shared_buffer.h"
#include "daemon/sched/evict.h"
#include "protocol/frame.h"
#include "protocol/value.h"

#include <stdio.h>

#define MAX_JSON_ELEMENTS ((uint64_t)1 << 20)

// Room for the longest header, so that the payload's place is known before the header is.
#define HEADER_SIZE 80
// How often in read_timeout_ms a client that is behind is looked at.
#define STALL_LOOKS 8

bool serve_read(struct request *request, struct error *error)
{
    struct slice slice;
    if (!slice_parse(request->client, request->json, &slice, error)) {
        return FAIL_AT(error, "read: ");
    }
    if (json_get(request->json, "buffer")) {
        return json_get(request->json, "as")
                   ? FAIL(error, ERROR_BAD_REQUEST, "read: give either \"as\" or \"buffer\"")
                   : shared_buffer_transfer(request, TASK_READ, &slice, error) ||
                         FAIL_AT(error, "read: ");
    }
    if (json_get(request->json, "buffer_offset")) {
        return FAIL(error, ERROR_BAD_REQUEST, "read: \"buffer_offset\" needs \"buffer\"");
    }
    bool is_json = strcmp(json_get_string(request->json, "as", ""), "json") == 0;
    if (is_json && slice.count > MAX_JSON_ELEMENTS) {
        return FAIL(error, ERROR_LIMIT,
                    "read: %ju elements are too many for JSON; give a \"count\" of at most %ju, "
                    "or read them as binary",
                    slice.count, MAX_JSON_ELEMENTS);
    }
    struct work *work = work_create(request, TASK_READ, "read", 1, 0);
    work->is_quiet = false;
    work->reading = (struct reading){
        .dtype = slice.handle->dtype,
        .is_json = is_json,
        .offset = slice.offset,
        .end = slice.offset + slice.count,
    };
    work_add_use(work, slice_use(&slice, ACCESS_IN), (struct binding){.label = "the array"});
    return work_submit(work, request, error);
}

// The number of its newest task that another client's waits for, or whose memory that waits for;
// or 0.
static uint64_t newest_awaited(const struct client *client)
{
    uint64_t number = 0;
    list_each(task, &client->entity.tasks, const struct task, in_entity) {
        number = task_blocks_memory(task) ? task->node.number : number;
        list_each(edge, &task->node.children, const struct edge, link) {
            number = task_of(edge->child)->entity != task->entity ? task->node.number : number;
        }
    }
    return number;
}

// They share one outbox, so any of them may be what the others wait for.
static void end_reads_up_to(struct client *client, uint64_t number)
{
    struct error error;
    error_set(&error, ERROR_TIMEOUT,
              "read: another client has waited for %ju ms (read_timeout_ms) while this one was "
              "behind in taking its data",
              client_settings(client)->read_timeout_ms);
    size_t count = 0;
    list_each(task, &client->entity.tasks, struct task, in_entity) {
        count += task->kind == TASK_READ && !work_of(task)->buffer && task->node.number <= number &&
                 sched_cancel(task, &error);
    }
    if (count) {
        api_note_limit(client->api, LIMIT_READ_TIMEOUT, client->user);
    }
}

static void watch_stall(struct client *client);

// Every large read stalls now and then, and a trickling reader never does for long. So the time for
// which it keeps others waiting is sampled.
static void look_at_stall(struct alarm *stall)
{
    struct client *client = CONTAINER_OF(stall, struct client, stall);
    uint64_t number = newest_awaited(client);
    client->stall_strikes = number ? client->stall_strikes + client->has_stalled_read : 0;
    if (client->stall_strikes > STALL_LOOKS) {
        client->stall_strikes = 0;
        end_reads_up_to(client, number);
    }
    if (client->entity.task_count && (client->has_stalled_read || client->stall_strikes)) {
        watch_stall(client);
    }
}

static void watch_stall(struct client *client)
{
    uint64_t period_ns = client_settings(client)->read_timeout_ms * NS_PER_MS / STALL_LOOKS;
    if (!client->stall.ring) {
        alarm_set(&client->stall, &client->api->alarms, clock_now_ns() + period_ns, look_at_stall);
    }
}

void *read_take_piece(struct task *task, uint64_t size, struct error *error)
{
    struct client *client = work_of(task)->client;
    if (work_of(task)->reading.is_json && task->job_count) {
        return NULL; // writing one piece out takes the loop long enough
    }
    // Reads leave room for events, and those that wait behind a kernel leave room for the others.
    uint64_t allowance = client_max_unsent(client) / (task->node.parents_left ? 8 : 4);
    if (client->piece_bytes + outbox_size(&client->outbox) >= allowance) {
        client->has_stalled_read = true;
        watch_stall(client);
        return NULL;
    }
    struct message *message = message_create_binary(HEADER_SIZE + size);
    if (!message) {
        error_set(error, ERROR_OUT_OF_MEMORY, "read: no host memory for the reply");
        return NULL;
    }
    client->piece_bytes += message->size;
    return message->data + HEADER_SIZE;
}

static void send_piece(struct work *work, struct message *message, bool is_last)
{
    char json[HEADER_SIZE - 3];
    int size = snprintf(json, sizeof(json), "{\"id\":%ju,\"offset\":%ju%s}", work->task.request,
                        work->reading.offset, is_last ? ",\"ok\":true" : "");
    memset(json + size, ' ', sizeof(json) - (size_t)size);
    frame_write_header(message->data, json, HEADER_SIZE - 4);
    outbox_add(&work->client->outbox, message);
    client_touch(work->client);
}

void read_give_piece(struct task *task, void *piece)
{
    struct work *work = work_of(task);
    struct reading *reading = &work->reading;
    struct message *message =
        CONTAINER_OF((char *)piece - HEADER_SIZE - MESSAGE_HEADROOM, struct message, bytes);
    size_t element_size = dtype_size(reading->dtype);
    uint64_t count = (message->size - HEADER_SIZE) / element_size;
    if (!task->failure && !reading->is_json && reading->offset + count == reading->end) {
        reading->last_piece = message;
        return;
    }
    work->client->piece_bytes -= message->size;
    if (task->failure || reading->is_json) {
        for (uint64_t i = 0; i < count && !task->failure; i++) {
            value_put(&work->storage, NULL, reading->dtype, (char *)piece + i * element_size);
        }
        message_destroy(message);
    } else {
        send_piece(work, message, false);
    }
    reading->offset += count;
}

void read_finish(struct work *work)
{
    struct client *client = work->client;
    struct message *last = work->reading.last_piece;
    client->piece_bytes -= last ? last->size : 0;
    if (work->task.failure) {
        message_destroy(last);
    } else if (work->reading.is_json) {
        struct buffer *out = reply_begin(client, work->task.request);
        json_begin_array(out, "values");
        buffer_append(out, work->storage.data, work->storage.size);
        json_end_array(out);
        client->outbox.has_failed |= work->storage.failed;
        reply_end(client, work->storage.failed);
    } else {
        // An empty read has had no piece.
        send_piece(work, last ? last : allocated(message_create_binary(HEADER_SIZE)), true);
    }
}
