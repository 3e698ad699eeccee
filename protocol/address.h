// Where a daemon listens, and where clients look, when nobody says.
#pragma once

#include "base/common.h"

#define ADDRESS_SYSTEM_SOCKET "/run/grd/grd.sock"

// $XDG_RUNTIME_DIR/grd.sock, or without that variable /tmp/grd-UID/grd.sock.
void address_user_socket(char *path, size_t size);
