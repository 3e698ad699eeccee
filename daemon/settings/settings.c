#include "daemon/settings/settings.h"

#include "base/allocate.h"
#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_NEAR_KEYS 5

static void *field_of(const struct setting *setting, const void *settings)
{
    return (char *)settings + setting->offset;
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        struct error error;
        bool is_valid = setting_parse(setting, settings, setting->initial, &error);
        assert(is_valid);
    }
}

void settings_fini(struct settings *settings)
{
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        if (setting->type == SETTING_TEXT || setting->type == SETTING_USERS) {
            free(*(char **)field_of(setting, settings));
        }
    }
}

static int fold(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

static bool words_equal(const char *left, const char *right)
{
    while (*left && fold(*left) == fold(*right)) {
        left++;
        right++;
    }
    return !*left && !*right;
}

static bool find_word(const char *const *words, const char *text, unsigned *index)
{
    for (unsigned i = 0; words[i]; i++) {
        if (words_equal(words[i], text)) {
            *index = i;
            return true;
        }
    }
    return false;
}

// How many pairs of neighbouring letters of one word the other lacks.
static size_t count_foreign_pairs(const char *word, const char *other)
{
    size_t count = 0;
    for (; word[0] && word[1]; word++) {
        const char *at = other;
        while (*at && (fold(at[0]) != fold(word[0]) || fold(at[1]) != fold(word[1]))) {
            at++;
        }
        count += !*at;
    }
    return count;
}

static const struct setting *nearest_setting(const char *key, const bool *is_named)
{
    const struct setting *nearest = setting_table;
    size_t least = SIZE_MAX;
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        size_t distance =
            2 * count_foreign_pairs(key, setting->key) + count_foreign_pairs(setting->key, key);
        if (distance < least && !is_named[setting - setting_table]) {
            nearest = setting;
            least = distance;
        }
    }
    return nearest;
}

// The nearest, and then those that have most of what was typed.
static void append_near_keys(struct buffer *out, const char *key)
{
    bool is_named[MAX_SETTINGS] = {0};
    for (size_t count = 0; count < MAX_NEAR_KEYS; count++) {
        const struct setting *setting = nearest_setting(key, is_named);
        if (count && 2 * count_foreign_pairs(key, setting->key) + 1 >= strlen(key)) {
            return;
        }
        is_named[setting - setting_table] = true;
        buffer_format(out, "%s%s, ", count == 1 ? "then " : "", setting->key);
    }
}

const struct setting *setting_find(const char *key, struct error *error)
{
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        if (words_equal(setting->key, key)) {
            return setting;
        }
    }
    struct buffer near = {0};
    append_near_keys(&near, key);
    error_set(error, ERROR_NOT_FOUND,
              "there is no setting \"%.48s\"; the nearest is %sand \"grctl get\" or "
              "\"grd --settings\" lists them all",
              key, buffer_string(&near));
    buffer_fini(&near);
    return NULL;
}

// Takes "512M", "1.5 GiB" and "4gb" alike: all units are powers of 1,024.
static bool parse_unit(const char *text, double *number)
{
    static const char letters[] = "kmgt";
    text += strspn(text, " ");
    const char *letter = *text ? strchr(letters, tolower((unsigned char)*text)) : NULL;
    if (letter) {
        *number = floor(*number * (double)(KIB << 10 * (letter - letters)));
        text += 1 + (tolower((unsigned char)text[1]) == 'i');
    }
    return !*text || words_equal(text, "b");
}

static bool parse_number(const struct setting *setting, const char *text, void *field)
{
    char *end = NULL;
    double number =
        setting->type == SETTING_MODE ? (double)strtoull(text, &end, 8) : strtod(text, &end);
    bool is_fraction = setting->type == SETTING_FRACTION;
    double most = is_fraction ? 1 : (double)setting->max;
    bool is_whole_text = setting_is_size(setting) ? parse_unit(end, &number) : !*end;
    if (end == text || !is_whole_text || !(number >= (double)setting->min && number <= most)) {
        return false;
    }
    if (is_fraction) {
        *(double *)field = number;
    } else if (number == floor(number)) {
        *(uint64_t *)field = (uint64_t)number;
    } else {
        return false;
    }
    return true;
}

static bool parse_value(const struct setting *setting, const char *text, void *field)
{
    static const char *const flags[] = {"off", "on", "false", "true", "no", "yes", "0", "1", NULL};
    unsigned index = 0;
    switch (setting->type) {
    case SETTING_TEXT:
    case SETTING_USERS:
        free(*(char **)field);
        *(char **)field = allocate_string(text);
        return true;
    case SETTING_CHOICE:
        return find_word(setting->choices, text, field);
    case SETTING_FLAG:
        if (!find_word(flags, text, &index)) {
            return false;
        }
        *(bool *)field = index % 2;
        return true;
    case SETTING_QUOTA:
        return parse_number(setting, words_equal(text, "none") ? "0" : text, field);
    default:
        return parse_number(setting, text, field);
    }
}

bool setting_parse(const struct setting *setting, void *settings, const char *text,
                   struct error *error)
{
    if (setting->type == SETTING_USERS &&
        !user_limits_read(&(struct user_limits){0}, text, NULL, NULL, error)) {
        return FAIL_AT(error, "%s: ", setting->key);
    }
    if (parse_value(setting, text, field_of(setting, settings))) {
        return true;
    }
    struct buffer accepted = {0};
    setting_describe(setting, &accepted);
    error_set(error, ERROR_BAD_REQUEST, "%s cannot be \"%.64s\"; it takes %s", setting->key, text,
              buffer_string(&accepted));
    buffer_fini(&accepted);
    return false;
}

bool setting_parse_json(const struct setting *setting, void *settings, const cJSON *value,
                        struct error *error)
{
    struct buffer text = {0};
    if (cJSON_IsNumber(value)) {
        json_put_double(&text, NULL, value->valuedouble);
    } else {
        const char *flag = cJSON_IsTrue(value) ? "true" : "false";
        buffer_append_string(&text, cJSON_IsString(value) ? value->valuestring : flag);
    }
    bool is_set = setting_parse(setting, settings, buffer_string(&text), error);
    buffer_fini(&text);
    return is_set;
}

bool settings_set(struct settings *settings, const char *key, const char *text, struct error *error)
{
    const struct setting *setting = setting_find(key, error);
    return setting && setting_parse(setting, settings, text, error);
}

void setting_put(const struct setting *setting, const void *settings, struct buffer *out,
                 const char *key)
{
    const void *field = field_of(setting, settings);
    char octal[24];
    switch (setting->type) {
    case SETTING_TEXT:
    case SETTING_USERS:
        json_put_string(out, key, *(char *const *)field);
        break;
    case SETTING_FLAG:
        json_put_flag(out, key, *(const bool *)field);
        break;
    case SETTING_CHOICE:
        json_put_string(out, key, setting->choices[*(const unsigned *)field]);
        break;
    case SETTING_FRACTION:
        json_put_double(out, key, *(const double *)field);
        break;
    case SETTING_MODE:
        snprintf(octal, sizeof(octal), "%04jo", *(const uint64_t *)field);
        json_put_string(out, key, octal);
        break;
    default:
        json_put_unsigned(out, key, *(const uint64_t *)field);
    }
}

void setting_describe(const struct setting *setting, struct buffer *out)
{
    switch (setting->type) {
    case SETTING_TEXT:
        buffer_append_string(out, "text");
        break;
    case SETTING_USERS:
        buffer_append_string(out, "entries such as alice memory=4G weight=2 priority=normal, "
                                  "separated by commas");
        break;
    case SETTING_FLAG:
        buffer_append_string(out, "on or off");
        break;
    case SETTING_CHOICE:
        for (const char *const *choice = setting->choices; *choice; choice++) {
            buffer_format(out, "%s%s", *choice, !choice[1] ? "" : choice[2] ? ", " : " or ");
        }
        break;
    case SETTING_INTEGER:
        buffer_format(out, "%ju to %ju", setting->min, setting->max);
        break;
    case SETTING_SIZE:
    case SETTING_QUOTA:
        buffer_format(out, "a size from %s to %s%s", text_size(setting->min).text,
                      text_size(setting->max).text,
                      setting->type == SETTING_QUOTA ? ", or none" : "");
        break;
    case SETTING_MODE:
        buffer_append_string(out, "octal permissions");
        break;
    case SETTING_FRACTION:
        buffer_append_string(out, "0 to 1");
        break;
    }
}

void settings_apply_log_levels(const struct settings *settings)
{
    for (enum log_component component = 0; component < LOG_COMPONENT_COUNT; component++) {
        unsigned own = settings->component_logs[component];
        log_set_level(component, own ? own - 1 : settings->log);
    }
}
