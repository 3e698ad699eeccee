// A module's way to the compiler. That serves builds in the order in which they come, so each user
// may have only a few there, and the user's other modules wait here.
#pragma once

#include "daemon/api/module.h"

// Checks the request that the module has kept, and starts its builds, now or later.
bool builds_request(struct module *module, struct error *error);
// They have ended, or are no longer wanted.
void builds_end(struct module *module);
// Starts those for which there is now room.
void builds_start_waiting(struct api *api);
