// Finds the daemon and opens a stream socket to it.
#pragma once

#include "protocol/error.h"

// For each step of making a connection.
#define DIAL_TIMEOUT_MS 10000

struct endpoint {
    int socket;
    bool is_local;  // a Unix socket
    char host[272]; // for the Host header
    char path[256]; // for the request line
};

// `address` is a path or a ws:// URL. NULL tries the user's socket, then the system's.
bool dial(struct endpoint *endpoint, const char *address, struct error *error);
