// A user is a uid, or a token. Limits on what clients hold belong to their user, so that more
// connections gain nothing.
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "daemon/api/api.h"

// It lasts as long as the API.
struct user {
    struct api *api;
    uid_t id;
    char *name;
    struct usage usage;
    uint64_t holdings[HOLDING_COUNT];
    uint64_t queue_bytes; // see pace.h
    bool is_squeezed;
    size_t build_count; // see build.h
    struct list unbuilt;
    UT_hash_handle hh;
};

// Makes one if there is none. `name` may be NULL if it is not known.
struct user *user_find(struct api *api, uid_t id, const char *name);
void users_clear(struct api *api);
// Whether any other user has a client.
bool user_has_company(const struct user *user);

// Whether it may have one more. A refusal is counted.
bool user_check_room(const struct user *user, enum limit holding, struct error *error);
// The same for a client.
bool user_check_seat(const struct user *user, bool is_admin, struct error *error);
void user_take(struct user *user, enum limit holding);
void user_give(struct user *user, enum limit holding);

// Appends the member `users`, as far as this client may see them.
void users_put(const struct client *viewer, struct buffer *out);
