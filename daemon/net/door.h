// The door watches a socket from its acceptance until its client has said hello. Such newcomers
// have a deadline, and are bounded in number. When there are too many, the oldest of the source
// that has the most must go, so that no user or host can keep another out.
#pragma once

#include "base/list.h"
#include "daemon/net/connection.h"

struct door {
    struct connections *connections;
    struct lws_vhost *host;
    bool has_tls;
    struct source *sources;
    struct list newcomers; // oldest first
    size_t count;
    uv_timer_t timer;
};

void door_init(struct door *door, uv_loop_t *loop, struct connections *connections,
               struct lws_vhost *host, bool has_tls);
// The loop must then run until it ends, and door_fini() follows.
void door_close(struct door *door);
void door_fini(struct door *door);

// Takes over an accepted socket, and hands it to libwebsockets.
void door_receive(struct door *door, int descriptor, const struct sockaddr_storage *address);

// These take any socket. One that is no newcomer is left alone.

// `connection` is NULL once that has closed.
void door_attach(struct lws *socket, struct connection *connection);
// Its user's name, which lasts as long as the door; or NULL.
const char *door_user_name(struct lws *socket);
// It has said hello, or is gone.
void door_forget(struct lws *socket);
