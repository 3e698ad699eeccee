// The whole terminal, for `top`. It is given back as it was on closing, while the process is
// suspended, and if a signal ends the process. Handlers do that, so it works even while a request
// waits for a daemon that has hung.
#pragma once

#include "base/common.h"

// Whether the standard output is a terminal that can be drawn on.
bool screen_is_available(void);
void screen_open(void);
void screen_close(void);

// Shows as much of a printable text as fits, and again at each resize. Gives false if the user
// quits.
bool screen_show(const char *text, uint64_t until_ns);
