#include "daemon/api/loan.h"

#include "daemon/api/cancel.h"
#include "daemon/api/request.h"

#define JAM_AFTER_NS (2 * NS_PER_S)

static bool check_borrow(const struct request *request, enum access access, struct slice *slice,
                         struct error *error)
{
    if (!ticket_check_client(request->client, error) ||
        !slice_parse(request->client, request->json, slice, error) ||
        (access & ACCESS_OUT && !handle_check_write(slice->handle, error))) {
        return false;
    }
    if (!slice->handle->array->is_exportable) {
        return FAIL(error, ERROR_BAD_REQUEST, "the array was not made \"exportable\"");
    }
    return slice->count || FAIL(error, ERROR_BAD_REQUEST, "there are no elements to lend");
}

void loan_add_object(struct work *work)
{
    loan_of(work)->object = object_add(work->client, work->task.request, OBJECT_LOAN);
    loan_of(work)->object->loan = work;
}

bool serve_borrow(struct request *request, struct error *error)
{
    enum access access = access_parse(json_get_string(request->json, "access", ""));
    struct slice slice;
    if (!check_borrow(request, access, &slice, error)) {
        return FAIL_AT(error, "borrow: ");
    }
    struct work *work = work_create(request, TASK_LOAN, "borrow", 1, sizeof(struct loan));
    work_add_use(work, slice_use(&slice, access), (struct binding){.label = "the array"});
    if (!work_submit_to_device(work, request, error)) {
        return false;
    }
    loan_add_object(work);
    return true;
}

void loan_begin(struct task *task)
{
    struct work *work = work_of(task);
    struct loan *loan = loan_of(work);
    unsigned device = task->engine->index;
    const struct block *block = &use_array(&task->node.uses[0])->copies[device].block;
    work->client->loan_count++;
    ticket_issue(&loan->ticket, work->client, block->slab->memory.descriptor);
    if (work->is_answered) {
        return; // it goes on after a restart
    }
    work->is_answered = true;
    struct buffer *out = reply_begin(work->client, task->request);
    json_put_unsigned(out, "device", device);
    json_put_string(out, "ticket", loan->ticket.secret.text);
    json_put_unsigned(out, "allocation", block->slab->number * MAX_DEVICES + device);
    json_put_unsigned(out, "size", block->size);
    reply_end(work->client, work->is_quiet);
    pending_end(work->client, &work->pending, NULL);
}

void loan_end(struct work *work, const struct error *cause)
{
    struct loan *loan = loan_of(work);
    loan->object = NULL;
    if (work->task.state != TASK_LENT) {
        work_cancel(work, false);
        return;
    }
    struct error error;
    if (cause) {
        error_set(&error, ERROR_INTERRUPTED, "the loan was cut short: %s", cause->message);
    }
    work->client->loan_count--;
    work->client->is_jammed = work->client->is_loan_in_way = false;
    ticket_revoke(&loan->ticket, work->client->api);
    sched_end_loan(&work->task, cause ? &error : NULL, clock_now_ns());
}

bool serve_release(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct object *object = object_named(client, request->json, OBJECT_LOAN, error);
    if (!object) {
        return FAIL_AT(error, "release: ");
    }
    struct error cause;
    error_set(&cause, ERROR_FAILED, "its borrower's work failed");
    loan_end(object->loan, json_get_flag(request->json, "spoil") ? &cause : NULL);
    object_remove(client, object);
    reply_ok(client, request->id, request->is_quiet);
    return true;
}

void loan_finish(struct work *work)
{
    struct loan *loan = loan_of(work);
    if (loan->object) {
        object_remove(work->client, loan->object);
    }
}

bool loans_hold_anything_up(const struct client *client)
{
    for (const struct object *object = client->objects; object && client->loan_count;
         object = object->hh.next) {
        const struct task *task = object->kind == OBJECT_LOAN ? &object->loan->task : NULL;
        if (task && task->state == TASK_LENT &&
            (!list_is_empty(&task->node.children) || use_array(task->node.uses)->handles == 0)) {
            return true;
        }
    }
    return false;
}

static void note_jam(struct alarm *jam)
{
    struct client *client = CONTAINER_OF(jam, struct client, jam);
    client->is_jammed = true;
    client_touch(client);
}

void loans_watch_for_jam(struct client *client)
{
    struct api *api = client->api;
    if (client->loan_count == 0 || !client_is_full(client)) {
        client->is_jammed = false;
        alarm_cancel(&client->jam, &api->alarms);
    } else if (!client->is_jammed && !client->jam.ring) {
        alarm_set(&client->jam, &api->alarms, api->now_ns + JAM_AFTER_NS, note_jam);
    }
}
