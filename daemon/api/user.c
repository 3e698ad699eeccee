#include "daemon/api/user.h"

#include "daemon/api/client.h"

#include <stdlib.h>
#include <sys/resource.h>

// Beyond max_clients, so that somebody can look into a full daemon.
#define ADMIN_SEATS 16
#define MAX_USER_MODULES 4096
#define MAX_USER_NAMES 4096
#define MAX_NAMES 65536
#define MAX_USER_WAITERS 8192

struct bound {
    const char *what;
    uint64_t for_user;
    uint64_t for_all;
};

struct user *user_find(struct api *api, uid_t id, const char *name)
{
    struct user *user = NULL;
    HASH_FIND(hh, api->users, &id, sizeof(id), user);
    if (!user) {
        user = allocate(sizeof(*user));
        user->api = api;
        user->id = id;
        list_init(&user->unbuilt);
        HASH_ADD(hh, api->users, id, sizeof(id), user);
    }
    if (name || !user->name) {
        free(user->name);
        user->name = name ? allocate_string(name) : allocate_format("%u", (unsigned)id);
    }
    return user;
}

void users_clear(struct api *api)
{
    struct user *user = api->users;
    HASH_CLEAR(hh, api->users);
    for (struct user *next; user; user = next) {
        next = user->hh.next;
        free(user->name);
        free(user);
    }
}

bool user_has_company(const struct user *user)
{
    return user->api->holdings[LIMIT_CLIENTS] > user->holdings[LIMIT_CLIENTS];
}

// The other half is for sockets and for the slabs of ordinary arrays. An exportable array may have
// a slab on every device.
static uint64_t descriptor_budget(const struct api *api)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur / 2 / api->options.sched->engine_count;
}

static struct bound bound_of(const struct api *api, enum limit holding)
{
    switch (holding) {
    case LIMIT_OBJECTS:
        return (struct bound){"arrays, modules, buffers and loans (max_user_objects)",
                              api->options.settings->max_user_objects, UINT64_MAX};
    case LIMIT_MODULES:
        return (struct bound){"modules", MAX_USER_MODULES, UINT64_MAX};
    case LIMIT_NAMES:
        return (struct bound){"published names", MAX_USER_NAMES, MAX_NAMES};
    case LIMIT_WAITERS:
        return (struct bound){"requests that wait", MAX_USER_WAITERS, UINT64_MAX};
    default:
        return (struct bound){"buffers and exportable arrays, which each take a descriptor",
                              descriptor_budget(api) / 2, descriptor_budget(api)};
    }
}

static bool check_bound(const struct user *user, enum limit holding, struct bound bound,
                        struct error *error)
{
    if (user->holdings[holding] >= bound.for_user) {
        error_set(error, ERROR_LIMIT, "a user may have at most %ju %s", bound.for_user, bound.what);
    } else if (user->api->holdings[holding] >= bound.for_all) {
        error_set(error, ERROR_LIMIT, "all users together may have at most %ju %s", bound.for_all,
                  bound.what);
    } else {
        return true;
    }
    api_note_limit(user->api, holding, user->name);
    return false;
}

bool user_check_room(const struct user *user, enum limit holding, struct error *error)
{
    return check_bound(user, holding, bound_of(user->api, holding), error);
}

bool user_check_seat(const struct user *user, bool is_admin, struct error *error)
{
    const struct settings *settings = user->api->options.settings;
    uint64_t for_user = is_admin ? UINT64_MAX : settings->max_user_clients;
    struct bound bound = {
        user->holdings[LIMIT_CLIENTS] >= for_user ? "clients (max_user_clients)"
                                                  : "clients (max_clients)",
        for_user,
        settings->max_clients + (is_admin ? ADMIN_SEATS : 0),
    };
    return check_bound(user, LIMIT_CLIENTS, bound, error);
}

void user_take(struct user *user, enum limit holding)
{
    user->holdings[holding]++;
    user->api->holdings[holding]++;
}

void user_give(struct user *user, enum limit holding)
{
    user->holdings[holding]--;
    user->api->holdings[holding]--;
}

void api_note_limit(struct api *api, enum limit limit, const char *who)
{
    api->limits_reached[limit]++;
    log_warning(LOG_API, "%s has met the limit \"%s\"", who, limit_names[limit]);
}

void users_put(const struct client *viewer, struct buffer *out)
{
    static const uint64_t nothing[HOLDING_COUNT];
    json_begin_array(out, "users");
    for (const struct user *user = viewer->api->users; user; user = user->hh.next) {
        if (client_may_see(viewer, user->id) &&
            memcmp(user->holdings, nothing, sizeof(nothing)) != 0) {
            json_begin_object(out, NULL);
            json_put_string(out, "name", user->name);
            json_begin_object(out, "limits");
            json_put_unsigned(out, "memory", 0);
            json_put_unsigned(out, "weight", 1);
            json_put_string(out, "priority", "high");
            json_end_object(out);
            json_put_unsigned(out, "memory", user->usage.array_bytes);
            json_put_unsigned(out, "pinned", user->usage.pinned_bytes);
            json_put_unsigned(out, "device_time_us", 0);
            limits_put(out, "holds", user->holdings, HOLDING_COUNT);
            json_put_unsigned(out, "queue_memory", user->queue_bytes);
            json_end_object(out);
        }
    }
    json_end_array(out);
}
