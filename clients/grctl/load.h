// The daemon only counts. A load is what it counted between two `status` replies, over that time.
#pragma once

#include "clients/grctl/grctl.h"

// Long enough for a first figure, and short enough to wait for.
#define LOAD_GLANCE_MS 200

// Gives each device, user and client of `status` a `load`, and its `tasks` a `rate` a second. A
// device's load is the part of the time that it was busy. The others' is their device time, which
// passes 1 if their tasks run side by side.
void load_measure(cJSON *status, const cJSON *earlier);
// Puts a list's heaviest first, and otherwise keeps its order.
void load_sort(cJSON *status, const char *key);
