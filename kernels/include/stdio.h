// <stdio.h> and <cstdio> for NVRTC, which has built in all of them that a GPU can run.
#pragma once

#include <stddef.h>

namespace std
{
using ::printf;
}
