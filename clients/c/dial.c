#include "clients/c/dial.h"

#include "protocol/address.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SCHEME "ws://"
#define SECURE_SCHEME "wss://"
#define DEFAULT_PATH "/v1"
#define SEND_BUFFER_SIZE (1 * MIB)
// The pauses grow by this step, and add up to a second.
#define PAUSE_STEP_US 2000

// Gives a connected socket, or -1 and errno.
static int open_socket(const struct sockaddr *address, socklen_t size)
{
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
        return -1;
    }
    // The timeout bounds connect() alone, since no later send blocks.
    struct timeval timeout = {.tv_sec = DIAL_TIMEOUT_MS / 1000};
    if (setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
        TEMP_FAILURE_RETRY(connect(descriptor, address, size)) == 0) {
        return descriptor;
    }
    int cause = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
    close(descriptor);
    errno = cause;
    return -1;
}

static bool fail_to_reach(struct error *error, const char *address, int cause)
{
    const char *cure = cause == EACCES ? "join the group that owns the socket"
                                       : "start grd, or set GRD_ADDRESS to where it listens";
    return FAIL(error, ERROR_FAILED, "cannot reach grd at %s: %s; %s", address, strerror(cause),
                cure);
}

int dial_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    return open_socket((struct sockaddr *)&address, sizeof(address));
}

// Gives 0 or an errno.
static int connect_local(struct endpoint *endpoint, const char *path)
{
    endpoint->socket = dial_path(path);
    if (endpoint->socket < 0) {
        return errno;
    }
    // With room for only the default 200 KiB, sender and receiver mostly take turns.
    setsockopt(endpoint->socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_SIZE}, sizeof(int));
    return 0;
}

// Likewise.
static int connect_peer(struct endpoint *endpoint)
{
    endpoint->socket = open_socket((struct sockaddr *)&endpoint->peer, endpoint->peer_size);
    if (endpoint->socket < 0) {
        return errno;
    }
    setsockopt(endpoint->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return 0;
}

// Likewise.
static int connect_path(struct endpoint *endpoint, const char *path)
{
    *endpoint = (struct endpoint){.is_local = true, .host = "localhost", .path = DEFAULT_PATH};
    int cause = connect_local(endpoint, path);
    if (cause) {
        return cause;
    }
    // The program may change its folder before it dials again.
    char absolute[PATH_MAX];
    if (realpath(path, absolute) && strlen(absolute) < sizeof(endpoint->socket_path)) {
        path = absolute;
    }
    memcpy(endpoint->socket_path, path, strlen(path));
    return 0;
}

// The user's socket may lie under /tmp, where anyone could have got there first.
static bool check_owner(struct endpoint *endpoint, const char *path, struct error *error)
{
    endpoint->checks_owner = true;
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(endpoint->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == geteuid() || peer.uid == 0)) {
        return true;
    }
    close(endpoint->socket);
    return FAIL(error, ERROR_FAILED,
                "another user listens at %s; name it in GRD_ADDRESS if you trust it", path);
}

static bool dial_default(struct endpoint *endpoint, struct error *error)
{
    char user_socket[PATH_MAX];
    address_user_socket(user_socket, sizeof(user_socket));
    if (connect_path(endpoint, user_socket) == 0) {
        return check_owner(endpoint, user_socket, error);
    }
    int cause = connect_path(endpoint, ADDRESS_SYSTEM_SOCKET);
    char both[sizeof(user_socket) + sizeof(" or " ADDRESS_SYSTEM_SOCKET)];
    snprintf(both, sizeof(both), "%s or %s", user_socket, ADDRESS_SYSTEM_SOCKET);
    return cause == 0 || fail_to_reach(error, both, cause);
}

// Fills in the endpoint's host and path from what follows the scheme.
static bool split_url(struct endpoint *endpoint, const char *rest)
{
    for (const char *at = rest; *at; at++) {
        if (*at <= ' ') {
            return false;
        }
    }
    size_t host_size = strcspn(rest, "/");
    const char *path = strlen(rest + host_size) > 1 ? rest + host_size : DEFAULT_PATH;
    if (host_size >= sizeof(endpoint->host) || strlen(path) >= sizeof(endpoint->path)) {
        return false;
    }
    snprintf(endpoint->host, sizeof(endpoint->host), "%.*s", (int)host_size, rest);
    snprintf(endpoint->path, sizeof(endpoint->path), "%s", path);
    return true;
}

// Cuts "NAME:PORT" or "[IPV6]:PORT" in place. Gives the port, or NULL.
static const char *split_host(char **name)
{
    char *colon = strrchr(*name, ':');
    if (!colon || colon == *name) {
        return NULL;
    }
    *colon = '\0';
    if (**name == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        ++*name;
    }
    char *end;
    unsigned long port = strtoul(colon + 1, &end, 10);
    return *end == '\0' && port >= 1 && port <= UINT16_MAX ? colon + 1 : NULL;
}

static bool dial_url(struct endpoint *endpoint, const char *url, struct error *error)
{
    char host[sizeof(endpoint->host)];
    char *name = host;
    const char *port = NULL;
    endpoint->is_secure = strncmp(url, SECURE_SCHEME, strlen(SECURE_SCHEME)) == 0;
    const char *scheme = endpoint->is_secure ? SECURE_SCHEME : SCHEME;
    if (strncmp(url, scheme, strlen(scheme)) == 0 && split_url(endpoint, url + strlen(scheme))) {
        memcpy(host, endpoint->host, sizeof(host));
        port = split_host(&name);
    }
    if (!port) {
        return FAIL(error, ERROR_FAILED,
                    "the address %s is neither a socket's path nor of the form ws://HOST:PORT "
                    "or wss://HOST:PORT",
                    url);
    }
    snprintf(endpoint->name, sizeof(endpoint->name), "%s", name);

    struct addrinfo *choices;
    int status = getaddrinfo(name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &choices);
    if (status != 0) {
        return FAIL(error, ERROR_FAILED, "cannot find the host %s: %s", name, gai_strerror(status));
    }
    int cause = EADDRNOTAVAIL;
    for (struct addrinfo *at = choices; at && cause; at = at->ai_next) {
        memcpy(&endpoint->peer, at->ai_addr, at->ai_addrlen);
        endpoint->peer_size = at->ai_addrlen;
        cause = connect_peer(endpoint);
    }
    freeaddrinfo(choices);
    return cause == 0 || fail_to_reach(error, url, cause);
}

bool dial(struct endpoint *endpoint, const char *address, struct error *error)
{
    *endpoint = (struct endpoint){.socket = -1};
    if (!address) {
        return dial_default(endpoint, error);
    }
    if (strstr(address, "://")) {
        return dial_url(endpoint, address, error);
    }
    int cause = connect_path(endpoint, address);
    return cause == 0 || fail_to_reach(error, address, cause);
}

bool dial_again(struct endpoint *endpoint)
{
    if (!endpoint->is_local) {
        return connect_peer(endpoint) == 0;
    }
    return connect_local(endpoint, endpoint->socket_path) == 0 &&
           (!endpoint->checks_owner ||
            check_owner(endpoint, endpoint->socket_path, &(struct error){0}));
}

bool dial_pause(unsigned attempt)
{
    if (attempt >= DIAL_MAX_PAUSES) {
        return false;
    }
    usleep(attempt * PAUSE_STEP_US);
    return true;
}
