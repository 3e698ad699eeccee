// A stand-in for daemon/compile/compiler.h that only glances at a source. With `#error` in it the
// build fails, with `__device__` the module has the variable `int counter`, and with `printf` its
// kernels print. The kernel `add` is as in device.h, and any other takes every kind of parameter.
#pragma once

#include <stdbool.h>

// Ends the builds that were started, and says whether there were any.
bool stand_in_compiler_run(void);
