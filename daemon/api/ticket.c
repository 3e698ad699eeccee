#include "daemon/api/ticket.h"

bool ticket_check_client(const struct client *client, struct error *error)
{
    return client->peer.is_local ||
           FAIL(error, ERROR_UNSUPPORTED, "memory can be shared only over the Unix socket");
}

void ticket_issue(struct ticket *ticket, const struct client *client, int descriptor)
{
    if (!ticket->secret.text[0]) {
        ticket->secret = secret_make();
    }
    ticket->descriptor = descriptor;
    ticket->user = client_user(client);
    HASH_ADD_STR(client->api->tickets, secret.text, ticket);
}

void ticket_revoke(struct ticket *ticket, struct api *api)
{
    if (ticket->secret.text[0]) {
        HASH_DELETE(hh, api->tickets, ticket);
        ticket->secret.text[0] = '\0';
    }
}

int api_redeem(const struct api *api, const char *text, struct peer peer)
{
    struct ticket *ticket = NULL;
    HASH_FIND_STR(api->tickets, text, ticket);
    return ticket && peer.is_local && peer.uid == ticket->user ? ticket->descriptor : -1;
}
