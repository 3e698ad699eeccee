// The part of confinement that Landlock does: files, and on later kernels TCP and signals.
#pragma once

#include "daemon/compile/confine.h"

// 0 if the kernel has no Landlock, or has it switched off.
int landlock_version(void);

// The hidden paths are resolved. On failure errno says why.
bool landlock_restrict(const struct confinement *confinement);
