// The HTTP exchange that makes a connection a WebSocket.
#pragma once

#include "base/buffer.h"
#include "clients/c/dial.h"
#include "clients/c/stream.h"

// Leaves in `input` what came after the answer. A daemon that has no room gives ERROR_LIMIT.
bool upgrade(struct stream *stream, const struct endpoint *endpoint, struct buffer *input,
             struct error *error);
