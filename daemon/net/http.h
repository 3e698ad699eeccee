// HTTP: the plain routes, and the checks before a WebSocket begins.
#pragma once

#include "daemon/net/connection.h"

// Both return what libwebsockets' callback should.
int http_serve(const struct connections *all, struct lws *socket, const char *path);
int http_confirm_upgrade(const struct connections *all, struct lws *socket, const char *protocol);
