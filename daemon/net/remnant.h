// What is left of a connection after a restart: an open socket, whose input is discarded. It shows
// that the client is alive, though it may be too busy to resume for hours.
#pragma once

#include "daemon/api/api.h"

// Takes over the socket.
struct channel *remnant_create(uv_loop_t *loop, int descriptor, struct client *client);
