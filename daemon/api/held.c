#include "daemon/api/held.h"

#include <stdlib.h>

struct held_tag {
    struct list members; // oldest first
    UT_hash_handle hh;
    char text[];
};

static uint64_t tree_size(const cJSON *node)
{
    uint64_t size = sizeof(*node) + (node->string ? strlen(node->string) : 0) +
                    (node->valuestring ? strlen(node->valuestring) : 0);
    for (const cJSON *child = node->child; child; child = child->next) {
        size += tree_size(child);
    }
    return size;
}

uint64_t request_size(const struct request *request)
{
    return request->storage.capacity + (request->json ? tree_size(request->json) : 0);
}

void request_hold(const struct request *request, const struct error *refusal)
{
    struct client *client = request->client;
    struct held *held = allocate(sizeof(*held));
    struct error error;
    held->request = *request;
    held->request.json = held->json = cJSON_Duplicate(request->json, true);
    if (request->json && !held->json) {
        error_set(&error, ERROR_OUT_OF_MEMORY, "no host memory to hold the request");
        refusal = &error;
    }
    held->refusal = refusal ? allocate_copy(refusal, sizeof(*refusal)) : NULL;
    held->size = sizeof(*held) + request_size(request) + (refusal ? sizeof(*refusal) : 0);
    list_append(&client->held, &held->link);
    client->queued++;
    client->held_bytes += held->size;
}

static void unindex(struct client *client, struct held *held)
{
    if (client->held_by_id && held->hh.tbl) {
        HASH_DELETE(hh, client->held_by_id, held);
        held->hh.tbl = NULL;
    }
    struct held_tag *tag = held->tag;
    held->tag = NULL;
    if (tag) {
        list_remove(&held->in_tag);
    }
    if (tag && client->held_tags && list_is_empty(&tag->members)) {
        HASH_DELETE(hh, client->held_tags, tag);
        free(tag);
    }
}

struct held *held_take(struct client *client)
{
    struct held *held = list_pop(&client->held, struct held, link);
    unindex(client, held);
    client->queued--;
    client->held_bytes -= held->size;
    return held;
}

void held_put_back(struct client *client, struct held *held)
{
    list_append(client->held.next, &held->link);
    client->queued++;
    client->held_bytes += held->size;
}

void held_destroy(struct held *held)
{
    cJSON_Delete(held->json);
    free(held->refusal);
    free(held);
}

static bool can_cancel(const struct held *held)
{
    const struct request *request = &held->request;
    const struct schema *schema = request->client->api->schema;
    enum operation operation = OPERATION_HELLO;
    struct error error;
    return !request->is_cancelled && !held->refusal &&
           schema_check_request(schema, request->json, request->payload, &operation, &error) &&
           (schema_is_task(schema, operation) || operation == OPERATION_OPEN ||
            operation == OPERATION_WAIT);
}

static struct held_tag *tag_find(const struct client *client, const char *text)
{
    struct held_tag *tag = NULL;
    HASH_FIND_STR(client->held_tags, text, tag);
    return tag;
}

static void index_one(struct client *client, struct held *held)
{
    HASH_ADD(hh, client->held_by_id, request.id, sizeof(held->request.id), held);
    const char *text = json_get_string(held->json, "tag", NULL);
    if (!text) {
        return;
    }
    held->tag = tag_find(client, text);
    if (!held->tag) {
        held->tag = allocate(sizeof(*held->tag) + strlen(text) + 1);
        list_init(&held->tag->members);
        memcpy(held->tag->text, text, strlen(text) + 1);
        HASH_ADD_STR(client->held_tags, text, held->tag);
    }
    list_append(&held->tag->members, &held->in_tag);
}

static void index_new(struct client *client)
{
    struct list *link = &client->held;
    while (link->previous != &client->held &&
           !CONTAINER_OF(link->previous, struct held, link)->is_seen) {
        link = link->previous;
    }
    for (; link != &client->held; link = link->next) {
        struct held *held = CONTAINER_OF(link, struct held, link);
        held->is_seen = true;
        if (can_cancel(held)) {
            index_one(client, held);
        }
    }
}

static struct held *find_oldest(const struct client *client, uint64_t id, const char *text)
{
    if (text) {
        struct held_tag *tag = tag_find(client, text);
        return tag ? list_first(&tag->members, struct held, in_tag) : NULL;
    }
    struct held *held = NULL;
    HASH_FIND(hh, client->held_by_id, &id, sizeof(id), held);
    return held;
}

size_t requests_cancel_held(struct client *client, uint64_t before, uint64_t id, const char *tag)
{
    index_new(client);
    size_t count = 0;
    for (struct held *held; (held = find_oldest(client, id, tag)) && held->request.id < before;
         count++) {
        held->request.is_cancelled = true;
        unindex(client, held);
    }
    return count;
}

size_t requests_cancel_all_held(struct client *client, const struct request *asker)
{
    index_new(client);
    bool is_own = asker->client == client;
    size_t count = 0;
    for (struct held *held = client->held_by_id, *next;
         held && !(is_own && held->request.id > asker->id); held = next) {
        next = held->hh.next;
        const char *name = json_get_string(held->json, "op", "");
        if (strcmp(name, operation_name(OPERATION_OPEN)) != 0 &&
            strcmp(name, operation_name(OPERATION_WAIT)) != 0) {
            held->request.is_cancelled = true;
            held->request.is_cancelled_by_other = !is_own;
            unindex(client, held);
            count++;
        }
    }
    return count;
}
