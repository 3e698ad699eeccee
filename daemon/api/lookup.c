#include "daemon/api/lookup.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>

struct lookup {
    struct client *client; // NULL once that has lost interest
    char *text;
    bool is_done;
    // Another thread's until then.
    uv_work_t labour;
    bool has_id;
    uid_t id;
    char *name; // NULL if there is no such account
    int failure;
};

// The users of the setting `user_limits`. One thread takes them all, so that a slow server leaves
// the other threads free.
struct roll {
    struct api *api; // NULL once that has lost interest
    uv_work_t labour;
    char *names;
    size_t count;
    struct lookup lookups[];
};

static void ask_host(struct lookup *lookup)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[16 * KIB];
    lookup->failure = lookup->has_id
                          ? getpwuid_r(lookup->id, &entry, strings, sizeof(strings), &found)
                          : getpwnam_r(lookup->text, &entry, strings, sizeof(strings), &found);
    if (found && !user_token_name(found->pw_uid)) {
        lookup->has_id = true;
        lookup->id = found->pw_uid;
        lookup->name = allocate_string(found->pw_name);
    }
}

static void look_up(uv_work_t *labour)
{
    ask_host(CONTAINER_OF(labour, struct lookup, labour));
}

static void lookup_destroy(struct lookup *lookup)
{
    free(lookup->text);
    free(lookup->name);
    free(lookup);
}

static void on_looked_up(uv_work_t *labour, int status)
{
    (void)status;
    struct lookup *lookup = CONTAINER_OF(labour, struct lookup, labour);
    lookup->is_done = true;
    if (lookup->client) {
        client_touch(lookup->client);
    } else {
        lookup_destroy(lookup);
    }
}

void lookup_forget(struct client *client)
{
    struct lookup *lookup = client->lookup;
    client->lookup = NULL;
    if (lookup && lookup->is_done) {
        lookup_destroy(lookup);
    } else if (lookup) {
        lookup->client = NULL;
    }
}

static void lookup_init(struct lookup *lookup, char *text)
{
    char *end = NULL;
    uintmax_t number = strtoumax(text, &end, 10);
    lookup->text = text;
    lookup->has_id = isdigit((unsigned char)text[0]) && !*end && number < ADMIN_TOKEN_USER;
    lookup->id = (uid_t)number;
}

static void lookup_start(struct client *client, const char *text)
{
    struct lookup *lookup = client->lookup = allocate(sizeof(*lookup));
    lookup->client = client;
    lookup_init(lookup, allocate_string(text));
    uv_queue_work(client->api->options.loop, &lookup->labour, look_up, on_looked_up);
}

static struct user *user_of(const struct lookup *lookup, struct error *error)
{
    if (lookup->has_id) {
        return user_find(lookup->client->api, lookup->id, lookup->name);
    }
    // Some sources report a name that they lack as an error.
    if (lookup->failure && lookup->failure != ENOENT && lookup->failure != ESRCH) {
        error_set(error, ERROR_FAILED, "cannot look up the user \"%s\": %s", lookup->text,
                  strerror(lookup->failure));
    } else {
        error_set(error, ERROR_NOT_FOUND,
                  "there is no user \"%s\"; give a name, a uid, token or admin-token",
                  lookup->text);
    }
    return NULL;
}

static struct user *token_called(struct api *api, const char *text)
{
    for (uid_t id = TOKEN_USER; user_token_name(id); id--) {
        if (strcmp(text, user_token_name(id)) == 0) {
            return user_find(api, id, NULL);
        }
    }
    return NULL;
}

struct user *lookup_user(struct request *request, const char *text, struct error *error)
{
    struct client *client = request->client;
    struct user *token = token_called(client->api, text);
    if (token) {
        return token;
    }
    // The request that began another may have been refused meanwhile.
    if (!client->lookup || strcmp(client->lookup->text, text) != 0) {
        lookup_forget(client);
        lookup_start(client, text);
    }
    request->is_put_off = !client->lookup->is_done;
    if (request->is_put_off) {
        return NULL;
    }
    struct user *user = user_of(client->lookup, error);
    lookup_forget(client);
    return user;
}

static void call_roll(uv_work_t *labour)
{
    struct roll *roll = CONTAINER_OF(labour, struct roll, labour);
    for (size_t i = 0; i < roll->count; i++) {
        ask_host(&roll->lookups[i]);
    }
}

static void on_roll_called(uv_work_t *labour, int status)
{
    (void)status;
    struct roll *roll = CONTAINER_OF(labour, struct roll, labour);
    for (size_t i = 0; i < roll->count; i++) {
        const struct lookup *lookup = &roll->lookups[i];
        // One that is known keeps its name, and so its limits, even if its uid has a second name.
        if (roll->api && lookup->has_id && !user_known(roll->api, lookup->id)) {
            user_find(roll->api, lookup->id, lookup->name);
        }
        free(lookup->name);
    }
    if (roll->api) {
        lookup_forget_roll(roll->api);
    }
    free(roll->names);
    free(roll);
}

void lookup_forget_roll(struct api *api)
{
    if (api->roll) {
        api->roll->api = NULL;
        api->roll = NULL;
    }
}

void api_look_up_users(struct api *api)
{
    const char *list = api->options.settings->user_limits;
    lookup_forget_roll(api);
    if (!list[0]) {
        return;
    }
    size_t entry_count = 1;
    for (const char *at = list; *at; at++) {
        entry_count += *at == ',';
    }
    struct roll *roll = api->roll = allocate(sizeof(*roll) + entry_count * sizeof(struct lookup));
    roll->api = api;
    roll->names = allocate_string(list);
    const char *previous = "";
    for (char *rest = roll->names, *name; (name = user_limits_next_name(&rest)); previous = name) {
        // Each line of a section repeats the name.
        if (strcmp(name, previous) != 0 && !token_called(api, name)) {
            lookup_init(&roll->lookups[roll->count++], name);
        }
    }
    uv_queue_work(api->options.loop, &roll->labour, call_roll, on_roll_called);
}
