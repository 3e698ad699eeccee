#include "daemon/net/http.h"

#include "daemon/net/guard.h"

#include <errno.h>
#include <sys/socket.h>

#define PROTOCOL_PATH "/v1"
#define DESCRIPTORS_PATH PROTOCOL_PATH "/descriptors/"
#define HEADER_MAX_SIZE 320

struct header {
    char text[HEADER_MAX_SIZE];
};

// One that is too long reads as "?", which passes no check.
static struct header header_of(struct lws *socket, enum lws_token_indexes token)
{
    struct header header = {{0}};
    if (lws_hdr_copy(socket, header.text, sizeof(header.text), token) < 0) {
        header = (struct header){"?"};
    }
    return header;
}

// libwebsockets' own status pages say nothing of the cause.
static void put_response(struct buffer *out, const char *status, const char *text)
{
    buffer_format(
        out,
        "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
        "Cache-Control: no-store\r\nConnection: close\r\n\r\n%s\n",
        status, strlen(text) + 1, text);
}

void http_refuse(int descriptor, const char *status, const char *text)
{
    struct buffer response = {0};
    put_response(&response, status, text);
    send(descriptor, response.data, response.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    buffer_fini(&response);
}

static int respond(struct lws *socket, const char *status, const char *text)
{
    struct buffer response = {0};
    buffer_extend(&response, LWS_PRE);
    put_response(&response, status, text);
    if (!response.failed) {
        lws_write(socket, (unsigned char *)response.data + LWS_PRE, response.size - LWS_PRE,
                  LWS_WRITE_HTTP_HEADERS);
    }
    buffer_fini(&response);
    return -1;
}

static int check_host(struct lws *socket)
{
    struct header host = header_of(socket, WSI_TOKEN_HOST);
    if (socket_is_local(socket) || guard_admits_host(host.text, socket_has_tls(socket))) {
        return 0;
    }
    log_warning(LOG_NET, "refused a request for the host \"%s\"", host.text);
    return respond(socket, "403 Forbidden", "the Host must be localhost or a loopback address");
}

static int respond_not_found(struct lws *socket)
{
    return respond(socket, "404 Not Found",
                   "grd has a WebSocket at " PROTOCOL_PATH ", and /healthz");
}

// libwebsockets cannot pass a descriptor. Nothing else has been sent on this socket, so it has
// room.
static int respond_with_descriptor(const struct connections *all, struct lws *socket,
                                   const char *ticket)
{
    struct peer peer;
    int descriptor =
        socket_identify(socket, all->admin_group, &peer) ? api_redeem(all->api, ticket, peer) : -1;
    if (descriptor < 0) {
        return respond(socket, "404 Not Found",
                       "there is no such ticket: one serves only its own user, over the Unix "
                       "socket, while its buffer or loan lasts");
    }
    char head[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(descriptor))] = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){head, strlen(head)},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof(control),
    };
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof(descriptor));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &descriptor, sizeof(descriptor));
    if (sendmsg(lws_get_socket_fd(socket), &message, MSG_NOSIGNAL) < 0) {
        return respond(socket, "503 Service Unavailable", strerror(errno));
    }
    return -1;
}

int http_serve(const struct connections *all, struct lws *socket, const char *path)
{
    if (check_host(socket)) {
        return -1;
    }
    if (strncmp(path, DESCRIPTORS_PATH, strlen(DESCRIPTORS_PATH)) == 0) {
        return respond_with_descriptor(all, socket, path + strlen(DESCRIPTORS_PATH));
    }
    if (strcmp(path, "/healthz") != 0) {
        return respond_not_found(socket);
    }
    const char *ailment = api_ailment(all->api);
    return ailment ? respond(socket, "503 Service Unavailable", ailment)
                   : respond(socket, "200 OK", "ok");
}

int http_confirm_upgrade(const struct connections *all, struct lws *socket, const char *protocol)
{
    if (check_host(socket)) {
        return -1;
    }
    if (strcasecmp(protocol, "websocket") != 0 ||
        strcmp(header_of(socket, WSI_TOKEN_GET_URI).text, PROTOCOL_PATH) != 0) {
        return respond_not_found(socket);
    }
    struct header origin = header_of(socket, WSI_TOKEN_ORIGIN);
    struct header host = header_of(socket, WSI_TOKEN_HOST);
    if (!guard_admits_origin(origin.text, host.text, socket_has_tls(socket),
                             all->settings->allowed_origins)) {
        log_warning(LOG_NET, "refused a page from \"%s\": see allowed_origins", origin.text);
        return respond(socket, "403 Forbidden", "this Origin is not among allowed_origins");
    }
    return 0;
}
