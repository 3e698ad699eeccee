#include "daemon/api/pace.h"

#include "daemon/api/client.h"

#define TURN_NS (50 * NS_PER_MS)
#define LOOK_EVERY_NS (5 * NS_PER_MS)
// Enough to keep working, so that a squeeze always ends.
#define SQUEEZED_SIZE MIB
#define STRANGER_MAX_UNSENT (64 * KIB)
// Each failure looks through them.
#define MAX_SYNCS 1024

// Time in which the loop's thread did not run is no client's doing. This clock is slow to read.
static uint64_t processor_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void turn_note_time(struct turn *turn, uint64_t now_ns)
{
    if (now_ns < turn->next_look_ns) {
        return;
    }
    if (turn->next_look_ns) {
        uint64_t processor_ns = processor_now_ns();
        turn->processor_ns = turn->processor_ns ? turn->processor_ns : processor_ns;
        turn->is_over = processor_ns - turn->processor_ns >= TURN_NS - LOOK_EVERY_NS;
    }
    turn->next_look_ns = now_ns + LOOK_EVERY_NS;
}

static uint64_t unless_squeezed(const struct client *client, uint64_t size)
{
    bool is_squeezed = client->api->is_squeezed || (client->owner && client->owner->is_squeezed);
    return is_squeezed ? min_u64(size, SQUEEZED_SIZE) : size;
}

uint64_t client_max_unsent(const struct client *client)
{
    return client->name ? unless_squeezed(client, client_settings(client)->max_unsent)
                        : STRANGER_MAX_UNSENT;
}

bool client_is_outbox_full(const struct client *client)
{
    return outbox_size(&client->outbox) >= client_max_unsent(client);
}

static bool is_beyond(const struct client *client, uint64_t size)
{
    return size >= unless_squeezed(client, client_settings(client)->max_queued_bytes) ||
           client->sync_count >= MAX_SYNCS;
}

bool client_is_busy(const struct client *client)
{
    return is_beyond(client, client->task_bytes);
}

bool client_is_full(const struct client *client)
{
    return client->queued >= client_settings(client)->max_queued ||
           is_beyond(client, client->held_bytes + client->task_bytes);
}

bool client_wants_input(const struct client *client)
{
    return (!client_is_full(client) || client->is_jammed) && !client_is_outbox_full(client) &&
           !client->turn.is_over;
}

// A squeeze ends only well below its limit, or it would come and go with every request.
static void judge(const struct client *client, bool *is_squeezed, uint64_t size, uint64_t most)
{
    struct api *api = client->api;
    if (!*is_squeezed && size >= most) {
        *is_squeezed = true;
        api_note_limit(api, LIMIT_QUEUE_MEMORY, client->user);
    } else if (*is_squeezed && size < most / 4 * 3) {
        *is_squeezed = false;
        list_each(other, &api->clients, struct client, in_api) {
            client_touch(other);
        }
    }
}

static void count_as(struct client *client, uint64_t size)
{
    struct api *api = client->api;
    struct user *user = client->owner;
    if (!user || size == client->counted_bytes) {
        return;
    }
    user->queue_bytes += size - client->counted_bytes;
    api->queue_bytes += size - client->counted_bytes;
    client->counted_bytes = size;
    uint64_t most = client_settings(client)->queue_memory;
    judge(client, &user->is_squeezed, user->queue_bytes, most / 2);
    judge(client, &api->is_squeezed, api->queue_bytes, most);
}

void pace_count(struct client *client)
{
    count_as(client, client->held_bytes + client->task_bytes + client->piece_bytes +
                         outbox_size(&client->outbox));
}

void pace_forget(struct client *client)
{
    count_as(client, 0);
}
