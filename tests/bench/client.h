// libgrd for the benchmark, where any failure ends the program.
#pragma once

#include <grd.h>

void require(grd_client *client, bool is_done);
// A NULL `execution` leaves the daemon's default.
grd_client *connect_with(const char *execution);
