#include "daemon/net/connection.h"

#include "base/text.h"
#include "daemon/net/door.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

_Static_assert(LWS_PRE <= MESSAGE_HEADROOM, "lws_write() writes before its buffer");

#define CLOSE_RESTART 1012
#define MAX_CLOSE_REASON 123
#define STALL_CHECK_MS 100
// Enough of an oversized binary message to find its id in.
#define OVERSIZE_KEPT_SIZE (64 * KIB)
// Room for several pieces of a read; by default a Unix socket has none for a whole one.
#define SEND_BUFFER_SIZE (1 * MIB)
// Large enough that a copy of it costs more than asking the socket for room.
#define LARGE_MESSAGE_SIZE (64 * KIB)

void connections_init(struct connections *all, uv_loop_t *loop, struct api *api,
                      const struct settings *settings, gid_t admin_group)
{
    *all = (struct connections){.api = api, .settings = settings, .admin_group = admin_group};
    list_init(&all->stalled);
    uv_timer_init(loop, &all->stall_timer);
}

static void connection_detach(struct connection *connection)
{
    if (connection->client) {
        client_disconnect(connection->client);
        connection->client = NULL;
    }
    list_remove(&connection->in_stalled);
}

// It looks at its timeouts, and at input that it has put aside, only after an event of its own.
static void wake_library(const struct connection *connection)
{
    lws_cancel_service(lws_get_context(connection->socket));
}

static void connection_abort(struct connection *connection)
{
    connection_detach(connection);
    lws_set_timeout(connection->socket, PENDING_TIMEOUT_CLOSE_SEND, LWS_TO_KILL_ASYNC);
    wake_library(connection);
}

// Written raw, since libwebsockets would go on to wait for an answer and to close the socket.
static void send_closing_frame(struct connection *connection, unsigned code, const char *reason)
{
    size_t size = strnlen(reason, MAX_CLOSE_REASON);
    unsigned char frame[LWS_PRE + 4 + MAX_CLOSE_REASON] = {[LWS_PRE] = 0x88,
                                                           (unsigned char)(2 + size),
                                                           (unsigned char)(code >> 8),
                                                           (unsigned char)code};
    memcpy(frame + LWS_PRE + 4, reason, size);
    if (!lws_partial_buffered(connection->socket)) {
        lws_write(connection->socket, frame + LWS_PRE, 4 + size, LWS_WRITE_HTTP);
    }
    // Without this, a client's TLS library takes the end for an attack.
    if (socket_has_tls(connection->socket) && !lws_partial_buffered(connection->socket)) {
        SSL_shutdown(lws_get_ssl(connection->socket));
    }
}

void connection_expel(struct connection *connection, const char *reason)
{
    if (connection->client) {
        send_closing_frame(connection, LWS_CLOSE_STATUS_POLICY_VIOLATION, reason);
        shutdown(lws_get_socket_fd(connection->socket), SHUT_RDWR);
        connection_abort(connection);
    }
}

static bool waits_to_write(const struct connection *connection)
{
    return connection->is_choked || lws_partial_buffered(connection->socket);
}

static bool is_message_late(struct connection *connection, uint64_t now_ms)
{
    // Time in which the daemon does not read is not the client's.
    if (connection->message_since_ms && connection->is_paused) {
        connection->message_since_ms = now_ms;
    }
    return connection->message_since_ms &&
           now_ms - connection->message_since_ms >= connection->all->settings->message_timeout_ms;
}

// libwebsockets does not notice that a peer has left while it is not reading, or cannot write.
static void check_stalled(uv_timer_t *timer)
{
    struct connections *all = CONTAINER_OF(timer, struct connections, stall_timer);
    list_each_safe(connection, &all->stalled, struct connection, in_stalled) {
        struct pollfd peer = {.fd = lws_get_socket_fd(connection->socket), .events = POLLRDHUP};
        if ((connection->is_paused || waits_to_write(connection)) && poll(&peer, 1, 0) > 0) {
            connection_abort(connection);
        } else if (is_message_late(connection, uv_now(timer->loop))) {
            const char *user = client_user_name(connection->client);
            api_note_limit(all->api, LIMIT_MESSAGE_TIMEOUT, user ? user : "a stranger");
            connection_expel(connection, "a message has taken longer than message_timeout_ms");
        }
    }
    if (list_is_empty(&all->stalled)) {
        uv_timer_stop(timer);
    }
}

static void connection_pace(struct connection *connection)
{
    struct connections *all = connection->all;
    if (connection->is_paused == client_wants_input(connection->client)) {
        connection->is_paused = !connection->is_paused;
        lws_rx_flow_control(connection->socket, !connection->is_paused);
        if (!connection->is_paused) {
            wake_library(connection);
        }
    }
    list_remove(&connection->in_stalled);
    if (connection->is_paused || waits_to_write(connection) || connection->message_since_ms) {
        list_append(&all->stalled, &connection->in_stalled);
        if (!uv_is_active((uv_handle_t *)&all->stall_timer)) {
            uv_timer_start(&all->stall_timer, check_stalled, STALL_CHECK_MS, STALL_CHECK_MS);
        }
    }
}

static void forget_if_sent(struct connection *connection)
{
    if (!lws_partial_buffered(connection->socket)) {
        message_destroy(connection->sending);
        connection->sending = NULL;
    }
}

// Writes at once, which saves a trip round the loop. libwebsockets copies what the socket does not
// take, and nothing may be written until that has gone. So large messages wait for room.
static bool connection_send(struct connection *connection)
{
    struct message *message = NULL;
    forget_if_sent(connection);
    while (!waits_to_write(connection) && (message = client_take_message(connection->client))) {
        int written = lws_write(connection->socket, (unsigned char *)message->data, message->size,
                                message->is_binary ? LWS_WRITE_BINARY : LWS_WRITE_TEXT);
        connection->is_choked = written >= 0 && message->size >= LARGE_MESSAGE_SIZE &&
                                lws_send_pipe_choked(connection->socket);
        connection->sending = message;
        forget_if_sent(connection);
        if (written < 0) {
            return false;
        }
    }
    return true;
}

static void connection_update(struct channel *channel)
{
    struct connection *connection = CONTAINER_OF(channel, struct connection, channel);
    if (connection->is_newcomer && client_user_name(connection->client)) {
        connection->is_newcomer = false;
        door_forget(connection->socket);
    }
    if (!connection_send(connection)) {
        connection_abort(connection);
        return;
    }
    const char *expulsion = client_expulsion(connection->client);
    if (expulsion) {
        connection_expel(connection, expulsion);
        return;
    }
    connection_pace(connection);
    if (waits_to_write(connection)) {
        lws_callback_on_writable(connection->socket);
    } else if (client_wants_close(connection->client)) {
        // From here and not from a callback, where libwebsockets would skip the closing frame.
        lws_close_reason(connection->socket, LWS_CLOSE_STATUS_GOINGAWAY, NULL, 0);
        connection_detach(connection);
        lws_set_timeout(connection->socket, PENDING_TIMEOUT_CLOSE_SEND, LWS_TO_KILL_SYNC);
    }
}

static void connection_adopt(struct channel *channel, struct client *client)
{
    CONTAINER_OF(channel, struct connection, channel)->client = client;
}

static int connection_hand_over(struct channel *channel)
{
    struct connection *connection = CONTAINER_OF(channel, struct connection, channel);
    forget_if_sent(connection);
    if (connection->sending) {
        client_return_message(connection->client, connection->sending);
        connection->sending = NULL;
    }
    send_closing_frame(connection, CLOSE_RESTART, "");
    int descriptor = lws_get_socket_fd(connection->socket);
    shutdown(descriptor, SHUT_WR);
    return descriptor;
}

void connection_writable(struct connection *connection)
{
    connection->is_choked = false;
    if (connection->client) {
        client_touch(connection->client);
    }
}

bool connection_open(struct connection *connection, struct connections *all, struct lws *socket)
{
    struct peer peer;
    if (!socket_identify(socket, all->admin_group, &peer)) {
        return false;
    }
    peer.name = door_user_name(socket);
    door_attach(socket, connection);
    connection->is_newcomer = true;
    if (peer.is_local) {
        setsockopt(lws_get_socket_fd(socket), SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_SIZE},
                   sizeof(int));
    }
    connection->channel = (struct channel){
        .update = connection_update,
        .adopt = connection_adopt,
        .hand_over = connection_hand_over,
    };
    connection->all = all;
    connection->socket = socket;
    list_init(&connection->in_stalled);
    connection->client = api_connect(all->api, peer, &connection->channel);
    all->count++;
    return true;
}

static void connection_deliver(struct connection *connection, bool is_binary)
{
    struct buffer *message = &connection->message;
    uint64_t limit = client_max_message(connection->client);
    struct error error;
    if (connection->message_size > limit) {
        const char *user = client_user_name(connection->client);
        api_note_limit(connection->all->api, LIMIT_MESSAGE, user ? user : "a stranger");
        error_set(&error, ERROR_LIMIT, "a message of %ju bytes is larger than max_message (%s)",
                  connection->message_size, text_size(limit).text);
        client_refuse_message(connection->client, message, is_binary, &error);
    } else if (message->failed) {
        error_set(&error, ERROR_OUT_OF_MEMORY, "no host memory for a message of %s",
                  text_size(connection->message_size).text);
        client_refuse_message(connection->client, message, is_binary, &error);
    } else if (is_binary) {
        client_receive_binary(connection->client, message);
    } else {
        client_receive_text(connection->client, message->data, message->size);
    }
    buffer_fini(message);
    connection->message_size = connection->message_since_ms = 0;
}

void connection_receive(struct connection *connection, const char *data, size_t size)
{
    if (!connection->client) {
        return;
    }
    struct buffer *message = &connection->message;
    size_t remaining = lws_remaining_packet_payload(connection->socket);
    connection->message_size += size;
    uint64_t limit = client_max_message(connection->client);
    if (connection->message_size <= limit && remaining <= limit - connection->message_size) {
        buffer_reserve(message, size + remaining);
        buffer_append(message, data, size);
    } else if (message->size < OVERSIZE_KEPT_SIZE) {
        buffer_append(message, data, size);
    }
    if (remaining == 0 && lws_is_final_fragment(connection->socket)) {
        connection_deliver(connection, lws_frame_is_binary(connection->socket));
        connection_pace(connection);
    } else if (!connection->message_since_ms) {
        connection->message_since_ms = max_u64(uv_now(connection->all->stall_timer.loop), 1);
        connection_pace(connection);
    }
}

void connection_close(struct connection *connection)
{
    if (connection->all) {
        door_attach(connection->socket, NULL);
        connection_detach(connection);
        message_destroy(connection->sending);
        buffer_fini(&connection->message);
        connection->all->count--;
    }
}
