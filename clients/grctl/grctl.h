// grctl's commands. Each sends one request and prints its reply for people; with --json, main
// prints the reply itself instead.
#pragma once

#include "protocol/json.h"

#include <grd.h>

// What follows the command's name.
struct arguments {
    int count;
    char **words;
};

struct command {
    const char *name;
    const char *usage;
    const char *help;
    // Whether the command makes sense; asked before connecting.
    bool (*accepts)(const struct arguments *arguments);
    grd_id (*request)(grd_client *client, const struct arguments *arguments);
    void (*print)(struct buffer *out, const cJSON *reply);
};

extern const struct command status_command;
extern const struct command get_command;
extern const struct command set_command;
extern const struct command dag_command;
extern const struct command published_command;
extern const struct command unpublish_command;
extern const struct command restart_command;
extern const struct command drain_command;
