// `grctl limit`: every user's use and limits, or a change to one user's.
#include "base/text.h"
#include "clients/grctl/command_line.h"
#include "clients/grctl/status.h"
#include "clients/grctl/table.h"
#include "clients/grctl/units.h"
#include "daemon/settings/user_limits.h"

#include <inttypes.h>

static const char *const priorities[] = {PRIORITY_CHOICES, NULL};

// The daemon reads sizes, as it does those of settings.
static bool put_memory(struct grctl *grctl, struct buffer *members, const char *value)
{
    (void)grctl;
    json_put_string(members, "memory", strcmp(value, "none") == 0 ? "0" : value);
    return true;
}

static bool put_weight(struct grctl *grctl, struct buffer *members, const char *value)
{
    uint64_t weight;
    if (!read_number(grctl, "weight", value, 1, &weight)) {
        return false;
    }
    json_put_unsigned(members, "weight", weight);
    return true;
}

static bool put_priority(struct grctl *grctl, struct buffer *members, const char *value)
{
    for (size_t i = 0; priorities[i]; i++) {
        if (strcmp(priorities[i], value) == 0) {
            json_put_string(members, "priority", value);
            return true;
        }
    }
    grctl_fail(grctl, EXIT_USAGE, "priority cannot be \"%s\"", value);
    for (size_t i = 0; priorities[i]; i++) {
        grctl_list_choice(grctl, i, priorities[i]);
    }
    return false;
}

static const struct key {
    const char *name;
    const char *help;
    // NULL for a key that takes no value.
    bool (*put)(struct grctl *grctl, struct buffer *members, const char *value);
    const char *const *choices;
} keys[] = {
    {"memory", "a size such as 4G, or none", put_memory, GRD_LIST("none")},
    {"weight", "the share of a busy device, against other users' weights", put_weight, NULL},
    {"priority", "the highest allowed: low, normal or high", put_priority, priorities},
    {"reset", "go back to the configuration", NULL, NULL},
};

static const struct key *find_key(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (strcmp(keys[i].name, name) == 0) {
            return &keys[i];
        }
    }
    return NULL;
}

static bool put_changes(struct grctl *grctl, struct buffer *members)
{
    bool is_given[COUNT_OF(keys)] = {0};
    for (char **word = grctl->words + 1, **end = grctl->words + grctl->word_count; word < end;) {
        const char *value = command_line_split(*word);
        const struct key *key = find_key(*word);
        if (!key) {
            grctl_fail(grctl, EXIT_USAGE, "there is no limit \"%s\"", *word);
            for (size_t i = 0; i < COUNT_OF(keys); i++) {
                grctl_list_choice(grctl, i, keys[i].name);
            }
            return false;
        }
        word++;
        if (is_given[key - keys]) {
            return grctl_fail(grctl, EXIT_USAGE, "%s is given twice", key->name);
        }
        is_given[key - keys] = true;
        if (!key->put && value) {
            return grctl_fail(grctl, EXIT_USAGE, "%s takes no value", key->name);
        }
        if (!key->put) {
            json_put_flag(members, key->name, true);
        } else if (!value && word == end) {
            return grctl_fail(grctl, EXIT_USAGE, "%s needs a value: %s", key->name, key->help);
        } else if (!key->put(grctl, members, value ? value : *word++)) {
            return false;
        }
    }
    return true;
}

static struct size_text describe_quota(const cJSON *limits)
{
    uint64_t quota_bytes = number_of(limits, "memory");
    return quota_bytes ? text_size(quota_bytes) : (struct size_text){"none"};
}

void print_users(struct buffer *out, const cJSON *status)
{
    static const struct column columns[] = {
        {"USER", COLUMN_TEXT},
        {"CLIENTS", COLUMN_NUMBER},
        {"LOAD", COLUMN_NUMBER | COLUMN_OPTIONAL},
        {"DEVICE TIME", COLUMN_NUMBER},
        {"MEMORY", COLUMN_NUMBER},
        {"PINNED", COLUMN_NUMBER | COLUMN_OPTIONAL},
        {"QUOTA", COLUMN_NUMBER},
        {"WEIGHT", COLUMN_NUMBER},
        {"PRIORITY", COLUMN_TEXT},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *users = json_get(status, "users");
    const cJSON *user;
    cJSON_ArrayForEach(user, users) {
        const cJSON *limits = json_get(user, "limits");
        table_add_text(&table, user, "name");
        table_add_number(&table, json_get(user, "holds"), "clients");
        table_add_percentage(&table, user, "load");
        table_add_duration(&table, user, "device_time_us");
        table_add_size(&table, user, "memory");
        table_add_size(&table, number_of(user, "pinned") ? user : NULL, "pinned");
        table_add(&table, "%s", describe_quota(limits).text);
        table_add_number(&table, limits, "weight");
        table_add_text(&table, limits, "priority");
    }
    table_finish(&table, out);
}

static void print_limits(struct buffer *out, const cJSON *reply)
{
    const cJSON *limits = json_get(reply, "limits");
    text_append_printable(out, text_of(reply, "user"));
    buffer_format(out, ": memory quota %s, weight %" PRIu64 ", highest priority %s\n",
                  describe_quota(limits).text, number_of(limits, "weight"),
                  text_of(limits, "priority"));
}

bool run_limit(struct grctl *grctl)
{
    if (grctl->word_count == 0) {
        cJSON *status = grctl_ask(grctl, "status", NULL);
        return grctl_show(grctl, reply_keep(status, GRD_LIST("users")), print_users);
    }
    struct buffer members = {0};
    json_put_string(&members, "user", grctl->words[0]);
    if (!put_changes(grctl, &members)) {
        buffer_fini(&members);
        return false;
    }
    return grctl_show(grctl, grctl_ask(grctl, "limit", &members), print_limits);
}

void complete_limit(struct completion *completion)
{
    const struct grctl *grctl = completion->grctl;
    if (grctl->word_count == 0) {
        completion_offer_listed(completion, "status", NULL, "users", "name", "");
        return;
    }
    const char *before = grctl->word_count > 1 ? grctl->words[grctl->word_count - 1] : "";
    const struct key *key = find_key(completion->key ? completion->key : before);
    if (key && key->put) {
        for (const char *const *choice = key->choices; choice && *choice; choice++) {
            completion_offer(completion, *choice, "");
        }
    } else if (!completion->key) {
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            completion_offer(completion, keys[i].name, keys[i].help);
        }
    }
}
