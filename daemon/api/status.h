// `status` and `properties`: what a client may see of the daemon.
#pragma once

#include "daemon/api/client.h"

extern const char *const priority_names[PRIORITY_COUNT];
extern const char *const restart_reason_names[RESTART_REASON_COUNT];

// Appends the members of the reply, or of the event.
void status_put(const struct client *viewer, struct buffer *out);
// Appends the member `devices`.
void status_put_devices(const struct sched *sched, struct buffer *out);
// Appends a device's number, or "host".
void status_put_place(struct buffer *out, const char *key, unsigned place, unsigned host);
