#include "daemon/settings/user_limits.h"

#include "base/allocate.h"
#include "daemon/settings/settings.h"

#include <stdlib.h>

#define MAX_WEIGHT 10000
#define BLANKS " \t"

enum row {
    ROW_MEMORY,
    ROW_WEIGHT,
    ROW_PRIORITY,
};

#define FIELD(name) .key = #name, .offset = offsetof(struct user_limits, name)

static const struct setting user_limit_table[] = {
    [ROW_MEMORY] = {FIELD(memory), .type = SETTING_QUOTA, .max = MAX_SIZE},
    [ROW_WEIGHT] = {FIELD(weight), .type = SETTING_INTEGER, .min = 1, .max = MAX_WEIGHT},
    [ROW_PRIORITY] = {FIELD(priority), .type = SETTING_CHOICE,
                      .choices = (const char *const[]){PRIORITY_CHOICES, NULL}},
    {0},
};

bool user_limits_set(struct user_limits *limits, const char *key, const char *text,
                     struct error *error)
{
    for (const struct setting *row = user_limit_table; row->key; row++) {
        if (strcasecmp(row->key, key) == 0) {
            limits->given |= 1U << (row - user_limit_table);
            return setting_parse(row, limits, text, error);
        }
    }
    return FAIL(error, ERROR_BAD_REQUEST,
                "a user has no limit \"%.48s\", only memory, weight and priority", key);
}

bool user_limits_take(struct user_limits *limits, const cJSON *object, struct error *error)
{
    for (const struct setting *row = user_limit_table; row->key; row++) {
        const cJSON *value = json_get(object, row->key);
        if (value && !setting_parse_json(row, limits, value, error)) {
            return false;
        }
        limits->given |= value ? 1U << (row - user_limit_table) : 0;
    }
    return true;
}

void user_limits_put(const struct user_limits *limits, bool is_whole, struct buffer *out)
{
    for (const struct setting *row = user_limit_table; row->key; row++) {
        if (is_whole || limits->given & 1U << (row - user_limit_table)) {
            setting_put(row, limits, out, row->key);
        }
    }
}

void user_limits_overlay(struct user_limits *limits, const struct user_limits *over)
{
    limits->memory = over->given & 1U << ROW_MEMORY ? over->memory : limits->memory;
    limits->weight = over->given & 1U << ROW_WEIGHT ? over->weight : limits->weight;
    limits->priority = over->given & 1U << ROW_PRIORITY ? over->priority : limits->priority;
    limits->given |= over->given;
}

// Overwrites the entry. One that is blank has no name.
static bool read_entry(char *entry, const char **name, struct user_limits *limits,
                       struct error *error)
{
    char *rest = NULL;
    *name = strtok_r(entry, BLANKS, &rest);
    if (!*name) {
        return true;
    }
    if (strchr(*name, '=')) {
        return FAIL(error, ERROR_BAD_REQUEST, "a user's name must come before \"%.48s\"", *name);
    }
    for (char *word; (word = strtok_r(NULL, BLANKS, &rest));) {
        const char *key = strsep(&word, "=");
        if (!word) {
            return FAIL(error, ERROR_BAD_REQUEST,
                        "expected LIMIT=VALUE after the user %.48s, not \"%.48s\"", *name, key);
        }
        if (!user_limits_set(limits, key, word, error)) {
            return FAIL_AT(error, "the user %.48s: ", *name);
        }
    }
    return limits->given ||
           FAIL(error, ERROR_BAD_REQUEST, "expected LIMIT=VALUE after the user %.48s", *name);
}

static bool is_same(const char *name, const char *other)
{
    return name && other && strcmp(name, other) == 0;
}

bool user_limits_read(struct user_limits *limits, const char *list, const char *name,
                      const char *other_name, struct error *error)
{
    char *copy = allocate_string(list);
    bool is_valid = true;
    for (char *rest = copy; rest && is_valid;) {
        const char *whose = NULL;
        struct user_limits entry = {0};
        is_valid = read_entry(strsep(&rest, ","), &whose, &entry, error);
        if (is_valid && (is_same(whose, name) || is_same(whose, other_name))) {
            user_limits_overlay(limits, &entry);
        }
    }
    free(copy);
    return is_valid;
}

char *user_limits_next_name(char **rest)
{
    char *name = NULL;
    for (char *words = NULL; *rest && !name;) {
        name = strtok_r(strsep(rest, ","), BLANKS, &words);
    }
    return name;
}

bool user_limits_append(char **list, const char *name, const char *key, const char *text,
                        struct error *error)
{
    if (!name[0] || strpbrk(name, BLANKS ",=")) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "[user NAME] takes one name without a blank, comma or \"=\", or else a uid");
    }
    if (!user_limits_set(&(struct user_limits){0}, key, text, error)) {
        return false;
    }
    char *longer = allocate_format("%s%s%s %s=%s", *list, **list ? ", " : "", name, key, text);
    // A size may have a blank before its unit.
    char *end = strrchr(longer, '=');
    for (const char *at = end; *at; at++) {
        *end = *at;
        end += !strchr(BLANKS, *at);
    }
    *end = '\0';
    free(*list);
    *list = longer;
    return true;
}
