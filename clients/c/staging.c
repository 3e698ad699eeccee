#include "clients/c/staging.h"

#include "base/clock.h"
#include "clients/c/client.h"

#include <stdlib.h>
#include <sys/mman.h>

// Making and pinning the buffer takes tens of milliseconds, which a program that moves less than
// this would not win back.
#define WORTHWHILE_BYTES (32 * MIB)
// Many times what a piece takes on an idle device.
#define PATIENCE_MS 5
#define LEASE_ALIGNMENT (4 * KIB)
// The buffer takes at most this part of what is free on the host, and those of all a user's clients
// at most this part of its quota.
#define SPARE_PARTS 16

void staging_init(struct staging *staging)
{
    *staging = (struct staging){0};
    list_init(&staging->leases);
}

void staging_fini(struct staging *staging)
{
    for (struct lease *lease; (lease = list_pop(&staging->leases, struct lease, link));) {
        free(lease);
    }
    if (staging->data) {
        munmap(staging->data, STAGING_SIZE);
    }
    free(staging->ticket);
}

// A buffer that was given back stays mapped for the reads that are under way.
static void unmap_if_given_back(struct staging *staging)
{
    if (staging->data && staging->state != STAGING_READY && list_is_empty(&staging->leases)) {
        munmap(staging->data, STAGING_SIZE);
        staging->data = NULL;
    }
}

// The library's own requests are not quiet, so a refusal has no effect on the program's.
static bool begin_own(grd_client *client, const char *operation,
                      void (*hear)(grd_client *client, grd_id id, const cJSON *reply))
{
    struct pending *pending =
        request_begin(client, operation, GRD_ASYNC) ? request_expect(client) : NULL;
    if (pending) {
        pending->is_quiet = true;
        pending->hear = hear;
    }
    return pending;
}

static const cJSON *find_own_user(const grd_client *client, const cJSON *status)
{
    uint64_t number = json_get_unsigned(client->greeting, "client", 0);
    const char *name = "";
    const cJSON *item;
    cJSON_ArrayForEach(item, json_get(status, "clients")) {
        if (json_get_unsigned(item, "id", UINT64_MAX) == number) {
            name = json_get_string(item, "user", "");
        }
    }
    cJSON_ArrayForEach(item, json_get(status, "users")) {
        if (strcmp(json_get_string(item, "name", ""), name) == 0) {
            return item;
        }
    }
    return NULL;
}

static uint64_t bytes_left(uint64_t total_bytes, uint64_t used_bytes)
{
    return total_bytes - min_u64(used_bytes, total_bytes);
}

static void hear_status(grd_client *client, grd_id id, const cJSON *status)
{
    (void)id;
    struct staging *staging = &client->staging;
    const cJSON *host = json_get(status, "host");
    const cJSON *user = find_own_user(client, status);
    uint64_t quota_bytes = json_get_unsigned(json_get(user, "limits"), "memory", 0);
    uint64_t spare_bytes = bytes_left(json_get_unsigned(host, "memory_total", 0),
                                      json_get_unsigned(host, "memory_used", 0));
    staging->ceiling_bytes = UINT64_MAX;
    if (quota_bytes) {
        // A status passes requests that are held, so it may not count all of this client's arrays.
        uint64_t used_bytes = max_u64(json_get_unsigned(user, "memory", 0), staging->held_bytes);
        uint64_t free_bytes = bytes_left(quota_bytes, used_bytes);
        uint64_t client_count = json_get_unsigned(json_get(user, "holds"), "clients", 1);
        spare_bytes = min_u64(spare_bytes, free_bytes / max_u64(client_count, 1));
        staging->ceiling_bytes = staging->held_bytes + free_bytes - 2 * (free_bytes / SPARE_PARTS);
    }
    staging->state = spare_bytes / SPARE_PARTS >= STAGING_SIZE ? STAGING_AFFORDED : STAGING_OFF;
}

// The answer comes at once, whatever the client's other requests wait for.
static void look_for_room(grd_client *client)
{
    struct staging *staging = &client->staging;
    staging->state = STAGING_LOOKING;
    bool is_asked = begin_own(client, "status", hear_status) && request_send(client, NULL);
    while (is_asked && staging->state == STAGING_LOOKING && client_listen(client, -1)) {
    }
    if (staging->state == STAGING_LOOKING) {
        staging->state = STAGING_OFF;
    }
}

static void hear_buffer(grd_client *client, grd_id id, const cJSON *reply)
{
    struct staging *staging = &client->staging;
    if (staging->state != STAGING_ASKED || id != staging->id) {
        return; // it was given back meanwhile
    }
    const char *ticket = json_get_string(reply, "ticket", NULL);
    staging->ticket = ticket ? strdup(ticket) : NULL;
    staging->state = staging->ticket ? STAGING_GRANTED : STAGING_OFF;
    staging->is_stalled = false;
}

static void ask_for_buffer(grd_client *client)
{
    struct staging *staging = &client->staging;
    if (begin_own(client, "buffer", hear_buffer)) {
        json_put_unsigned(&client->request, "size", STAGING_SIZE);
        staging->id = client->next_id;
        staging->is_in_the_way = false;
        staging->state = STAGING_ASKED;
        if (!request_send(client, NULL)) {
            staging->state = STAGING_OFF;
        }
    }
}

static void give_back(grd_client *client, enum staging_state next_state)
{
    struct staging *staging = &client->staging;
    staging->state = next_state;
    staging->wanted_bytes = 0;
    free(staging->ticket);
    staging->ticket = NULL;
    unmap_if_given_back(staging);
    if (begin_own(client, "free", NULL) && request_put_id(client, "object", staging->id)) {
        request_send(client, NULL);
    }
}

void staging_make_way(grd_client *client, uint64_t size_bytes)
{
    const struct staging *staging = &client->staging;
    if (staging->state < STAGING_ASKED || client->is_in_callback) {
        return;
    }
    if (size_bytes > bytes_left(staging->ceiling_bytes, staging->held_bytes)) {
        // For good, or a program whose use rises and falls would make it again and again.
        give_back(client, STAGING_OFF);
    } else if (staging->is_in_the_way) {
        give_back(client, STAGING_UNMADE);
    }
}

// A buffer that cannot be mapped keeps its ticket, for staging_prepare() to give it back.
static void map_buffer(grd_client *client)
{
    struct staging *staging = &client->staging;
    struct error ignored;
    staging->data = buffer_map(client, staging->ticket, STAGING_SIZE, &ignored);
    staging->state = staging->data ? STAGING_READY : STAGING_OFF;
}

bool staging_prepare(grd_client *client, size_t size_bytes, enum grd_mode mode)
{
    struct staging *staging = &client->staging;
    if (staging->state == STAGING_UNMADE) {
        staging->wanted_bytes += size_bytes;
        if (staging->wanted_bytes >= WORTHWHILE_BYTES && !staging->data) {
            look_for_room(client);
        }
    }
    if (staging->state == STAGING_AFFORDED) {
        ask_for_buffer(client);
    }
    // The request may be held behind a compiler, but then so would be one that waits anyway.
    while (staging->state == STAGING_ASKED && mode == GRD_WAIT && client_is_usable(client) &&
           client_listen(client, -1)) {
    }
    if (staging->state == STAGING_GRANTED) {
        map_buffer(client);
    }
    if (staging->state == STAGING_OFF && staging->ticket) {
        give_back(client, STAGING_OFF);
    }
    return staging->state >= STAGING_ASKED;
}

// Takes the first gap that fits, which is the likeliest to be in the processor's cache.
static struct lease *lease_gap(struct staging *staging, size_t size_bytes)
{
    size_t offset = 0;
    struct list *position = &staging->leases;
    list_each(other, &staging->leases, struct lease, link) {
        if (other->offset - offset >= size_bytes) {
            position = &other->link;
            break;
        }
        offset = round_up(other->offset + other->size, LEASE_ALIGNMENT);
    }
    struct lease *lease = size_bytes <= STAGING_SIZE - offset ? malloc(sizeof(*lease)) : NULL;
    if (lease) {
        *lease = (struct lease){.request = FAILED_ID, .offset = offset, .size = size_bytes};
        list_append(position, &lease->link);
    }
    return lease;
}

struct lease *staging_lease(grd_client *client, size_t size_bytes)
{
    struct staging *staging = &client->staging;
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_MS * NS_PER_MS;
    // Replies that are here already free the part of the buffer that the cache holds.
    int timeout_ms = 0;
    bool must_listen = !list_is_empty(&staging->leases) || staging->state == STAGING_ASKED;
    while (!must_listen || (client_is_usable(client) && client_listen(client, timeout_ms))) {
        if (staging->state == STAGING_GRANTED) {
            map_buffer(client);
        }
        struct lease *lease =
            staging->state == STAGING_READY ? lease_gap(staging, size_bytes) : NULL;
        if (lease || staging->state == STAGING_OFF) {
            return lease;
        }
        if (staging->is_stalled || clock_now_ns() >= deadline_ns) {
            staging->is_stalled = true;
            break;
        }
        must_listen = true;
        timeout_ms = 1;
    }
    return NULL;
}

void staging_return(struct lease *lease)
{
    if (lease) {
        list_remove(&lease->link);
        free(lease);
    }
}

void staging_forget(struct staging *staging, const char *data, size_t size_bytes)
{
    list_each(lease, &staging->leases, struct lease, link) {
        if ((uintptr_t)lease->destination - (uintptr_t)data < size_bytes) {
            lease->destination = NULL;
        }
    }
}

void staging_hear(struct staging *staging, grd_id request, bool has_succeeded)
{
    list_each(lease, &staging->leases, struct lease, link) {
        if (lease->request == request) {
            if (has_succeeded && lease->destination) {
                memcpy(lease->destination, staging->data + lease->offset, lease->size);
            }
            staging->is_stalled = false;
            staging_return(lease);
            unmap_if_given_back(staging);
            return;
        }
    }
}
