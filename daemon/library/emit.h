// How a planner makes a routine. Each step follows the one before on the call's stream.
#pragma once

#include "daemon/device/primitives/factors.h"
#include "daemon/device/routine.h"
#include "daemon/library/view.h"

// A file of kernels/library/, which is compiled at its first use with each type. That type is its
// `element`: see element.cuh. Its kernels take one struct by value, and have no variables.
struct kit {
    const char *file;
    const char *const *kernels; // C++ names, and then NULL
};

struct kernel_choice {
    const struct kit *kit;
    enum dtype element; // or DTYPE_NONE
    size_t kernel;      // its place in the kit
};

// Lengths that are 0 in y and z count as 1. A grid that is 0 in x makes no step.
struct geometry {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
};

bool emit_is_for_cpu(const struct emitter *emitter);
// For a kernel that strides over so many items by the size of its grid, in one dimension.
struct geometry emit_spread(const struct emitter *emitter, uint64_t item_count);

// These give arguments by name.
device_address emit_address(const struct emitter *emitter, const char *name);
struct view emit_view(const struct emitter *emitter, const char *name);
// The bytes of one that is a number.
const void *emit_number(const struct emitter *emitter, const char *name);
// Two scalars of one type as a library wants them: both on the host, or if either is an array both
// on the device, which may take steps. `beta` may be NULL.
struct factors emit_factors(struct emitter *emitter, const char *alpha, const char *beta);

// Memory that lasts as long as the call, is aligned to 256 bytes, and holds anything.
device_address emit_scratch(struct emitter *emitter, uint64_t size);
// One element in scratch space, with this value.
device_address emit_constant(struct emitter *emitter, enum dtype dtype, const void *value);
// A dense view in scratch space, with the shape of another.
struct view emit_scratch_like(struct emitter *emitter, const struct view *like, enum dtype dtype,
                              bool is_column_major);

// Parameters are copied.
void emit_kernel(struct emitter *emitter, struct kernel_choice choice, struct geometry geometry,
                 const void *parameters, size_t size);
void emit_primitive(struct emitter *emitter, unsigned operation, const void *parameters,
                    size_t size);
// Sets so many elements to a value, or to zero if that is NULL.
void emit_fill(struct emitter *emitter, device_address to, enum dtype dtype, uint64_t count,
               const void *value);
void emit_copy(struct emitter *emitter, device_address to, device_address from, uint64_t size);

// A zeroed `struct finding` in scratch space, and the step that fails the call if it has a code.
device_address emit_finding(struct emitter *emitter);
void emit_gate(struct emitter *emitter, device_address finding, finding_explainer *explain);
// False if a call of this form has succeeded on the same contents of all arguments that the table
// marks as indices. The steps that check those, which must not be primitives, are then left out.
bool emit_wants_checks(const struct emitter *emitter);

// These two are in planners/convert.c.

// Copies between views of one shape that do not overlap, and converts as tensor.cast does.
void emit_convert(struct emitter *emitter, const struct view *to, const struct view *from);
// The view itself if it has this type and is dense in this order; else a copy in scratch space.
struct view emit_arranged(struct emitter *emitter, const struct view *view, enum dtype dtype,
                          bool is_column_major);
