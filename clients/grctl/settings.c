// `grctl get` and `grctl set`. One setting's value is printed bare, in a form that `set` takes.
#include "base/text.h"
#include "clients/grctl/grctl.h"
#include "clients/grctl/table.h"

static void append_value(struct buffer *out, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        text_append_printable(out, value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        buffer_format(out, "%.16g", value->valuedouble);
    } else {
        buffer_append_string(out, cJSON_IsTrue(value) ? "on" : "off");
    }
}

static void print_all(struct buffer *out, const cJSON *settings)
{
    static const struct column columns[] = {
        {"SETTING", false}, {"VALUE", false}, {"LIVE", false}, {"MEANING", false}};
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *setting;
    cJSON_ArrayForEach(setting, settings) {
        struct buffer value = {0};
        append_value(&value, json_get(setting, "value"));
        table_add(&table, "%s", json_get_string(setting, "key", ""));
        table_add(&table, "%s", value.size ? buffer_string(&value) : "-");
        table_add(&table, "%s", json_get_flag(setting, "live") ? "yes" : "no");
        table_add(&table, "%s", json_get_string(setting, "help", ""));
        buffer_fini(&value);
    }
    table_finish(&table, out);
}

static void print_get(struct buffer *out, const cJSON *reply)
{
    const cJSON *settings = json_get(reply, "settings");
    if (settings) {
        print_all(out, settings);
    } else {
        append_value(out, json_get(reply, "value"));
        buffer_append_string(out, "\n");
    }
}

static bool accepts_get(const struct arguments *arguments)
{
    return arguments->count <= 1;
}

static grd_id request_get(grd_client *client, const struct arguments *arguments)
{
    return grd_get(client, arguments->count ? arguments->words[0] : NULL, GRD_WAIT);
}

const struct command get_command = {
    .name = "get",
    .usage = "[KEY]",
    .help = "show one setting's value, or every setting",
    .accepts = accepts_get,
    .request = request_get,
    .print = print_get,
};

static void print_set(struct buffer *out, const cJSON *reply)
{
    buffer_format(out, "%s = ", json_get_string(reply, "key", ""));
    print_get(out, reply);
}

// KEY=VALUE works too, since that is how grd's own --set is written.
static bool accepts_set(const struct arguments *arguments)
{
    return arguments->count == 2 || (arguments->count == 1 && strchr(arguments->words[0], '='));
}

static grd_id request_set(grd_client *client, const struct arguments *arguments)
{
    char *rest = arguments->words[0];
    const char *key = arguments->count == 1 ? strsep(&rest, "=") : rest;
    return grd_set(client, key, arguments->count == 1 ? rest : arguments->words[1], GRD_WAIT);
}

const struct command set_command = {
    .name = "set",
    .usage = "KEY VALUE",
    .help = "change a setting until the daemon stops",
    .accepts = accepts_set,
    .request = request_set,
    .print = print_set,
};
