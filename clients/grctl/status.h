// The parts of a `status` reply, which several commands show. Each table has a column for the load
// once that has been measured.
#pragma once

#include "clients/grctl/grctl.h"

printer print_summary, print_devices, print_users, print_clients;
