// Listening sockets. libwebsockets does not open them: it would listen on every interface, and take
// over another daemon's socket.
#pragma once

#include "daemon/net/group.h"

#include <sys/types.h>

struct listener {
    int descriptor; // -1 if it is not open
    int lock;
    char *path; // of a Unix socket
    char name[128];
};

// Refuses a path at which a daemon listens, and replaces the socket of one that has died.
// `group` may be NO_GROUP.
bool listener_open_unix(struct listener *listener, const char *path, mode_t mode, gid_t group,
                        struct error *error);
// `address` is HOST:PORT, and without TLS must be a loopback address.
bool listener_open_tcp(struct listener *listener, const char *address, bool has_tls,
                       struct error *error);
// Takes over a socket that already listens.
bool listener_adopt(struct listener *listener, int descriptor, bool has_tls, struct error *error);
void listener_close(struct listener *listener);

// Takes a TCP listener's name.
bool address_has_tls(const char *name);
