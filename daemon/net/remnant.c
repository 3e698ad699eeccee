#include "daemon/net/remnant.h"

#include "base/allocate.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct remnant {
    struct channel channel;
    struct client *client;
    int descriptor;
    uv_poll_t poll;
};

static void on_closed(uv_handle_t *poll)
{
    struct remnant *remnant = CONTAINER_OF(poll, struct remnant, poll);
    close(remnant->descriptor);
    free(remnant);
}

static void remnant_discard(struct channel *channel)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(channel, struct remnant, channel)->poll, on_closed);
}

static void remnant_update(struct channel *channel)
{
    struct client *client = CONTAINER_OF(channel, struct remnant, channel)->client;
    if (client_wants_close(client)) {
        client_disconnect(client);
        remnant_discard(channel);
    }
}

static int remnant_hand_over(struct channel *channel)
{
    return CONTAINER_OF(channel, struct remnant, channel)->descriptor;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct remnant *remnant = CONTAINER_OF(poll, struct remnant, poll);
    char ignored[64 * KIB];
    ssize_t size = recv(remnant->descriptor, ignored, sizeof(ignored), MSG_DONTWAIT);
    if (status < 0 || size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        client_lose_remnant(remnant->client);
        remnant_discard(&remnant->channel);
    }
}

struct channel *remnant_create(uv_loop_t *loop, int descriptor, struct client *client)
{
    struct remnant *remnant = allocate(sizeof(*remnant));
    remnant->channel = (struct channel){
        .update = remnant_update,
        .discard = remnant_discard,
        .hand_over = remnant_hand_over,
    };
    remnant->client = client;
    remnant->descriptor = descriptor;
    uv_poll_init(loop, &remnant->poll, descriptor);
    uv_poll_start(&remnant->poll, UV_READABLE, on_readable);
    return &remnant->channel;
}
