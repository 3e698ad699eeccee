// Serves WebSocket and HTTP on listening sockets, with libwebsockets on the daemon's loop.
#pragma once

#include "daemon/api/api.h"
#include "daemon/net/credentials.h"

struct server;

struct server *server_create(uv_loop_t *loop, struct api *api, const struct settings *settings,
                             const struct credentials *credentials, gid_t admin_group,
                             struct error *error);

// Borrows the socket until server_stop_accepting(). There is room for two.
void server_accept_from(struct server *server, int descriptor);
void server_stop_accepting(struct server *server);

bool server_has_connections(const struct server *server);

// Drops every connection. The loop must then run until it ends, and server_destroy() follows.
void server_close(struct server *server);
void server_destroy(struct server *server);
