#include "daemon/net/server.h"

#include "base/allocate.h"
#include "base/reserve.h"
#include "daemon/net/door.h"
#include "daemon/net/http.h"
#include "daemon/net/tls.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/socket.h>

#define SOCKET_BUFFER_SIZE (256 * KIB)
#define ACCEPT_RETRY_MS 100
#define ACCEPTS_PER_TURN 16

struct server {
    struct connections connections;
    struct door door;
    uv_loop_t *loop;
    const struct credentials *credentials;
    struct error tls_failure;
    struct lws_context *context;
    struct lws_vhost *host;
    size_t acceptor_count;
    uv_poll_t acceptors[2];
    uv_timer_t accept_timer;
};

// libwebsockets looks for its libuv plugin in one compiled-in folder. Taking this function's place
// makes it look beside itself, which is right both in a distribution and in a bundle.
int lws_plugins_init(struct lws_plugin **pplugin, const char *const *d, const char *_class,
                     const char *filter, each_plugin_cb_t each, void *each_user)
{
    (void)d;
    __typeof__(lws_plugins_init) *original = dlsym(RTLD_NEXT, "lws_plugins_init");
    Dl_info library;
    dladdr(original, &library);
    char *path = allocate_string(library.dli_fname);
    const char *const folders[] = {dirname(path), NULL};
    int result = original(pplugin, folders, _class, filter, each, each_user);
    free(path);
    return result;
}

static int on_event(struct lws *socket, enum lws_callback_reasons reason, void *connection,
                    void *data, size_t size)
{
    struct server *server = lws_context_user(lws_get_context(socket));
    switch (reason) {
    case LWS_CALLBACK_HTTP:
        return http_serve(&server->connections, socket, data);
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return http_confirm_upgrade(&server->connections, socket, data);
    case LWS_CALLBACK_ESTABLISHED:
        return connection_open(connection, &server->connections, socket) ? 0 : -1;
    case LWS_CALLBACK_RECEIVE:
        connection_receive(connection, data, size);
        return 0;
    case LWS_CALLBACK_SERVER_WRITEABLE:
        connection_writable(connection);
        return 0;
    case LWS_CALLBACK_CLOSED:
        connection_close(connection);
        return 0;
    case LWS_CALLBACK_WSI_DESTROY:
        door_forget(socket);
        return 0;
    case LWS_CALLBACK_OPENSSL_LOAD_EXTRA_SERVER_VERIFY_CERTS:
        // Here the library passes its TLS context in the connection's place.
        return !tls_configure(connection, server->credentials->certificate,
                              server->credentials->key, &server->tls_failure);
    default:
        return 0;
    }
}

static void log_library_line(int level, const char *line)
{
    log_debug(LOG_NET, "libwebsockets (%d): %.*s", level, (int)strcspn(line, "\n"), line);
}

// libwebsockets drops a connection for which it cannot allocate. It frees with a size of 0.
static void *reallocate_for_lws(void *memory, size_t size, const char *purpose)
{
    (void)purpose;
    if (size == 0) {
        free(memory);
        return NULL;
    }
    return reserve_realloc(memory, size);
}

struct server *server_create(uv_loop_t *loop, struct api *api, const struct settings *settings,
                             const struct credentials *credentials, gid_t admin_group,
                             struct error *error)
{
    static const struct lws_protocols protocols[] = {
        {
            .name = "grd",
            .callback = on_event,
            .per_session_data_size = sizeof(struct connection),
            .rx_buffer_size = SOCKET_BUFFER_SIZE,
            .tx_packet_size = 4 * SOCKET_BUFFER_SIZE,
        },
        {0},
    };
    // No pings: a client that is busy for minutes is not dead.
    static const lws_retry_bo_t patience = {0};

    // The door's deadline comes first, and says why.
    unsigned patience_s = (unsigned)(settings->hello_timeout_ms / 1000) + 5;

    struct server *server = allocate(sizeof(*server));
    server->loop = loop;
    server->credentials = credentials;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS |
                   LWS_SERVER_OPTION_VALIDATE_UTF8 | LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN,
        .foreign_loops = (void **)&server->loop,
        .pcontext = &server->context,
        .user = server,
        .uid = -1,
        .gid = -1,
        .pt_serv_buf_size = SOCKET_BUFFER_SIZE,
        .retry_and_idle_policy = &patience,
        .timeout_secs = patience_s,
        .timeout_secs_ah_idle = patience_s,
        .alpn = "http/1.1",
    };
    if (credentials->certificate) {
        info.options |= LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT |
                        LWS_SERVER_OPTION_CREATE_VHOST_SSL_CTX |
                        LWS_SERVER_OPTION_DISABLE_OS_CA_CERTS;
    }
    lws_set_allocator(reallocate_for_lws);
    lws_set_log_level(LLL_ERR | LLL_WARN, log_library_line);
    server->context = lws_create_context(&info);
    server->host = server->context ? lws_create_vhost(server->context, &info) : NULL;
    if (!server->host) {
        error_set(error, ERROR_FAILED,
                  "libwebsockets did not start; is its libuv plugin (libwebsockets-evlib-uv) "
                  "installed? --set log.net=debug shows more");
        *error = server->tls_failure.code ? server->tls_failure : *error;
        free(server);
        return NULL;
    }
    connections_init(&server->connections, loop, api, settings, admin_group);
    door_init(&server->door, loop, &server->connections, server->host, credentials->certificate);
    uv_timer_init(loop, &server->accept_timer);
    server->accept_timer.data = server;
    return server;
}

static void on_acceptable(uv_poll_t *acceptor, int status, int events);

static void start_acceptors(uv_timer_t *timer)
{
    struct server *server = timer->data;
    for (size_t i = 0; i < server->acceptor_count; i++) {
        uv_poll_start(&server->acceptors[i], UV_READABLE, on_acceptable);
    }
}

static void on_acceptable(uv_poll_t *acceptor, int status, int events)
{
    (void)status;
    (void)events;
    struct server *server = acceptor->data;
    uv_os_fd_t listening = -1;
    uv_fileno((uv_handle_t *)acceptor, &listening);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct sockaddr_storage address = {0};
        int accepted = accept4(listening, (struct sockaddr *)&address,
                               &(socklen_t){sizeof(address)}, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (accepted >= 0) {
            door_receive(&server->door, accepted, &address);
            continue;
        }
        if (errno != EAGAIN && errno != ECONNABORTED) {
            // Out of descriptors, most likely. Trying again at once would spin.
            log_warning(LOG_NET, "cannot accept a connection: %s", strerror(errno));
            uv_poll_stop(acceptor);
            uv_timer_start(&server->accept_timer, start_acceptors, ACCEPT_RETRY_MS, 0);
        }
        return;
    }
}

void server_accept_from(struct server *server, int descriptor)
{
    assert(server->acceptor_count < COUNT_OF(server->acceptors));
    uv_poll_t *acceptor = &server->acceptors[server->acceptor_count++];
    uv_poll_init(server->loop, acceptor, descriptor);
    acceptor->data = server;
    start_acceptors(&server->accept_timer);
}

void server_stop_accepting(struct server *server)
{
    while (server->acceptor_count) {
        uv_close((uv_handle_t *)&server->acceptors[--server->acceptor_count], NULL);
    }
}

bool server_has_connections(const struct server *server)
{
    return server->connections.count;
}

void server_close(struct server *server)
{
    server_stop_accepting(server);
    uv_close((uv_handle_t *)&server->accept_timer, NULL);
    uv_close((uv_handle_t *)&server->connections.stall_timer, NULL);
    door_close(&server->door);
    lws_context_destroy(server->context);
}

void server_destroy(struct server *server)
{
    // On a loop that is not its own, libwebsockets frees its context only at the second call.
    if (server->context) {
        lws_context_destroy(server->context);
    }
    door_fini(&server->door);
    free(server);
}
