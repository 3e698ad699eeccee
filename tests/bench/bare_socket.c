// The baseline of transfer-socket: a libwebsockets server that does nothing but receive or send the
// bytes, in a process of its own. It stores none of them, and sends from a piece that stays in the
// processor's cache. The client is libgrd's own WebSocket, on the whole of the caller's memory.
//
// The client's text message is a size. With a sign of +, so many bytes follow and the server then
// answers; with -, the server sends them.
#include "base/allocate.h"
#include "clients/c/spin.h"
#include "clients/c/websocket.h"
#include "tests/bench/bulk.h"
#include "tests/bench/measure.h"

#include <err.h>
#include <fcntl.h>
#include <libwebsockets.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// Larger ones measured no faster, and smaller ones slower.
#define SOCKET_BUFFER_SIZE (1 * MIB)
#define LIBRARY_BUFFER_SIZE (256 * KIB)
#define UP_PIECE_SIZE (4 * MIB)
#define DOWN_PIECE_SIZE (256 * KIB)

static struct {
    bool is_sending;
    size_t size;
    size_t done;
    bool has_ended;
    unsigned char piece[LWS_PRE + DOWN_PIECE_SIZE];
} server;

static void serve_command(struct lws *socket, const char *data, size_t size)
{
    char text[32];
    snprintf(text, sizeof(text), "%.*s", (int)size, data);
    server.is_sending = text[0] == '-';
    server.size = strtoull(text + 1, NULL, 10);
    server.done = 0;
    if (server.is_sending) {
        lws_callback_on_writable(socket);
    }
}

// Checking more than the ends of each part would slow the baseline down.
static void serve_bytes(struct lws *socket, const char *data, size_t size)
{
    if (size && (data[0] != pattern_byte(server.done) ||
                 data[size - 1] != pattern_byte(server.done + size - 1))) {
        errx(EXIT_FAILURE, "the bare server got wrong data, near byte %zu", server.done);
    }
    server.done += size;
    if (server.done == server.size) {
        lws_callback_on_writable(socket);
    }
}

static int serve_writable(struct lws *socket)
{
    unsigned char *piece = server.piece + LWS_PRE;
    if (!server.is_sending) {
        bool is_due = server.size && server.done == server.size;
        server.size = is_due ? 0 : server.size;
        return is_due && lws_write(socket, piece, 0, LWS_WRITE_TEXT) < 0 ? -1 : 0;
    }
    while (server.done < server.size) {
        if (lws_send_pipe_choked(socket)) {
            lws_callback_on_writable(socket);
            break;
        }
        size_t size = min_u64(server.size - server.done, DOWN_PIECE_SIZE);
        pattern_move((char *)piece, server.done, size);
        server.done += size;
        if (lws_write(socket, piece, size, LWS_WRITE_BINARY) < 0) {
            return -1;
        }
    }
    return 0;
}

static int on_event(struct lws *socket, enum lws_callback_reasons reason, void *session, void *data,
                    size_t size)
{
    (void)session;
    if (reason == LWS_CALLBACK_RECEIVE) {
        (lws_frame_is_binary(socket) ? serve_bytes : serve_command)(socket, data, size);
    }
    server.has_ended |= reason == LWS_CALLBACK_WSI_DESTROY;
    return reason == LWS_CALLBACK_SERVER_WRITEABLE ? serve_writable(socket) : 0;
}

static void serve(int socket)
{
    static const struct lws_protocols protocols[] = {
        {
            .name = "bare",
            .callback = on_event,
            .rx_buffer_size = LIBRARY_BUFFER_SIZE,
            .tx_packet_size = 4 * DOWN_PIECE_SIZE,
        },
        {0},
    };
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
        .uid = -1,
        .gid = -1,
        .pt_serv_buf_size = LIBRARY_BUFFER_SIZE,
    };
    lws_set_log_level(LLL_ERR, NULL);
    pattern_fill((char *)server.piece + LWS_PRE, 0, DOWN_PIECE_SIZE);
    struct lws_context *context = lws_create_context(&info);
    struct lws_vhost *host = context ? lws_create_vhost(context, &info) : NULL;
    if (!host || fcntl(socket, F_SETFL, O_NONBLOCK) != 0 || !lws_adopt_socket_vhost(host, socket)) {
        errx(EXIT_FAILURE, "libwebsockets did not start");
    }
    while (!server.has_ended && lws_service(context, 0) >= 0) {
    }
    lws_context_destroy(context);
}

struct client {
    struct websocket websocket;
    char *at; // where the next bytes go
    size_t missing_size;
    bool is_answered;
};

static char *place(struct websocket *websocket, const char *data, size_t available, size_t size,
                   size_t *head_size)
{
    (void)data;
    (void)available;
    const struct client *client = CONTAINER_OF(websocket, struct client, websocket);
    *head_size = 0;
    return size <= client->missing_size ? client->at : NULL;
}

static bool deliver(struct websocket *websocket, bool is_binary, const char *data, size_t size)
{
    struct client *client = CONTAINER_OF(websocket, struct client, websocket);
    if (size > client->missing_size) {
        return FAIL(&websocket->error, ERROR_FAILED, "the bare server sent too much");
    }
    if (size) {
        memcpy(client->at, data, size);
    }
    if (is_binary) {
        client->at += size + websocket->placed_size;
        client->missing_size -= size + websocket->placed_size;
    }
    client->is_answered = client->missing_size == 0;
    return true;
}

static void require(const struct client *client, bool is_done)
{
    if (!is_done) {
        errx(EXIT_FAILURE, "%s", client->websocket.error.message);
    }
}

static void send_command(struct client *client, char sign, size_t size)
{
    char text[32];
    struct iovec command = {text, (size_t)snprintf(text, sizeof(text), "%c%zu", sign, size)};
    client->is_answered = false;
    require(client, websocket_send(&client->websocket, false, &command, 1));
}

static void await_answer(struct client *client)
{
    while (!client->is_answered) {
        require(client, websocket_receive(&client->websocket, -1));
    }
}

static void send_up(void *context, const char *data, size_t size)
{
    struct client *client = context;
    send_command(client, '+', size);
    for (size_t at = 0; at < size; at += UP_PIECE_SIZE) {
        struct iovec piece = {(char *)data + at, min_u64(size - at, UP_PIECE_SIZE)};
        require(client, websocket_send(&client->websocket, true, &piece, 1));
    }
    await_answer(client);
}

static void fetch_down(void *context, char *data, size_t size)
{
    struct client *client = context;
    client->at = data;
    client->missing_size = size;
    send_command(client, '-', size);
    await_answer(client);
}

static void run_transfer(const char *size_mib)
{
    size_t size = parse_bulk_size(size_mib);
    int sockets[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 ? fork() : -1;
    if (child < 0) {
        err(EXIT_FAILURE, "cannot start the bare server");
    }
    int socket = sockets[child == 0];
    close(sockets[child != 0]);
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_SIZE}, sizeof(int));
    if (child == 0) {
        serve(socket);
        return;
    }

    struct client client = {
        .websocket = {.deliver = deliver, .place = place, .spin_ns = spin_choose_ns()}};
    struct endpoint endpoint = {
        .socket = socket, .is_local = true, .host = "localhost", .path = "/"};
    require(&client, websocket_open(&client.websocket, &endpoint));
    char *data = allocate(size);
    measure_bulk("bare libwebsockets", &(struct carrier){&client, send_up, fetch_down}, data, size);
    free(data);
    websocket_close(&client.websocket);
    int status;
    if (waitpid(child, &status, 0) != child || status != 0) {
        errx(EXIT_FAILURE, "the bare server failed");
    }
}

int main(int argc, char **argv)
{
    static const struct row rows[] = {{"transfer-socket", run_transfer}};
    return run_row(rows, COUNT_OF(rows), argc, argv);
}
