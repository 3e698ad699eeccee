// The bytes of a connection, plain or under TLS. Only stream_await() blocks. A call that fails says
// why in `error`.
#pragma once

#include "clients/c/tls.h"

#include <sys/uio.h>

#define STREAM_NEVER UINT64_MAX

struct stream {
    int socket;
    struct tls *tls; // or NULL
    bool has_ended;  // it failed in a way in which the daemon's restart ends it
};

void stream_close(struct stream *stream);

// Both give how many bytes they moved, which is 0 if they have to wait, or else -1. A write that
// meets a hang-up gives 0 too: the daemon's last words, which reading finds, say more than EPIPE.
ssize_t stream_read(struct stream *stream, struct iovec *parts, size_t part_count,
                    struct error *error);
ssize_t stream_write(struct stream *stream, struct iovec *parts, size_t part_count,
                     struct error *error);

// Waits until there is input, a write can go on, a signal comes or the deadline passes.
bool stream_await(const struct stream *stream, bool is_writing, uint64_t deadline_ns,
                  struct error *error);

// Whether there is something to read that the socket no longer shows.
bool stream_has_input(const struct stream *stream);
// Whether the daemon has written its last byte.
bool stream_is_ending(const struct stream *stream);

// Gives false.
bool stream_fail(struct error *error, const char *cause);
