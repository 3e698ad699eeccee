// HTTP: the plain routes, and the checks before a WebSocket begins.
#pragma once

#include "daemon/net/connection.h"

// Answers on a plain socket to which nothing has been written, whatever it has asked.
void http_refuse(int descriptor, const char *status, const char *text);

// Both return what libwebsockets' callback should.
int http_serve(const struct connections *all, struct lws *socket, const char *path);
int http_confirm_upgrade(const struct connections *all, struct lws *socket, const char *protocol);
