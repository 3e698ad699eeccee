// <stdlib.h> and <cstdlib> for NVRTC, which has built in all of them that a GPU can run.
#pragma once

#include <stddef.h>

namespace std
{
using ::abs, ::free, ::labs, ::llabs, ::malloc;
}
