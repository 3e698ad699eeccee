// An entry of a module's `kernels`: a C++ name, alone or with a GrCUDA signature in either form.
#pragma once

#include "protocol/error.h"
#include "protocol/parameter.h"

struct signature {
    char *name;   // what `launch` calls the kernel
    char *symbol; // what the source or binary calls it; the same, but for "symbol as name(...)"
    bool has_parameters;
    size_t parameter_count;
    struct parameter *parameters;
};

// Needs signature_fini() only if it succeeds.
bool signature_parse(struct signature *signature, const char *text, struct error *error);
void signature_fini(struct signature *signature);

// Checks a signature against a compiled kernel's parameters, then adds to them what it knows
// besides: names, access, and the types that a binary does not give. A bare name changes nothing.
bool signature_apply(const struct signature *signature, struct parameter *parameters, size_t count,
                     struct error *error);
