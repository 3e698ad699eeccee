// CUDA C++ to a cubin, by NVRTC.
#pragma once

#include "daemon/compile/backend.h"

// Gives an empty image its binary and its kernels, and appends the PTX behind them. Unless
// `has_printf` is set, a kernel's printf is left to the driver.
bool source_compile(const struct backend_job *job, bool has_printf, struct image *image,
                    struct buffer *ptx, struct buffer *log, struct error *error);

// Appends grd's printf as PTX that can be linked.
bool source_compile_printf(const struct backend_job *job, struct buffer *ptx, struct buffer *log,
                           struct error *error);
