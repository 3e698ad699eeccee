// `publish`, `unpublish`, `published` and `open`. A publication is a name with a handle of its own.
#pragma once

#include "daemon/api/object.h"

struct publication {
    char *name;
    struct handle handle;
    bool is_kept;
    struct client *client; // NULL once that has left
    struct list in_client;
    struct list in_listing;
    uid_t user;
    char *user_name;
    UT_hash_handle hh;
};

// Takes over the parts of a publication whose name is not in use.
struct publication *publication_add(struct api *api, struct publication parts);

// Withdraws the names of a client that leaves, but for those to be kept.
void publications_leave(struct client *client);
// Withdraws all that are left.
void publications_clear(struct api *api);
