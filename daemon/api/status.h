// `status`, `properties` and `dag`: what a client may see of the daemon.
#pragma once

#include "daemon/api/client.h"

extern const char *const priority_names[PRIORITY_COUNT];

// Appends the member `devices`.
void status_put_devices(const struct sched *sched, struct buffer *out);
