// Who may connect. Any web page can make a browser connect to a loopback port, so three things keep
// strangers out: the token; the Origin, which names the page; and the Host, which gives away a
// foreign name that has been pointed at this machine. Under TLS the certificate does that last job,
// since a browser checks it against the name.
#pragma once

#include "protocol/error.h"

struct authority {
    char host[256]; // without brackets
    char port[6];   // may be empty
};

// "localhost", "127.0.0.1:80", "[::1]:80".
bool authority_parse(struct authority *authority, const char *text);
bool host_is_loopback(const char *host);

// These take HTTP headers.
bool guard_admits_host(const char *host, bool has_tls);
// `allowed` is the setting allowed_origins. Programs other than browsers send no origin.
bool guard_admits_origin(const char *origin, const char *host, bool has_tls, const char *allowed);
