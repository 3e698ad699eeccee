// The configuration file. Sections only group settings, except that `net` under [log] is `log.net`.
#include "base/allocate.h"
#include "daemon/settings/settings.h"

#include <errno.h>
#include <ini.h>
#include <stdlib.h>

#define MAX_FILE_SIZE MIB

struct reading {
    struct settings *settings;
    struct error *error;
};

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    size_t size = strlen(value);
    bool is_quoted = size >= 2 && strchr("\"'", value[0]) && value[size - 1] == value[0];
    char *text = allocated(strndup(value + is_quoted, is_quoted ? size - 2 : size));
    char *key = allocate_format("%s.%s", section, name);
    struct error unknown;
    bool is_qualified = setting_find(key, &unknown) != NULL;
    bool is_set = settings_set(reading->settings, is_qualified ? key : name, text, reading->error);
    free(key);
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
    ini_inline_comment_prefixes = ";#";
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
