// What one user may have, and how the setting `user_limits` says so. That is a list of entries such
// as "alice memory=4G weight=2, 1007 priority=low", of which the last to give a limit counts. It
// stays text, so a name need not exist before its user connects.
#pragma once

#include "daemon/device/device.h"
#include "protocol/json.h"

#define PRIORITY_CHOICES "low", "normal", "high"

struct user_limits {
    uint64_t memory; // 0 for no quota
    uint64_t weight;
    enum priority priority; // the highest
    unsigned given;         // a bit for each, where only some count
};

// Gives one, from text as in the configuration.
bool user_limits_set(struct user_limits *limits, const char *key, const char *text,
                     struct error *error);
// Gives those that are members of a JSON object.
bool user_limits_take(struct user_limits *limits, const cJSON *object, struct error *error);
// Appends as members those that are given, or all.
void user_limits_put(const struct user_limits *limits, bool is_whole, struct buffer *out);
// Takes over those that `over` gives.
void user_limits_overlay(struct user_limits *limits, const struct user_limits *over);

// Reads a list of entries, and takes the limits of those for either name. The names may be NULL.
bool user_limits_read(struct user_limits *limits, const char *list, const char *name,
                      const char *other_name, struct error *error);
// Cuts the name of the next entry out of a list, and moves `rest` on. NULL at the end.
char *user_limits_next_name(char **rest);
// Adds an entry with one limit to a list, which it reallocates.
bool user_limits_append(char **list, const char *name, const char *key, const char *text,
                        struct error *error);
