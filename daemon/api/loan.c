#include "daemon/api/loan.h"

#include "daemon/api/cancel.h"
#include "daemon/api/request.h"
#include "daemon/api/ticket.h"

struct loan {
    struct object *object; // NULL once the client has let go
    struct ticket ticket;
    bool has_begun;
};

static struct loan *loan_of(struct work *work)
{
    return (struct loan *)(void *)work->extra;
}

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

bool serve_borrow(struct request *request, struct error *error)
{
    enum access access = access_parse(json_get_string(request->json, "access", ""));
    struct slice slice;
    if (!check_borrow(request, access, &slice, error)) {
        return FAIL_AT(error, "borrow: ");
    }
    struct work *work = work_create(request, TASK_LOAN, "borrow", 1, sizeof(struct loan));
    if (!work_choose_device(work, request, error)) {
        work_destroy(work);
        return FAIL_AT(error, "borrow: ");
    }
    work_add_use(work, slice_use(&slice, access), (struct binding){.label = "the array"});
    if (!work_submit(work, request, error)) {
        return false;
    }
    loan_of(work)->object = object_add(request->client, request->id, OBJECT_LOAN);
    loan_of(work)->object->loan = work;
    return true;
}

void loan_begin(struct task *task)
{
    struct work *work = work_of(task);
    struct loan *loan = loan_of(work);
    unsigned device = task->engine->index;
    const struct block *block = &use_array(&task->node.uses[0])->copies[device].block;
    loan->has_begun = true;
    ticket_issue(&loan->ticket, work->client, block_descriptor(block));

    struct buffer *out = reply_begin(work->client, task->request);
    json_put_unsigned(out, "device", device);
    json_put_string(out, "ticket", loan->ticket.text);
    json_put_unsigned(out, "allocation", block_slab_number(block) * MAX_DEVICES + device);
    json_put_unsigned(out, "size", block->size);
    reply_end(work->client, work->is_quiet);
    pending_end(work->client, &work->pending, NULL);
}

void loan_end(struct work *work, const struct error *cause)
{
    struct loan *loan = loan_of(work);
    loan->object = NULL;
    if (!loan->has_begun) {
        work_cancel(work);
        return;
    }
    struct error error;
    if (cause) {
        error_set(&error, ERROR_INTERRUPTED, "the loan was cut short: %s", cause->message);
    }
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

bool loan_finish(struct work *work)
{
    struct loan *loan = loan_of(work);
    if (loan->object) {
        object_remove(work->client, loan->object);
    }
    return loan->has_begun;
}
