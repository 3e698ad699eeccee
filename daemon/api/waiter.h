// A request that is no task, and waits for others: `open`, `wait`, `restart` or `drain`. It can be
// cancelled and can time out. Neither `sync` nor later requests wait for it.
#pragma once

#include "daemon/api/client.h"

struct waiter {
    struct list link;      // among those that wait for the same
    UT_hash_handle hh;     // in its client
    struct alarm deadline; // at UINT64_MAX if it has none
    struct client *client;
    uint64_t id;
    bool is_quiet;
    enum operation operation;
    struct beacon *beacon; // of `wait`
    uint64_t after;        // likewise
    struct object *object; // of `open`; removed if it fails
    char name[];           // likewise
};

struct waiter *waiter_add(const struct request *request, enum operation operation,
                          struct list *queue, const char *name, uint64_t deadline_ns);
// The same, but it reads the request's `timeout_ms` and `name`. NULL if the request was cancelled
// while held, or its user has too many.
struct waiter *waiter_create(const struct request *request, enum operation operation,
                             struct list *queue, struct error *error);
// Begins the reply, for the caller to add to.
struct buffer *waiter_begin_reply(const struct waiter *waiter);
// These two end it, and free the waiter.
void waiter_succeed(struct waiter *waiter);
void waiter_fail(struct waiter *waiter, const struct error *error);

// Returns how many had this id.
size_t waiters_cancel(struct client *client, uint64_t id);
void waiters_clear(struct client *client, const struct error *error);
