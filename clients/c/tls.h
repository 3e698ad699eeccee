// TLS through OpenSSL, on a socket that is never waited for here.
#pragma once

#include "protocol/error.h"

#include <sys/types.h>

// Whose certificates are believed. It serves any number of connections.
struct tls_trust;
struct tls;

// Reads a PEM file, or for NULL takes the system's roots. Gives NULL if it fails.
struct tls_trust *tls_trust_create(const char *ca_file, struct error *error);
void tls_trust_destroy(struct tls_trust *trust);

// The peer's certificate must be for `host`, a name or an IP address. The handshake takes place in
// the first tls_write(). Gives NULL if it fails.
struct tls *tls_create(const struct tls_trust *trust, int socket, const char *host,
                       struct error *error);
// Leaves the socket open. Like tls_trust_destroy(), it takes NULL too.
void tls_destroy(struct tls *tls);

// Both give how many bytes they moved, which is 0 if the socket is not ready, or else -1. A write
// that gave 0 must be repeated with the same bytes.
ssize_t tls_read(struct tls *tls, void *data, size_t size, struct error *error);
ssize_t tls_write(struct tls *tls, const void *data, size_t size, struct error *error);

// After a failure: whether that is because the peer hung up.
bool tls_has_ended(const struct tls *tls);
// Whether the last write stopped for lack of input, as in the handshake, and not of room.
bool tls_needs_input(const struct tls *tls);
// Whether there is something to read that the socket no longer shows.
bool tls_has_input(const struct tls *tls);
