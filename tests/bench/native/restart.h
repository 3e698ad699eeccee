// The baseline of `recover`: the least that a process must do to go on after a kernel's fault. It
// executes itself, imports its device memory again, loads a cubin and runs a kernel.
#pragma once

// The row by which each new image is started.
#define RESTART_ROW "recover-again"

void restart_begin(const char *argument);
// `descriptor` is the number of the one that holds the state.
void restart_go_on(const char *descriptor);
