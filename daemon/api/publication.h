// `publish`, `unpublish`, `published` and `open`. A publication is a name with a handle of its own.
#pragma once

#include "daemon/api/client.h"

// Withdraws the names of a client that leaves, but for those to be kept.
void publications_leave(struct client *client);
// Withdraws all that are left.
void publications_clear(struct api *api);
