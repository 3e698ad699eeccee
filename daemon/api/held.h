// Requests that wait for their turn to be served. Few clients cancel, so these are indexed by id
// and tag only when one does.
#pragma once

#include "daemon/api/client.h"

struct held {
    struct list link;
    struct request request;
    cJSON *json;
    struct error *refusal; // it waits only to be refused in its turn
    uint64_t size;
    bool is_seen; // by the index, which has it only while it can be cancelled
    struct held_tag *tag;
    struct list in_tag;
    UT_hash_handle hh;
};

// Takes the request's storage, and copies the rest. `refusal` may be NULL.
void request_hold(const struct request *request, const struct error *refusal);
// Takes out the oldest, for the caller to serve and then destroy.
struct held *held_take(struct client *client);
// Undoes that, for one that was put off.
void held_put_back(struct client *client, struct held *held);
void held_destroy(struct held *held);

// About how much memory a copy of it takes.
uint64_t request_size(const struct request *request);

// Marks as cancelled the held tasks and waits older than `before` that have this tag, or without a
// tag this id. Returns how many.
size_t requests_cancel_held(struct client *client, uint64_t before, uint64_t id, const char *tag);
// The same for all its tasks, at the wish of `asker`.
size_t requests_cancel_all_held(struct client *client, const struct request *asker);
