// `get` and `set`.
#include "daemon/api/request.h"

static void put_value(const struct setting *setting, const struct settings *settings,
                      struct buffer *out)
{
    json_put_string(out, "key", setting->key);
    setting_put(setting, settings, out, "value");
}

static void put_all(const struct settings *settings, struct buffer *out)
{
    json_begin_array(out, "settings");
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        struct buffer accepted = {0};
        setting_describe(setting, &accepted);
        json_begin_object(out, NULL);
        put_value(setting, settings, out);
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
    struct buffer *out = reply_begin(request->client, request->id);
    if (setting) {
        put_value(setting, client_settings(request->client), out);
    } else {
        put_all(client_settings(request->client), out);
    }
    reply_end(request->client, request->is_quiet);
    return true;
}

bool serve_set(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct settings *settings = client->api->options.settings;
    if (!client->is_admin) {
        return FAIL(error, ERROR_FORBIDDEN,
                    "set: only root and the daemon's user may, over the Unix socket");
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
    struct buffer text = {0};
    if (cJSON_IsNumber(value)) {
        json_put_double(&text, NULL, value->valuedouble);
    } else {
        const char *flag = cJSON_IsTrue(value) ? "true" : "false";
        buffer_append_string(&text, cJSON_IsString(value) ? value->valuestring : flag);
    }
    bool is_set = setting_parse(setting, settings, buffer_string(&text), error);
    if (is_set) {
        settings_apply_log_levels(settings);
        sched_poke(client->entity.sched);
        log_info(LOG_API, "%s set %s to %s", client->user, setting->key, buffer_string(&text));
        put_value(setting, settings, reply_begin(client, request->id));
        reply_end(client, request->is_quiet);
    }
    buffer_fini(&text);
    return is_set;
}
