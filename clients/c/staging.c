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

static void hear_buffer(grd_client *client, grd_id id, const cJSON *reply)
{
    struct staging *staging = &client->staging;
    const char *ticket = json_get_string(reply, "ticket", NULL);
    staging->id = id;
    staging->ticket = ticket ? strdup(ticket) : NULL;
    staging->state = staging->ticket ? STAGING_GRANTED : STAGING_OFF;
    staging->is_stalled = false;
}

// The request is not quiet, so a refusal has no effect on the program's own.
static void ask_for_buffer(grd_client *client)
{
    struct pending *pending =
        request_begin(client, "buffer", GRD_ASYNC) ? request_expect(client) : NULL;
    if (pending) {
        pending->is_quiet = true;
        pending->hear = hear_buffer;
        json_put_unsigned(&client->request, "size", STAGING_SIZE);
        client->staging.state = STAGING_ASKED;
        if (!request_send(client, NULL)) {
            client->staging.state = STAGING_OFF;
        }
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
        if (staging->wanted_bytes >= WORTHWHILE_BYTES) {
            ask_for_buffer(client);
        }
    }
    // The request may be held behind a compiler, but then so would be one that waits anyway.
    while (staging->state == STAGING_ASKED && mode == GRD_WAIT && client_is_usable(client) &&
           client_listen(client, -1)) {
    }
    if (staging->state == STAGING_GRANTED) {
        map_buffer(client);
    }
    if (staging->state == STAGING_OFF && staging->ticket) {
        free(staging->ticket);
        staging->ticket = NULL;
        grd_free(client, staging->id, GRD_QUIET);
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
            return;
        }
    }
}
