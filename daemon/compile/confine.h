// What the child gives up before it looks at a client's code.
#pragma once

#include "base/common.h"

// Whether this kernel has Landlock. Without it a compiler can read whatever the daemon can.
bool compiler_can_confine(void);
