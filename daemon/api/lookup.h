// Finds the users that an administrator names. The answer may have to come from a server, so
// another thread asks, and a request is put off meanwhile.
#pragma once

#include "daemon/api/client.h"

// By name, uid or token. NULL if there is none, or if the request has been put off.
struct user *lookup_user(struct request *request, const char *text, struct error *error);
// The client no longer wants an answer.
void lookup_forget(struct client *client);
// The same for the answer to api_look_up_users().
void lookup_forget_roll(struct api *api);
