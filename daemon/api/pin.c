// `pin`. An array may come to any device, so it counts on each.
#include "base/text.h"
#include "daemon/api/listing.h"
#include "daemon/api/object.h"
#include "daemon/api/request.h"

static bool check_room(const struct client *client, const struct array *array, struct error *error)
{
    const struct memory *memory = client->account->memory;
    for (unsigned i = 0; i < memory->device_count; i++) {
        const struct pool *pool = &memory->pools[i];
        uint64_t allowed =
            (uint64_t)((double)pool->budget_bytes * client_settings(client)->pinned_share);
        uint64_t bytes = array_pin_bytes(array, i);
        if (bytes && pool->pinned_bytes + bytes > allowed) {
            api_note_limit(client->api, LIMIT_PINNED_SHARE, client->user);
            return FAIL(error, ERROR_OUT_OF_MEMORY,
                        "no room for a slab of %s on device %u: %s of the %s allowed "
                        "(pinned_share) are pinned",
                        text_size(bytes).text, i, text_size(pool->pinned_bytes).text,
                        text_size(allowed).text);
        }
    }
    return true;
}

bool serve_pin(struct request *request, struct error *error)
{
    struct client *client = request->client;
    const struct object *object = object_named(client, request->json, OBJECT_ARRAY, error);
    if (!object) {
        return FAIL_AT(error, "pin: ");
    }
    if (object->handle.listing->user != client->owner) {
        return FAIL(error, ERROR_FORBIDDEN, "pin: the array is another user's");
    }
    struct array *array = object->handle.array;
    bool is_pinned = !cJSON_IsFalse(json_get(request->json, "pinned"));
    if (is_pinned && !array->is_pinned && !check_room(client, array, error)) {
        return FAIL_AT(error, "pin: ");
    }
    array_set_pinned(array, is_pinned);
    sched_poke(client->entity.sched);
    reply_ok(client, request->id, request->is_quiet);
    return true;
}
