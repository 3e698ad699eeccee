// `sync`. A client's unfinished tasks and modules are listed in the order of their ids, so a sync
// is due once the first of them is younger than it.
#pragma once

#include "daemon/api/client.h"

struct pending {
    struct list link;
    uint64_t id;
};

struct sync {
    struct list link;
    uint64_t id;
    bool is_quiet;
    struct lapse lapse;
};

// Takes over the lapse.
void sync_add(struct client *client, uint64_t id, bool is_quiet, struct lapse lapse);

void pending_begin(struct client *client, struct pending *pending, uint64_t id);
// `failure` is NULL for success.
void pending_end(struct client *client, struct pending *pending, const struct error *failure);

// Has the next sync report a quiet request that was refused.
void lapse_note_refusal(struct client *client, uint64_t id, const struct error *error);
