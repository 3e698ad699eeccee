// Finds the daemon and opens a stream socket to it.
#pragma once

#include "protocol/error.h"

// For each step of making a connection.
#define DIAL_TIMEOUT_MS 10000

// That of a `struct sockaddr_un`.
#define DIAL_PATH_SIZE 108

struct endpoint {
    int socket;
    bool is_local;                    // a Unix socket
    char host[272];                   // for the Host header
    char path[256];                   // for the request line
    char socket_path[DIAL_PATH_SIZE]; // for dial_path(), if it is local
};

// `address` is a path or a ws:// URL. NULL tries the user's socket, then the system's.
bool dial(struct endpoint *endpoint, const char *address, struct error *error);
// Gives a socket that is connected to a Unix socket, or -1 and errno.
int dial_path(const char *path);
