#include "daemon/net/listener.h"

#include "base/allocate.h"
#include "daemon/net/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static bool fail_listen(const char *address, struct error *error)
{
    return FAIL(error, ERROR_FAILED, "cannot listen on %s: %s", address, strerror(errno));
}

static bool is_answered(const struct sockaddr_un *address)
{
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    bool is_alive =
        connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno == EAGAIN;
    close(probe);
    return is_alive;
}

// The lock settles a race between two daemons that start at once.
static bool claim_path(struct listener *listener, const struct sockaddr_un *address,
                       struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode)) {
        return FAIL(error, ERROR_FAILED, "cannot listen on %s: it exists, and is no socket", path);
    }
    char *lock_path = allocate_format("%s.lock", path);
    listener->lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    free(lock_path);
    if (listener->lock < 0) {
        return fail_listen(path, error);
    }
    if (flock(listener->lock, LOCK_EX | LOCK_NB) != 0 || is_answered(address)) {
        return FAIL(error, ERROR_FAILED, "another daemon is already listening on %s", path);
    }
    unlink(path);
    return true;
}

bool listener_open_unix(struct listener *listener, const char *path, mode_t mode, gid_t group,
                        struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    *listener = (struct listener){.descriptor = -1, .lock = -1};
    if (strlen(path) >= sizeof(address.sun_path)) {
        return FAIL(error, ERROR_FAILED, "the socket's path has %zu bytes, but the most is %zu",
                    strlen(path), sizeof(address.sun_path) - 1);
    }
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    snprintf(listener->name, sizeof(listener->name), "%s", path);
    if (!claim_path(listener, &address, error)) {
        return false;
    }
    listener->descriptor = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (bind(listener->descriptor, (struct sockaddr *)&address, sizeof(address)) != 0) {
        return fail_listen(path, error);
    }
    listener->path = allocate_string(path);
    // Nobody can connect before listen(), so the permissions are in time.
    if (group != NO_GROUP && lchown(path, (uid_t)-1, group) != 0) {
        return FAIL(error, ERROR_FAILED,
                    "cannot give %s to socket_group, of which the daemon must be a member: %s",
                    path, strerror(errno));
    }
    return (chmod(path, mode) == 0 && listen(listener->descriptor, SOMAXCONN) == 0) ||
           fail_listen(path, error);
}

static bool refuse_host(const char *address, struct error *error)
{
    return FAIL(error, ERROR_BAD_REQUEST,
                "listen cannot be \"%.100s\": tokens would travel in the clear, so only loopback "
                "addresses are served without tls_certificate and tls_key",
                address);
}

bool listener_adopt(struct listener *listener, int descriptor, bool has_tls, struct error *error)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof(bound);
    listener->descriptor = descriptor;
    if (fcntl(descriptor, F_SETFL, O_NONBLOCK) != 0 ||
        getsockname(descriptor, (struct sockaddr *)&bound, &size) != 0) {
        return fail_listen("an inherited socket", error);
    }
    if (bound.ss_family == AF_UNIX) {
        snprintf(listener->name, sizeof(listener->name), "%s",
                 ((struct sockaddr_un *)&bound)->sun_path);
        return true;
    }
    // Accepted sockets inherit these. A host that vanishes loses its clients after two minutes.
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPCNT, &(int){6}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    char host[INET6_ADDRSTRLEN];
    char port[8];
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_six = bound.ss_family == AF_INET6;
    snprintf(listener->name, sizeof(listener->name), "%s://%s%s%s:%s/v1", has_tls ? "wss" : "ws",
             is_six ? "[" : "", host, is_six ? "]" : "", port);
    return has_tls || host_is_loopback(host) || refuse_host(listener->name, error);
}

static bool bind_tcp(struct listener *listener, const struct addrinfo *found, const char *address,
                     struct error *error)
{
    int descriptor = listener->descriptor = socket(found->ai_family, SOCKET_TYPE, 0);
    if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(descriptor, found->ai_addr, found->ai_addrlen) != 0 ||
        listen(descriptor, SOMAXCONN) != 0) {
        return fail_listen(address, error);
    }
    return true;
}

bool listener_open_tcp(struct listener *listener, const char *address, bool has_tls,
                       struct error *error)
{
    *listener = (struct listener){.descriptor = -1, .lock = -1};
    struct authority authority;
    if (!authority_parse(&authority, address) || !authority.port[0]) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "listen cannot be \"%.100s\"; it takes HOST:PORT, such as 127.0.0.1:7380",
                    address);
    }
    if (!has_tls && !host_is_loopback(authority.host)) {
        return refuse_host(address, error);
    }
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    const char *host = strcasecmp(authority.host, "localhost") ? authority.host : "127.0.0.1";
    int code = getaddrinfo(host, authority.port, &hints, &found);
    if (code != 0) {
        return FAIL(error, ERROR_FAILED, "cannot listen on %s: %s", address, gai_strerror(code));
    }
    bool is_bound = bind_tcp(listener, found, address, error);
    freeaddrinfo(found);
    return is_bound && listener_adopt(listener, listener->descriptor, has_tls, error);
}

bool address_has_tls(const char *name)
{
    return strncmp(name, "wss:", strlen("wss:")) == 0;
}

void listener_close(struct listener *listener)
{
    if (listener->path) {
        char *lock_path = allocate_format("%s.lock", listener->path);
        unlink(listener->path);
        unlink(lock_path);
        free(lock_path);
        free(listener->path);
    }
    if (listener->descriptor >= 0) {
        close(listener->descriptor);
    }
    if (listener->lock >= 0) {
        close(listener->lock);
    }
    *listener = (struct listener){.descriptor = -1, .lock = -1};
}
