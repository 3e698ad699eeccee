// Few clients cancel, so their tasks are indexed by id only when one does.
#include "daemon/api/cancel.h"

#include "daemon/api/events.h"
#include "daemon/api/request.h"
#include "daemon/api/waiter.h"

bool work_cancel(struct work *work)
{
    struct error error;
    error_set(&error, ERROR_CANCELLED, "cancelled by its client");
    return sched_cancel(&work->task, &error);
}

static bool is_indexed(const struct work *work)
{
    return work->hh.tbl;
}

void cancel_forget(struct work *work)
{
    list_remove(&work->in_tag);
    if (is_indexed(work)) {
        HASH_DELETE(hh, work->client->works_by_id, work);
    }
}

static size_t cancel_by_id(struct client *client, uint64_t id)
{
    const struct list *tasks = &client->entity.tasks;
    for (struct list *link = tasks->previous; link != tasks; link = link->previous) {
        struct work *newer = work_of(CONTAINER_OF(link, struct task, in_entity));
        if (is_indexed(newer)) {
            break;
        }
        HASH_ADD(hh, client->works_by_id, task.request, sizeof(id), newer);
    }
    struct work *work = NULL;
    HASH_FIND(hh, client->works_by_id, &id, sizeof(id), work);
    return work && work_cancel(work);
}

static size_t cancel_by_tag(struct client *client, const char *tag)
{
    struct list *works = events_tagged_works(client, tag);
    size_t count = 0;
    // One that is too late now always will be, so each leaves the list either way.
    for (struct work *work; works && (work = list_pop(works, struct work, in_tag));) {
        count += work_cancel(work);
    }
    return count;
}

bool serve_cancel(struct request *request, struct error *error)
{
    struct client *client = request->client;
    const char *tag = json_get_string(request->json, "tag", NULL);
    uint64_t id = json_get_unsigned(request->json, "request", 0);
    if (!tag == !json_get(request->json, "request")) {
        return FAIL(error, ERROR_BAD_REQUEST, "cancel: give either \"request\" or \"tag\"");
    }
    size_t count = requests_cancel_held(client, request->id, id, tag);
    count +=
        tag ? cancel_by_tag(client, tag) : cancel_by_id(client, id) + waiters_cancel(client, id);
    json_put_unsigned(reply_begin(client, request->id), "cancelled", count);
    reply_end(client, request->is_quiet);
    return true;
}
