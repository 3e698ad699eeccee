// One run of grctl: what its command line says, its connection, and how it ends. A command checks
// its words, asks the daemon and shows the answer. A failure is only noted here; main() reports it,
// once the terminal is as it was.
#pragma once

#include "protocol/json.h"

#include <grd.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
    EXIT_DENIED = 4,
    EXIT_NOT_FOUND = 5,
};

enum option_name {
    OPTION_ADDRESS,
    OPTION_JSON,
    OPTION_ALL,
    OPTION_CLIENT,
    OPTION_COUNT,
    OPTION_INTERVAL,
    OPTION_OUTPUT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_NAME_COUNT,
};

struct grctl {
    const struct command_row *command;
    // As typed. NULL if not given, and "" for one that takes no value.
    const char *options[OPTION_NAME_COUNT];
    char **words; // those after the command's name
    int word_count;

    grd_client *client; // made on first use
    enum exit_status status;
    struct buffer complaint;
};

// Also forgets the failure, so that the next request starts afresh.
void grctl_disconnect(struct grctl *grctl);
bool grctl_connect(struct grctl *grctl);

// Both are false. The second takes the cause from the connection.
bool grctl_fail(struct grctl *grctl, enum exit_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool grctl_fail_call(struct grctl *grctl);
// Adds the item number `index` of a list of choices to the complaint.
void grctl_list_choice(struct grctl *grctl, size_t index, const char *choice);

// Sends a request and gives its reply, for the caller to delete, or NULL. `members` holds the
// request's fields without braces, and is released; it may be NULL.
cJSON *grctl_ask(struct grctl *grctl, const char *operation, struct buffer *members);

typedef void printer(struct buffer *out, const cJSON *reply);

// Prints a reply, for people or as JSON, and deletes it. A NULL reply is a failure that is
// noted already, and a NULL `print` has nothing to say to people.
bool grctl_show(struct grctl *grctl, cJSON *reply, printer *print);
// Writes to the standard output, and releases the text.
bool grctl_write(struct grctl *grctl, struct buffer *text);
// A line for people on the standard error, which may hold any text.
void grctl_remark(const char *format, ...) PRINTF_LIKE(1, 2);

// Deletes the members of a reply that are not among `keys`, which ends with NULL. Gives the reply.
cJSON *reply_keep(cJSON *reply, const char *const *keys);

static inline uint64_t number_of(const cJSON *object, const char *key)
{
    return json_get_unsigned(object, key, 0);
}

static inline const char *text_of(const cJSON *object, const char *key)
{
    return json_get_string(object, key, "");
}
