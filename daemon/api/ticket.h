// A WebSocket cannot carry a descriptor. A client is told a ticket instead, which it redeems over a
// connection of its own.
#pragma once

#include "daemon/api/client.h"

struct ticket {
    struct secret secret; // empty unless it is valid
    int descriptor;
    uid_t user;
    UT_hash_handle hh;
};

// Whether the client could redeem one.
bool ticket_check_client(const struct client *client, struct error *error);
// Borrows the descriptor until the ticket is revoked. A ticket that is restored keeps its secret.
void ticket_issue(struct ticket *ticket, const struct client *client, int descriptor);
// Takes one that was never issued too.
void ticket_revoke(struct ticket *ticket, struct api *api);
