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

static void look_up(uv_work_t *labour)
{
    struct lookup *lookup = CONTAINER_OF(labour, struct lookup, labour);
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

static void lookup_start(struct client *client, const char *text)
{
    char *end = NULL;
    uintmax_t number = strtoumax(text, &end, 10);
    struct lookup *lookup = client->lookup = allocate(sizeof(*lookup));
    lookup->client = client;
    lookup->text = allocate_string(text);
    lookup->has_id = isdigit((unsigned char)text[0]) && !*end && number < ADMIN_TOKEN_USER;
    lookup->id = (uid_t)number;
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

struct user *lookup_user(struct request *request, const char *text, struct error *error)
{
    struct client *client = request->client;
    for (uid_t id = TOKEN_USER; user_token_name(id); id--) {
        if (strcmp(text, user_token_name(id)) == 0) {
            return user_find(client->api, id, NULL);
        }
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
