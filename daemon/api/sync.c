#include "daemon/api/sync.h"

#include "base/allocate.h"
#include "daemon/api/request.h"

#include <stdlib.h>

static void lapse_note(struct lapse *lapse, uint64_t id, const struct error *error)
{
    if (!lapse->error || id < lapse->request) {
        free(lapse->error);
        *lapse = (struct lapse){id, allocate_copy(error, sizeof(*error))};
    }
}

void lapse_note_refusal(struct client *client, uint64_t id, const struct error *error)
{
    lapse_note(&client->lapse, id, error);
}

void pending_begin(struct client *client, struct pending *pending, uint64_t id)
{
    pending->id = id;
    // Only after a restart does one come out of order.
    struct list *next = &client->pending;
    while (next->previous != &client->pending &&
           CONTAINER_OF(next->previous, struct pending, link)->id > id) {
        next = next->previous;
    }
    list_append(next, &pending->link);
    client->queued++;
}

static struct lapse *lapse_covering(struct client *client, uint64_t id)
{
    list_each(sync, &client->syncs, struct sync, link) {
        if (sync->id > id) {
            return &sync->lapse;
        }
    }
    return &client->lapse;
}

// Answers the syncs that are due.
static void syncs_settle(struct client *client)
{
    const struct pending *oldest = list_first(&client->pending, struct pending, link);
    list_each_safe(sync, &client->syncs, struct sync, link) {
        if (oldest && oldest->id < sync->id) {
            break;
        }
        if (sync->lapse.error) {
            struct buffer *out = reply_begin_error(client, &sync->id, sync->lapse.error);
            json_put_unsigned(out, "request", sync->lapse.request);
            reply_end_error(client);
        } else {
            reply_ok(client, sync->id, sync->is_quiet);
        }
        client->queued--;
        client->sync_count--;
        list_remove(&sync->link);
        free(sync->lapse.error);
        free(sync);
    }
}

void pending_end(struct client *client, struct pending *pending, const struct error *failure)
{
    if (failure) {
        lapse_note(lapse_covering(client, pending->id), pending->id, failure);
    }
    list_remove(&pending->link);
    client->queued--;
    client_touch(client);
    syncs_settle(client);
}

void sync_add(struct client *client, uint64_t id, bool is_quiet, struct lapse lapse)
{
    struct sync *sync = allocate(sizeof(*sync));
    *sync = (struct sync){.id = id, .is_quiet = is_quiet, .lapse = lapse};
    client->queued++;
    client->sync_count++;
    list_append(&client->syncs, &sync->link);
    syncs_settle(client);
}

bool serve_sync(struct request *request, struct error *error)
{
    (void)error;
    struct client *client = request->client;
    struct lapse lapse = client->lapse;
    client->lapse = (struct lapse){0};
    client->is_poisoned = false;
    sync_add(client, request->id, request->is_quiet, lapse);
    return true;
}
