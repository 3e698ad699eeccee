// The daemon as a service manager sees it: signals, inherited sockets, readiness and the watchdog.
// Without systemd, all but the signals do nothing.
#pragma once

#include "daemon/net/listener.h"

// SIGTERM, SIGINT and SIGHUP, for the calling thread and those that it starts.
void service_block_signals(bool is_blocked);

// Takes up the sockets that the manager has opened. A listener that gets none stays as it is.
bool service_adopt_listeners(struct listener *local, struct listener *remote, bool has_tls,
                             struct error *error);

// Such as "READY=1".
void service_notify(const char *state);
// How often the manager wants to hear "WATCHDOG=1"; 0 for never.
uint64_t service_watchdog_period_ms(void);
