// A connection joins one WebSocket to one client: it puts messages together from their fragments,
// sends what the client has, and stops reading while the client's queues are full.
#pragma once

#include "daemon/net/peer.h"

// What the connections of one server share.
struct connections {
    struct api *api;
    const struct settings *settings;
    gid_t admin_group;
    size_t count;
    struct list stalled; // connections that are paused, wait to write, or are amid a message
    uv_timer_t stall_timer;
};

// libwebsockets allocates it, zeroed.
struct connection {
    struct channel channel;
    struct connections *all;
    struct lws *socket;
    struct client *client; // NULL once it is closing
    bool is_newcomer;      // see door.h
    bool is_paused;
    bool is_choked; // the socket may lack room for another large message
    struct list in_stalled;
    struct message *sending;   // while libwebsockets holds a part of it
    struct buffer message;     // so far
    uint64_t message_size;     // including what was not kept
    uint64_t message_since_ms; // 0 between messages
};

void connections_init(struct connections *all, uv_loop_t *loop, struct api *api,
                      const struct settings *settings, gid_t admin_group);

// Closes it, and says why if the socket has room.
void connection_expel(struct connection *connection, const char *reason);

// These serve libwebsockets' callbacks. False means that it should close the socket.
bool connection_open(struct connection *connection, struct connections *all, struct lws *socket);
void connection_receive(struct connection *connection, const char *data, size_t size);
void connection_writable(struct connection *connection);
void connection_close(struct connection *connection);
