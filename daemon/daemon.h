// Puts the parts together, and runs them on one loop until a signal says to stop.
#pragma once

#include "daemon/settings/settings.h"

// False if the daemon could not start.
bool daemon_run(struct settings *settings, struct error *error);
