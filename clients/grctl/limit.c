// `grctl limit`: every user's use and limits, or a change to one user's.
#include "base/text.h"
#include "clients/grctl/command_line.h"
#include "clients/grctl/status.h"
#include "clients/grctl/table.h"
#include "clients/grctl/units.h"
#include "daemon/settings/user_limits.h"

#include <inttypes.h>

static const char *const priorities[] = {PRIORITY_CHOICES, NULL};

static const struct key {
    const char *name;
    const char *help;
    bool takes_value;
    const char *const *choices;
} keys[] = {
    {"memory", "a size such as 4G, or none", true, GRD_LIST("none")},
    {"weight", "the share of a busy device, against other users' weights", true, NULL},
    {"priority", "the highest allowed: low, normal or high", true, priorities},
    {"reset", "go back to the configuration", false, NULL},
};

static const struct key *find_key(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (strcasecmp(keys[i].name, name) == 0) {
            return &keys[i];
        }
    }
    return NULL;
}

static bool put_changes(struct grctl *grctl, struct buffer *members)
{
    bool is_given[COUNT_OF(keys)] = {0};
    struct user_limits limits = {0};
    struct error error;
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
        if (!key->takes_value && value) {
            return grctl_fail(grctl, EXIT_USAGE, "%s takes no value", key->name);
        }
        if (!key->takes_value) {
            json_put_flag(members, key->name, true);
        } else if (!value && word == end) {
            return grctl_fail(grctl, EXIT_USAGE, "%s needs a value: %s", key->name, key->help);
        } else if (!user_limits_set(&limits, key->name, value ? value : *word++, &error)) {
            return grctl_fail(grctl, EXIT_USAGE, "%s", error.message);
        }
    }
    user_limits_put(&limits, false, members);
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
    if (key && key->takes_value) {
        for (const char *const *choice = key->choices; choice && *choice; choice++) {
            completion_offer(completion, *choice, "");
        }
    } else if (!completion->key) {
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            completion_offer(completion, keys[i].name, keys[i].help);
        }
    }
}
