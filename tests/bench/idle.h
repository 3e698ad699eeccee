// The row `idle`: what the daemon takes while it has nothing to do but wait.
#pragma once

// Prints one JSON object, with percentages of a core and resident MiB.
void idle_run(const char *client_count);
