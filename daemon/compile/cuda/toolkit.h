// Finds and loads the CUDA Toolkit's compilers. They stay loaded until the child ends.
#pragma once

#include "protocol/error.h"

// One function to look up, and the pointer to put it in.
struct toolkit_function {
    const char *name;
    void *pointer;
};

// For `#define TABLE(X) X(name) ...`: the members of a struct, and the rows that fill in `api`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): this declares a member
#define TOOLKIT_MEMBER(name) __typeof__(name) *name;
#define TOOLKIT_FUNCTION(name) {#name, &api.name},

// `library` is "nvrtc" or the like. Fails with `unsupported`, saying what is missing.
bool toolkit_load(const char *cuda_home, const char *library,
                  const struct toolkit_function *functions, size_t count, struct error *error);
