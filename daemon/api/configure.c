// `get`, `set` and `limit`.
#include "daemon/api/lookup.h"
#include "daemon/api/request.h"
#include "daemon/api/status.h"

static void put_value(const struct setting *setting, const struct settings *settings,
                      struct buffer *out)
{
    json_put_string(out, "key", setting->key);
    setting_put(setting, settings, out, "value");
}

// Only an administrator sees other users.
static bool names_users(const struct setting *setting)
{
    return setting->type == SETTING_USERS;
}

static void put_all(const struct client *viewer, struct buffer *out)
{
    json_begin_array(out, "settings");
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        if (names_users(setting) && !viewer->is_admin) {
            continue;
        }
        struct buffer accepted = {0};
        setting_describe(setting, &accepted);
        json_begin_object(out, NULL);
        put_value(setting, client_settings(viewer), out);
        json_put_string(out, "default", setting->initial);
        json_put_string(out, "accepts", buffer_string(&accepted));
        json_put_flag(out, "live", setting->is_live);
        json_put_string(out, "help", setting->help);
        json_end_object(out);
        buffer_fini(&accepted);
    }
    json_end_array(out);
}

bool serve_get(struct request *request, struct error *error)
{
    const char *key = json_get_string(request->json, "key", NULL);
    const struct setting *setting = key ? setting_find(key, error) : NULL;
    if (key && !setting) {
        return false;
    }
    if (setting && names_users(setting) && !client_check_admin(request->client, error)) {
        return FAIL_AT(error, "get %s: ", setting->key);
    }
    struct buffer *out = reply_begin(request->client, request->id);
    if (setting) {
        put_value(setting, client_settings(request->client), out);
    } else {
        put_all(request->client, out);
    }
    reply_end(request->client, request->is_quiet);
    return true;
}

// Does what a setting needs beyond its value. It comes first, so that a failure changes nothing.
static bool prepare(const struct api *api, const struct setting *setting, const cJSON *value,
                    struct error *error)
{
    const struct api_options *options = &api->options;
    if (setting->offset != offsetof(struct settings, bandwidth_matrix)) {
        return true;
    }
    if (!cJSON_IsString(value)) {
        return FAIL(error, ERROR_BAD_REQUEST, "%s takes a file's path, as a string", setting->key);
    }
    return !options->load_bandwidth ||
           options->load_bandwidth(options->context, value->valuestring, error);
}

bool serve_set(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct settings *settings = client->api->options.settings;
    if (!client_check_admin(client, error)) {
        return FAIL_AT(error, "set: ");
    }
    const struct setting *setting = setting_find(json_get_string(request->json, "key", ""), error);
    if (!setting) {
        return false;
    }
    if (!setting->is_live) {
        return FAIL(error, ERROR_BAD_REQUEST, "%s can only be set when the daemon starts",
                    setting->key);
    }
    const cJSON *value = json_get(request->json, "value");
    if (!prepare(client->api, setting, value, error) ||
        !setting_parse_json(setting, settings, value, error)) {
        return false;
    }
    settings->was_set[setting - setting_table] = true;
    settings_apply_log_levels(settings);
    for (struct user *user = client->api->users; user; user = user->hh.next) {
        user_apply_limits(user);
    }
    if (names_users(setting)) {
        api_look_up_users(client->api);
    }
    sched_poke(client->entity.sched);
    struct buffer text = {0};
    setting_put(setting, settings, &text, NULL);
    log_info(LOG_API, "%s set %s to %s", client->user, setting->key, buffer_string(&text));
    buffer_fini(&text);
    put_value(setting, settings, reply_begin(client, request->id));
    reply_end(client, request->is_quiet);
    return true;
}

bool serve_limit(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct user_limits changes = {0};
    struct user *user = NULL;
    if (!client_check_admin(client, error) || !user_limits_take(&changes, request->json, error) ||
        !(user = lookup_user(request, json_get_string(request->json, "user", ""), error))) {
        return request->is_put_off || FAIL_AT(error, "limit: ");
    }
    bool is_reset = json_get_flag(request->json, "reset");
    user->overrides = is_reset ? (struct user_limits){0} : user->overrides;
    user_limits_overlay(&user->overrides, &changes);
    user_apply_limits(user);
    if (is_reset || changes.given) {
        const struct user_limits *limits = &user->limits;
        log_info(LOG_API, "%s set the limits of %s to memory=%ju weight=%ju priority=%s",
                 client->user, user->name, limits->memory, limits->weight,
                 priority_names[limits->priority]);
    }
    struct buffer *out = reply_begin(client, request->id);
    json_put_string(out, "user", user->name);
    user_put_limits(user, out);
    reply_end(client, request->is_quiet);
    return true;
}
