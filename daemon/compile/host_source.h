// Lays out a host build's sources in its scratch folder. The client's source and headers keep plain
// names at the top, so the compiler's messages read as the client would expect; ours go in a
// folder.
#pragma once

#include "daemon/compile/backend.h"

// No header of a client's has a name that starts with a dot.
#define HOST_FOLDER ".grd"
// At the top, because a quoted #include looks beside the file first.
#define HOST_MAIN_FILE ".main.cpp"
// The symbols of a recipe's Nth kernel.
#define HOST_ENTRY_FORMAT "grd_entry_%zu"
#define HOST_CODES_FORMAT "grd_codes_%zu"

bool host_source_write(const struct backend_job *job, struct error *error);
