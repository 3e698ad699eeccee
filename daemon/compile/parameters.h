// A kernel's parameters, found from its source. kernels/prelude/parameters.cuh makes the compiler
// encode each as one integer; a backend gets those integers out of its compiler and decodes them
// here. With the host's compiler, `grd_parameters<decltype(&KERNEL)>::grd_values` is a constant
// array of them that starts with their count.
#pragma once

#include "daemon/compile/image.h"
#include "protocol/error.h"

// The text of parameters.cuh, to go before the client's source. It declares `struct __half`,
// `struct float4` and their like, so a prelude must define those as structs, not as aliases.
const char *parameters_prelude(void);

// Gives its parameters to a kernel that already has its name. Fails, naming the kernel, if the
// codes are not those of a function that returns void, or are too many.
bool parameters_decode(struct image_kernel *kernel, const uint64_t *codes, size_t count,
                       struct error *error);
