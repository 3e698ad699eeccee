// What a cubin's ELF header and symbols say about it.
#pragma once

#include "daemon/compile/elf.h"
#include "daemon/compile/image.h"
#include "daemon/compile/recipe.h"

// Opens an image's binary, and checks that it is a linked cubin that runs on the architecture.
bool cubin_open(struct elf *cubin, const struct image *image, const char *architecture,
                struct error *error);

// Whether its kernels call the driver's printf.
bool cubin_needs_printf(const struct elf *cubin);

// Gives the image the recipe's kernels, each found by its symbol or its C++ name.
bool cubin_find_kernels(const struct elf *cubin, const struct recipe *recipe, struct image *image,
                        struct error *error);

// Gives the image the client's variables and `has_output_buffer`. `ptx` is what NVRTC made of the
// recipe's source, or NULL for a recipe that is not source.
bool cubin_list_variables(const struct elf *cubin, const struct recipe *recipe, const char *ptx,
                          struct image *image, struct error *error);
