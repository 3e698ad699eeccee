// The one gate that every request passes. A client's requests are served in order, so those behind
// one that cannot be served yet are held. `status`, `cancel` and `release` pass them.
#pragma once

#include "daemon/api/held.h"

// Takes the request's storage. `refusal` may be NULL.
void request_serve(struct request *request, const struct error *refusal);

// Whether its user may have so much more. If not, the request is either put off or to be refused.
bool request_ask_quota(struct request *request, uint64_t bytes, struct error *error);

// Reads its field `device`.
bool request_read_device(const struct request *request, unsigned *device, struct error *error);

// Starts a new turn, serves held requests as far as possible, and says whether there were any.
bool requests_resume(struct client *client);
void requests_refuse_held(struct client *client, const struct error *error);

// The handler of each operation.
#define X(constant, name) request_handler serve_##name;
PROTOCOL_OPERATIONS(X)
#undef X
