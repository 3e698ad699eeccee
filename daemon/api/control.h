// `restart` and `drain`. Both only wait here: the daemon asks the API what is wanted.
#pragma once

#include "daemon/api/client.h"

// Answers those who asked for the upgrade that has now happened.
void control_note_upgrade(struct api *api);
// Ends a drain that is due. Returns when to call again at the latest.
uint64_t control_step(struct api *api, uint64_t now_ns);
