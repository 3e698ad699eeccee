// PTX to a cubin, by nvJitLink, so that loading a module never makes the driver compile.
#pragma once

#include "daemon/compile/backend.h"

// Gives an empty image its binary: the recipe's PTX, linked with `printf_ptx` unless that is NULL.
bool ptx_link(const struct backend_job *job, const char *printf_ptx, struct image *image,
              struct buffer *log, struct error *error);

// Whether a name occurs in PTX beyond its declaration.
bool ptx_uses(const char *ptx, const char *symbol);
