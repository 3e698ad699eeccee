// The secrets of the TCP listener, as read from their files. They pass through a restart, so that a
// fault does not depend on the files.
#pragma once

#include "daemon/settings/settings.h"

// Each is NULL if it is not in use.
struct credentials {
    char *token;
    char *admin_token;
    char *certificate; // PEM, with its chain
    char *key;         // PEM
};

// Reads and checks them, and makes the token files that are missing. On failure nothing is kept.
bool credentials_load(struct credentials *credentials, const struct settings *settings,
                      bool has_tcp, struct error *error);
// Whether that would work for a daemon that goes on at `address`, the name of its TCP listener or
// "". It makes no file.
bool credentials_check_upgrade(const struct settings *settings, const char *address,
                               struct error *error);
void credentials_fini(struct credentials *credentials);

// Reads a token, after making the file if there is none. `key` is its setting. The caller frees it.
char *token_load(const char *key, const char *path, struct error *error);
