// Trades a ticket for its descriptor, on a second connection to the daemon's Unix socket.
#pragma once

#include "protocol/error.h"

// Gives a descriptor for the caller to close, or -1.
int ticket_redeem(const char *socket_path, const char *ticket, struct error *error);
