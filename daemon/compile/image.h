// An image is one module built for one architecture: a cubin or a host shared object, and what
// the daemon must know to call it. It never changes once built, so any thread may read it; its
// references are counted on the loop's thread.
#pragma once

#include "protocol/parameter.h"

struct image_kernel {
    char *name;   // as the recipe gave it
    char *symbol; // in the binary
    // False for PTX and cubins, whose parameters only the device can list.
    bool has_parameters;
    size_t parameter_count;
    struct parameter *parameters;
};

// A __device__ or __constant__ variable of the client's. Those of the compiler, of headers and of
// grd's own prelude are left out.
struct image_variable {
    char *name;   // in C++: "ns::table"
    char *symbol; // in the binary
    uint64_t size;
    uint64_t offset; // host images only: from the shared object's load address
    bool is_constant;
};

struct image {
    unsigned references;
    void *binary;
    size_t binary_size;
    size_t kernel_count;
    struct image_kernel *kernels; // in the recipe's order
    size_t variable_count;
    struct image_variable *variables;
    bool has_output_buffer; // a cubin whose kernels print: see output.h
    char *log;              // the compiler's warnings; may be NULL
};

// An empty image with one reference. All that its members point at is released with free().
struct image *image_create(void);
struct image *image_retain(struct image *image);
// Accepts NULL.
void image_release(struct image *image);
