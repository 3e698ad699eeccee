// TLS for the TCP listener. libwebsockets makes the context, and is never shown the files: it would
// not say what is wrong with them, and they may have gone by the time of a restart.
#pragma once

#include "protocol/error.h"

#include <openssl/types.h>

// Both texts are PEM. The certificate may be followed by its chain.
bool tls_configure(SSL_CTX *context, const char *certificate, const char *key, struct error *error);
// Whether that would work.
bool tls_check(const char *certificate, const char *key, struct error *error);
