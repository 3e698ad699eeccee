// libgrd for the benchmark, where any failure ends the program.
#pragma once

#include <cJSON.h>
#include <grd.h>

void require(grd_client *client, bool is_done);
// A NULL `execution` leaves the daemon's default.
grd_client *connect_with(const char *execution);
// The caller deletes it.
cJSON *get_status(grd_client *client);
// Makes a request, and prints the reply as a line of JSON. `fields` is a JSON object, or NULL.
void print_reply(grd_client *client, const char *operation, const char *fields);
