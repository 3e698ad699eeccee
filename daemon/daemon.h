// Puts the parts together, and runs them on one loop until a signal says to stop.
#pragma once

#include "daemon/handover/handover.h"

// `arguments` are the program's, for a restart.
bool daemon_run(char **arguments, struct settings *settings, struct inheritance *inheritance,
                struct error *error);
