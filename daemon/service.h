// The daemon as a service manager sees it: signals, inherited sockets, readiness and the watchdog.
// Without systemd, all but the signals do nothing.
#pragma once

#include "daemon/net/listener.h"

// Blocks SIGTERM, SIGINT and SIGHUP for good, and gives a descriptor to take them from, or -1. One
// that comes during a restart then waits for the new image, where a handler's note would be lost.
// Call it before any thread starts.
int service_open_signals(void);
// 0 if none has come.
int service_take_signal(int descriptor);

// Takes up the sockets that the manager has opened. A listener that gets none stays as it is.
bool service_adopt_listeners(struct listener *local, struct listener *remote, bool has_tls,
                             struct error *error);

// Such as "READY=1".
void service_notify(const char *state);
// How often the manager wants to hear "WATCHDOG=1"; 0 for never.
uint64_t service_watchdog_period_ms(void);
