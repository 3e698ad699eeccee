// Who is at the other end of a socket, as far as the kernel says.
#pragma once

#include "daemon/api/api.h"

#include <libwebsockets.h>

// False for a TCP socket.
bool socket_is_local(struct lws *socket);
bool socket_has_tls(struct lws *socket);
// All but the name. `admin_group` may be NO_GROUP.
bool socket_identify(struct lws *socket, gid_t admin_group, struct peer *peer);
