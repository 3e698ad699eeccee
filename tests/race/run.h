// Plays a script on the real scheduler, in simulated time.
#pragma once

#include "tests/race/script.h"

// From the first request to the last reply, on the host's first devices, with the daemon's default
// settings but for the placement. The code is loaded beforehand, and no kernel has been timed yet.
uint64_t run_script_ns(const struct script *script, enum placement placement,
                       unsigned device_count);
