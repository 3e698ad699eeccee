// `grctl get` and `grctl set`. One setting's value is printed bare, in a form that `set` takes.
// The daemon judges keys and values. The table that is linked here, which may be of another
// version, serves only for completion and for units.
#include "daemon/settings/settings.h"
#include "base/allocate.h"
#include "base/text.h"
#include "clients/grctl/command_line.h"
#include "clients/grctl/table.h"

#include <stdlib.h>
#include <unistd.h>

static const struct setting *find_setting(const char *key)
{
    return setting_find(key, &(struct error){0});
}

static bool has_type(const cJSON *setting, enum setting_type type)
{
    const struct setting *row = find_setting(text_of(setting, "key"));
    return row && row->type == type;
}

static void append_bare(struct buffer *out, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        text_append_printable(out, value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        buffer_format(out, "%.16g", value->valuedouble);
    } else {
        buffer_append_string(out, cJSON_IsTrue(value) ? "on" : "off");
    }
}

static void append_with_unit(struct buffer *out, const cJSON *setting)
{
    const struct setting *row = find_setting(text_of(setting, "key"));
    if (row && setting_is_size(row) && number_of(setting, "value")) {
        buffer_append_string(out, text_size(number_of(setting, "value")).text);
    } else {
        append_bare(out, json_get(setting, "value"));
    }
}

static void print_all(struct buffer *out, const cJSON *reply)
{
    static const struct column columns[] = {
        {"SETTING", COLUMN_TEXT},
        {"VALUE", COLUMN_TEXT},
        {"LIVE", COLUMN_TEXT},
        {"MEANING", COLUMN_PROSE},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *settings = json_get(reply, "settings");
    const cJSON *setting;
    cJSON_ArrayForEach(setting, settings) {
        struct buffer value = {0};
        append_with_unit(&value, setting);
        table_add_text(&table, setting, "key");
        table_add(&table, "%s", buffer_string(&value));
        table_add(&table, "%s", json_get_flag(setting, "live") ? "yes" : "no");
        if (has_type(setting, SETTING_CHOICE)) {
            table_add(&table, "%s Takes %s.", text_of(setting, "help"),
                      text_of(setting, "accepts"));
        } else {
            table_add_text(&table, setting, "help");
        }
        buffer_fini(&value);
    }
    table_finish(&table, out);
}

static void print_value(struct buffer *out, const cJSON *reply)
{
    append_bare(out, json_get(reply, "value"));
    buffer_append_string(out, "\n");
}

static void print_change(struct buffer *out, const cJSON *reply)
{
    buffer_format(out, "%s = ", text_of(reply, "key"));
    append_with_unit(out, reply);
    buffer_append_string(out, "\n");
}

// With a NULL value it only reads.
static cJSON *ask_about(struct grctl *grctl, const char *key, const char *value)
{
    struct buffer members = {0};
    json_put_string(&members, "key", key);
    if (value) {
        json_put_string(&members, "value", value);
    }
    return grctl_ask(grctl, value ? "set" : "get", &members);
}

bool run_get(struct grctl *grctl)
{
    if (grctl->word_count == 0) {
        return grctl_show(grctl, grctl_ask(grctl, "get", NULL), print_all);
    }
    return grctl_show(grctl, ask_about(grctl, grctl->words[0], NULL), print_value);
}

static bool ask_for_value(struct grctl *grctl, const char *key)
{
    struct error error;
    const struct setting *setting = setting_find(key, &error);
    if (!setting) {
        return grctl_fail(grctl, EXIT_USAGE, "%s", error.message);
    }
    grctl_fail(grctl, EXIT_USAGE, "%s needs a value; it takes ", setting->key);
    setting_describe(setting, &grctl->complaint);
    return false;
}

static bool names_file(const struct setting *setting)
{
    return setting && setting->offset == offsetof(struct settings, bandwidth_matrix);
}

// The daemon would look for a relative path in its own folder.
static char *anchor_path(const char *key, const char *value)
{
    bool is_relative = names_file(find_setting(key)) && *value && *value != '/';
    char *folder = is_relative ? getcwd(NULL, 0) : NULL;
    char *whole = folder ? allocate_format("%s/%s", folder, value) : allocate_string(value);
    free(folder);
    return whole;
}

// KEY=VALUE works too, since that is how grd's own --set is written.
bool run_set(struct grctl *grctl)
{
    char *key = grctl->words[0];
    const char *typed = grctl->word_count == 2 ? grctl->words[1] : command_line_split(key);
    if (!typed) {
        return ask_for_value(grctl, key);
    }
    char *value = anchor_path(key, typed);
    cJSON *reply = ask_about(grctl, key, value);
    free(value);
    return grctl_show(grctl, reply, print_change);
}

static void offer_keys(struct completion *completion, bool only_live)
{
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        if (!completion->key && (!only_live || setting->is_live)) {
            completion_offer(completion, setting->key, setting->help);
        }
    }
}

void complete_get(struct completion *completion)
{
    offer_keys(completion, false);
}

void complete_set(struct completion *completion)
{
    static const char *const flags[] = {"on", "off", NULL};
    const struct grctl *grctl = completion->grctl;
    const char *key = grctl->word_count ? grctl->words[0] : completion->key;
    if (!key) {
        offer_keys(completion, true);
        return;
    }
    const struct setting *setting = find_setting(key);
    if (!setting) {
        return;
    }
    completion->wants_file = names_file(setting);
    const char *const *choice = setting->type == SETTING_FLAG ? flags : setting->choices;
    for (; choice && *choice; choice++) {
        completion_offer(completion, *choice,
                         strcmp(*choice, setting->initial) == 0 ? "the default" : "");
    }
}
