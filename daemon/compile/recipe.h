// Everything that decides what a build gives. A recipe only borrows what it points at.
#pragma once

#include "protocol/error.h"

// The architecture of the CPU device. A GPU's is "sm_90" or the like.
#define ARCHITECTURE_HOST "host"

enum recipe_kind {
    RECIPE_SOURCE,
    RECIPE_PTX,
    RECIPE_CUBIN,
};

struct recipe_header {
    const char *name;
    const char *text;
};

struct recipe {
    enum recipe_kind kind;
    const char *architecture;
    const char *code; // source and PTX also end in a NUL, which `code_size` does not count
    size_t code_size;
    size_t kernel_count;
    const char *const *kernels; // C++ names, or for binaries also symbols
    size_t option_count;
    const char *const *options; // in NVRTC's spelling
    size_t header_count;
    const struct recipe_header *headers;
};

// Refuses options that are not listed, header names that leave their folder, and the like.
bool recipe_check(const struct recipe *recipe, struct error *error);
