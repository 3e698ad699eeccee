// The daemon keeps a record for each piece of an array that differs from its neighbours: in being
// written, in the devices that have it, or in being spoiled. Those outlast the tasks that made
// them, so a client that writes every other element could fill the host's memory.
#pragma once

#include "daemon/api/work.h"

// Whether the client may submit this work, which matters only if that uses a part of an array.
bool pieces_check(const struct work *work, struct error *error);
