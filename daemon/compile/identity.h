// All but the recipe that decides an image: this program, the compilers and the processor.
#pragma once

#include "daemon/compile/compiler.h"
#include "daemon/compile/digest.h"

// Also gives NVRTC's version, to free, or NULL. False if the program itself could not be read: the
// digest then does not tell one grd from another.
bool identity_find(const struct compiler_options *options, struct digest *digest,
                   char **nvrtc_version);
