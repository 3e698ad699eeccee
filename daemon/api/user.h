// A user is a uid, or a token. Limits on what clients hold belong to their user, so that more
// connections gain nothing.
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "daemon/api/api.h"
#include "daemon/api/quota.h"

// It lasts as long as the API.
struct user {
    struct api *api;
    uid_t id;
    char *name;
    struct list clients;  // that have said hello and not left
    struct list works;    // unfinished, oldest first
    struct list listings; // see listing.h
    struct tenant tenant;
    struct user_limits limits;    // in force
    struct user_limits overrides; // of the configuration, by `limit`
    struct usage usage;
    struct quota quota;
    struct kernel_time *kernel_times; // see stats.h
    uint64_t holdings[HOLDING_COUNT];
    uint64_t queue_bytes; // see pace.h
    bool is_squeezed;
    size_t build_count; // see build.h
    struct list unbuilt;
    UT_hash_handle hh;
};

// Makes one if there is none. `name` may be NULL if it is not known.
struct user *user_find(struct api *api, uid_t id, const char *name);
// NULL if there is none.
struct user *user_known(const struct api *api, uid_t id);
// Whose a token is. False if it is wrong.
bool user_id_of_token(const struct api *api, const char *token, uid_t *id);
// NULL for a uid.
const char *user_token_name(uid_t id);
bool user_is_admin(uid_t id, const struct peer *peer);
void users_clear(struct api *api);
// Whether any other user has a client.
bool user_has_company(const struct user *user);

// Whether it may have one more. A refusal is counted.
bool user_check_room(const struct user *user, enum limit holding, struct error *error);
// The same for a client.
bool user_check_seat(const struct user *user, bool is_admin, struct error *error);
void user_take(struct user *user, enum limit holding);
void user_give(struct user *user, enum limit holding);

// Works out the limits in force, and applies them to its clients.
void user_apply_limits(struct user *user);
// Makes a client that has its number, name and wishes one of the user's.
void user_adopt(struct user *user, struct client *client);
// The client has left, though its tasks may go on.
void user_lose(struct client *client);

// The users that a client may see, one after another. The first follows NULL.
const struct user *user_next_visible(const struct client *viewer, const struct user *previous);

// Appends the member `limits`.
void user_put_limits(const struct user *user, struct buffer *out);
// Whether it is worth a line in `status` and /metrics.
bool user_is_of_note(const struct user *user);
// Appends the member `users`, as far as this client may see them.
void users_put(const struct client *viewer, struct buffer *out);
