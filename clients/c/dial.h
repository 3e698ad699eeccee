// Finds the daemon and opens a stream socket to it.
#pragma once

#include "clients/c/tls.h"

#include <sys/socket.h>

// For each step of making a connection, which may have to wait out a restart.
#define DIAL_TIMEOUT_MS 30000
// How often dial_pause() allows another attempt.
#define DIAL_MAX_PAUSES 32

// That of a `struct sockaddr_un`.
#define DIAL_PATH_SIZE 108

struct endpoint {
    int socket;
    bool is_local;                    // a Unix socket
    char host[272];                   // for the Host header
    char path[256];                   // for the request line
    char socket_path[DIAL_PATH_SIZE]; // for dial_path(), if it is local
    bool checks_owner;                // of that socket
    struct sockaddr_storage peer;     // if it is not local
    socklen_t peer_size;
    bool is_secure;
    char name[272];          // of the host, which its certificate must have
    struct tls_trust *trust; // for the caller to set if it is secure
};

// `address` is a path or a URL. NULL tries the user's socket, then the system's.
bool dial(struct endpoint *endpoint, const char *address, struct error *error);
// Gives the endpoint a new socket to the same daemon, unless that has gone.
bool dial_again(struct endpoint *endpoint);
// A connection that ends without an answer has probably met a restart. This waits before the next
// attempt, or gives false once so many have failed that the cause must be another.
bool dial_pause(unsigned attempt);
// Gives a socket that is connected to a Unix socket, or -1 and errno.
int dial_path(const char *path);
