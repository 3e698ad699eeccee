#include "daemon/api/publication.h"

#include "base/allocate.h"
#include "daemon/api/beacon.h"
#include "daemon/api/listing.h"
#include "daemon/api/request.h"
#include "daemon/api/waiter.h"

#include <stdlib.h>

static struct publication *publication_find(const struct api *api, const char *name)
{
    struct publication *publication = NULL;
    HASH_FIND_STR(api->publications, name, publication);
    return publication;
}

// Whether a signal may yet come by way of this name, or from its publisher.
static bool is_keeper(const struct publication *publication)
{
    return publication->client || !publication->handle.is_read_only;
}

struct publication *publication_add(struct api *api, struct publication parts)
{
    struct publication *publication = allocate_copy(&parts, sizeof(parts));
    list_init(&publication->in_client);
    list_append(&parts.handle.listing->publications, &publication->in_listing);
    if (parts.client) {
        list_append(&parts.client->publications, &publication->in_client);
    }
    if (is_keeper(publication)) {
        beacon_add_keeper(parts.handle.beacon);
    }
    user_take(user_find(api, parts.user, NULL), LIMIT_NAMES);
    HASH_ADD_KEYPTR(hh, api->publications, parts.name, strlen(parts.name), publication);
    return publication;
}

static void publication_destroy(struct api *api, struct publication *publication)
{
    user_give(user_find(api, publication->user, NULL), LIMIT_NAMES);
    HASH_DELETE(hh, api->publications, publication);
    list_remove(&publication->in_client);
    list_remove(&publication->in_listing);
    if (is_keeper(publication)) {
        beacon_drop_keeper(publication->handle.beacon);
    }
    handle_fini(&publication->handle);
    sched_poke(api->options.sched);
    free(publication->name);
    free(publication->user_name);
    free(publication);
}

void publications_leave(struct client *client)
{
    list_each_safe(publication, &client->publications, struct publication, in_client) {
        if (!publication->is_kept) {
            publication_destroy(client->api, publication);
            continue;
        }
        list_remove(&publication->in_client);
        publication->client = NULL;
        if (!is_keeper(publication)) {
            beacon_drop_keeper(publication->handle.beacon);
        }
    }
}

void publications_clear(struct api *api)
{
    for (struct publication *publication = api->publications, *next; publication;
         publication = next) {
        next = publication->hh.next;
        publication_destroy(api, publication);
    }
}

// Gives an object its handle, and describes that in the reply which has been begun.
static void publication_open(struct publication *publication, struct object *object,
                             struct buffer *out)
{
    object->handle = handle_share(&publication->handle, !publication->handle.is_read_only);
    handle_put(&object->handle, out);
}

static bool check_publish(const struct client *client, const struct handle *handle,
                          const char *name, struct error *error)
{
    const struct publication *other = publication_find(client->api, name);
    if (other) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "\"%s\" is already published, by the user %.64s; unpublish it first", name,
                    other->user_name);
    }
    if (handle->is_opened) {
        return FAIL(error, ERROR_FORBIDDEN, "only the client that made an array may publish it");
    }
    return user_check_room(client->owner, LIMIT_NAMES, error);
}

bool serve_publish(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct api *api = client->api;
    const char *name = json_get_string(request->json, "name", "");
    struct object *object = object_named(client, request->json, OBJECT_ARRAY, error);
    if (!object || !check_publish(client, &object->handle, name, error)) {
        return FAIL_AT(error, "publish: ");
    }
    struct publication *publication = publication_add(
        api, (struct publication){
                 .name = allocate_string(name),
                 .handle = handle_share(&object->handle, json_get_flag(request->json, "writable")),
                 .is_kept = json_get_flag(request->json, "keep"),
                 .client = client,
                 .user = client_user(client),
                 .user_name = allocate_string(client->user),
             });
    reply_ok(client, request->id, request->is_quiet);

    list_each_safe(waiter, &api->openers, struct waiter, link) {
        if (strcmp(waiter->name, name) == 0) {
            publication_open(publication, waiter->object, waiter_begin_reply(waiter));
            object_settle(waiter->client, waiter->object);
            waiter_succeed(waiter);
        }
    }
    return true;
}

bool serve_unpublish(struct request *request, struct error *error)
{
    struct client *client = request->client;
    const char *name = json_get_string(request->json, "name", "");
    struct publication *publication = publication_find(client->api, name);
    if (!publication) {
        return FAIL(error, ERROR_NOT_FOUND, "unpublish: no array is published as \"%s\"", name);
    }
    if (!client_may_see(client, publication->user)) {
        return FAIL(error, ERROR_FORBIDDEN, "unpublish: \"%s\" belongs to the user %.64s", name,
                    publication->user_name);
    }
    publication_destroy(client->api, publication);
    reply_ok(client, request->id, request->is_quiet);
    return true;
}

bool serve_published(struct request *request, struct error *error)
{
    (void)error;
    struct buffer *out = reply_begin(request->client, request->id);
    json_begin_array(out, "arrays");
    for (const struct publication *publication = request->client->api->publications; publication;
         publication = publication->hh.next) {
        json_begin_object(out, NULL);
        json_put_string(out, "name", publication->name);
        handle_put(&publication->handle, out);
        json_put_flag(out, "keep", publication->is_kept);
        json_put_string(out, "user", publication->user_name);
        if (publication->client) {
            json_put_unsigned(out, "client", publication->client->number);
        }
        json_end_object(out);
    }
    json_end_array(out);
    reply_end(request->client, request->is_quiet);
    return true;
}

bool serve_open(struct request *request, struct error *error)
{
    struct client *client = request->client;
    const char *name = json_get_string(request->json, "name", "");
    bool may_wait = json_get_flag(request->json, "wait");
    if (!may_wait && json_get(request->json, "timeout_ms")) {
        return FAIL(error, ERROR_BAD_REQUEST, "open: \"timeout_ms\" needs \"wait\"");
    }
    struct publication *publication = publication_find(client->api, name);
    if (publication && !request->is_cancelled) {
        publication_open(publication, object_add(client, request->id, OBJECT_ARRAY),
                         reply_begin(client, request->id));
        reply_end(client, request->is_quiet);
        return true;
    }
    if (!may_wait && !request->is_cancelled) {
        return FAIL(error, ERROR_NOT_FOUND, "open: no array is published as \"%s\"", name);
    }
    return waiter_create(request, OPERATION_OPEN, &client->api->openers, error);
}
