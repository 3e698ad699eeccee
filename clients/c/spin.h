// How long a wait polls its socket before it sleeps.
#pragma once

#include "base/common.h"

uint64_t spin_choose_ns(void);
