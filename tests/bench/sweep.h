// The row `oversubscribe`: sweeps over more arrays than the device has room for.
#pragma once

// Takes a JSON object with `arrays`, `array_mib` and `warm_up_ms`. For sweeps that read and write,
// and then for ones that only read, it prints three lines: the reply to `stats` before the timed
// sweeps, their figure, and the reply after them.
void sweep_run(const char *argument);
