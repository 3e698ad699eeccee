// The one gate that every request passes. A client's requests are served in order, so those behind
// one that cannot be served yet are held. `status`, `cancel` and `release` pass them.
#pragma once

#include "daemon/api/client.h"

struct held {
    struct list link;
    struct request request;
    cJSON *json;
    struct error *refusal; // it waits only to be refused in its turn
    uint64_t size;
};

// Both take the request's storage, and copy the rest. `refusal` may be NULL.
void request_serve(struct request *request, const struct error *refusal);
void request_hold(const struct request *request, const struct error *refusal);

// About how much memory a copy of it takes.
uint64_t request_size(const struct request *request);

// Reads its field `device`.
bool request_read_device(const struct request *request, unsigned *device, struct error *error);

// Serves held requests as far as possible, and says whether there were any.
bool requests_resume(struct client *client);
void requests_refuse_held(struct client *client, const struct error *error);

// Marks as cancelled the held tasks and waits older than `before` that have this tag, or without a
// tag this id. Returns how many.
size_t requests_cancel_held(struct client *client, uint64_t before, uint64_t id, const char *tag);

// The handler of each operation.
#define X(constant, name) request_handler serve_##name;
PROTOCOL_OPERATIONS(X)
#undef X
