// The configuration file. Sections only group settings, except that `net` under [log] is `log.net`,
// and that [user NAME] holds that user's limits.
#include "base/allocate.h"
#include "daemon/settings/settings.h"

#include <errno.h>
#include <ini.h>
#include <stdlib.h>

#define MAX_FILE_SIZE MIB
#define MAX_SECTION_SIZE 49 // inih cuts a longer one short

struct reading {
    struct settings *settings;
    struct error *error;
};

// A value without its quotes or comment, which inih would look for inside the quotes too. NULL if a
// quote is not closed, or more than a comment follows it.
static char *value_text(const char *value)
{
    if (value[0] == '"' || value[0] == '\'') {
        const char *close = strchr(value + 1, value[0]);
        bool is_whole = close && strchr(";#", close[1 + strspn(close + 1, " \t")]);
        return is_whole ? allocated(strndup(value + 1, (size_t)(close - value - 1))) : NULL;
    }
    size_t size = 0;
    for (size_t at = 0; !strchr(";#", value[at]); at = size + strspn(value + size, " \t")) {
        size = at + strcspn(value + at, " \t");
    }
    return allocated(strndup(value, size));
}

static bool take_limit(const struct reading *reading, const char *rest, const char *key,
                       const char *text)
{
    rest += strspn(rest, " \t");
    size_t size = strlen(rest);
    while (size && strchr(" \t", rest[size - 1])) {
        size--;
    }
    char *user = allocated(strndup(rest, size));
    bool is_set =
        user_limits_append(&reading->settings->user_limits, user, key, text, reading->error);
    free(user);
    return is_set;
}

static bool take_setting(const struct reading *reading, const char *section, const char *name,
                         const char *text)
{
    bool may_be_cut = strlen(section) >= MAX_SECTION_SIZE;
    section += strspn(section, " \t");
    size_t size = strcspn(section, " \t");
    if (size == strlen("user") && strncasecmp(section, "user", size) == 0) {
        return may_be_cut ? FAIL(reading->error, ERROR_BAD_REQUEST,
                                 "the name in [user NAME] is too long; give the uid")
                          : take_limit(reading, section + size, name, text);
    }
    char *key = allocate_format("%.*s.%s", (int)size, section, name);
    struct error unknown;
    bool is_qualified = setting_find(key, &unknown) != NULL;
    bool is_set = settings_set(reading->settings, is_qualified ? key : name, text, reading->error);
    free(key);
    return is_set;
}

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    char *text = value_text(value);
    if (!text) {
        return FAIL(reading->error, ERROR_BAD_REQUEST,
                    "%.48s: a quoted value must end with its quote", name);
    }
    bool is_set = take_setting(reading, section, name, text);
    free(text);
    return is_set;
}

static bool parse_text(struct settings *settings, struct buffer *text, const char *path,
                       struct error *error)
{
    buffer_string(text);
    if (text->size > MAX_FILE_SIZE || memchr(text->data, '\0', text->size)) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "%s is not a small text file in UTF-8 (was it saved as UTF-16?)", path);
    }
    // inih takes LF and CR LF as line ends, but not CR alone.
    for (char *at = text->data; (at = strchr(at, '\r')); at++) {
        *at = at[1] == '\n' ? '\r' : '\n';
    }
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_allow_inline_comments = false;
    ini_use_stack = false;
    ini_initial_alloc = ini_max_line = (int)text->size + 3;

    error_set(error, ERROR_BAD_REQUEST, "expected \"key = value\" or \"[section]\"");
    int line = ini_parse_string(text->data, take_entry, &(struct reading){settings, error});
    return line == 0 || FAIL_AT(error, "%s:%d: ", path, line);
}

bool settings_read_file(struct settings *settings, const char *path, struct error *error)
{
    struct buffer text = {0};
    bool is_read = buffer_append_file(&text, path)
                       ? parse_text(settings, &text, path, error)
                       : FAIL(error, ERROR_NOT_FOUND, "cannot read %s: %s", path, strerror(errno));
    buffer_fini(&text);
    return is_read;
}
