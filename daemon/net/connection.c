#include "daemon/net/connection.h"

#include "base/text.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

_Static_assert(LWS_PRE <= MESSAGE_HEADROOM, "lws_write() writes before its buffer");

#define CLOSE_RESTART 1012
#define STALL_CHECK_MS 100
// Enough of an oversized binary message to find its id in.
#define OVERSIZE_KEPT_SIZE (64 * KIB)
// Room for several pieces of a read; by default a Unix socket has none for a whole one.
#define SEND_BUFFER_SIZE (1 * MIB)
// Large enough that a copy of it costs more than asking the socket for room.
#define LARGE_MESSAGE_SIZE (64 * KIB)

void connections_init(struct connections *all, uv_loop_t *loop, struct api *api,
                      const struct settings *settings)
{
    *all = (struct connections){.api = api, .settings = settings};
    list_init(&all->stalled);
    uv_timer_init(loop, &all->stall_timer);
}

bool socket_is_local(struct lws *socket)
{
    int domain = AF_UNSPEC;
    socklen_t size = sizeof(domain);
    getsockopt(lws_get_socket_fd(socket), SOL_SOCKET, SO_DOMAIN, &domain, &size);
    return domain == AF_UNIX;
}

// lws_is_ssl() speaks of the whole server.
bool socket_has_tls(struct lws *socket)
{
    return lws_get_ssl(socket);
}

bool socket_identify(struct lws *socket, struct peer *peer)
{
    struct ucred credentials = {0};
    socklen_t size = sizeof(credentials);
    bool is_local = socket_is_local(socket);
    if (is_local &&
        getsockopt(lws_get_socket_fd(socket), SOL_SOCKET, SO_PEERCRED, &credentials, &size)) {
        return false;
    }
    *peer = (struct peer){is_local, credentials.uid, credentials.pid};
    return true;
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

// libwebsockets does not notice that a peer has left while it is not reading, or cannot write.
static void check_stalled(uv_timer_t *timer)
{
    struct connections *all = CONTAINER_OF(timer, struct connections, stall_timer);
    list_each_safe(connection, &all->stalled, struct connection, in_stalled) {
        struct pollfd peer = {.fd = lws_get_socket_fd(connection->socket), .events = POLLRDHUP};
        if (poll(&peer, 1, 0) > 0) {
            connection_abort(connection);
        }
    }
    if (list_is_empty(&all->stalled)) {
        uv_timer_stop(timer);
    }
}

static bool waits_to_write(const struct connection *connection)
{
    return connection->is_choked || lws_partial_buffered(connection->socket);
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
    if (connection->is_paused || waits_to_write(connection)) {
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
    if (!connection_send(connection)) {
        connection_abort(connection);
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

// The closing frame is written raw, since libwebsockets would go on to close the socket.
static int connection_hand_over(struct channel *channel)
{
    struct connection *connection = CONTAINER_OF(channel, struct connection, channel);
    unsigned char frame[LWS_PRE + 4] = {
        [LWS_PRE] = 0x88, 2, CLOSE_RESTART >> 8, CLOSE_RESTART & 255};
    forget_if_sent(connection);
    if (connection->sending) {
        client_return_message(connection->client, connection->sending);
        connection->sending = NULL;
    } else if (!lws_partial_buffered(connection->socket)) {
        lws_write(connection->socket, frame + LWS_PRE, sizeof(frame) - LWS_PRE, LWS_WRITE_HTTP);
    }
    // Without this, a client's TLS library takes the end for an attack.
    if (socket_has_tls(connection->socket) && !lws_partial_buffered(connection->socket)) {
        SSL_shutdown(lws_get_ssl(connection->socket));
    }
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
    if (!socket_identify(socket, &peer)) {
        return false;
    }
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
    connection->message_size = 0;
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
    }
}

void connection_close(struct connection *connection)
{
    if (connection->all) {
        connection_detach(connection);
        message_destroy(connection->sending);
        buffer_fini(&connection->message);
        connection->all->count--;
    }
}
