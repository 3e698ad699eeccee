#include "base/allocate.h"
#include "daemon/compile/recipe.h"
#include "daemon/library/emitter.h"
#include "daemon/memory/arena.h"

#include <assert.h>
#include <string.h>

#define SPREAD_THREADS 256
#define SPREAD_MAX_BLOCKS 65536

void emitter_run(struct emitter *emitter, struct routine *routine)
{
    const struct library_function *function = emitter->form->function;
    *routine = (struct routine){.library = function->library};
    emitter->routine = routine;
    function->planner->emit(emitter, emitter->form);
    routine->may_block = routine->has_primitives && function->is_synchronous;
    // Only now have the steps stopped moving.
    for (size_t i = 0; i < routine->step_count; i++) {
        struct step *step = &routine->steps[i];
        step->argument = step->parameters;
        if (step->kind == STEP_KERNEL) {
            step->launch.arguments = &step->argument;
        }
    }
}

static struct step *add_step(struct emitter *emitter, enum step_kind kind, const void *parameters,
                             size_t size)
{
    struct routine *routine = emitter->routine;
    if (routine->step_count == emitter->step_room) {
        emitter->step_room = 2 * emitter->step_room + 1;
        routine->steps = reallocate_array(routine->steps, emitter->step_room, sizeof(struct step));
    }
    struct step *step = &routine->steps[routine->step_count++];
    assert(size <= sizeof(step->parameters));
    *step = (struct step){.kind = kind};
    if (size) {
        memcpy(step->parameters, parameters, size);
    }
    return step;
}

bool emit_is_for_cpu(const struct emitter *emitter)
{
    return strcmp(emitter->info->architecture, ARCHITECTURE_HOST) == 0;
}

struct geometry emit_spread(const struct emitter *emitter, uint64_t item_count)
{
    // The CPU runs each thread to its end, so strides would take it through memory many times.
    uint64_t most = emit_is_for_cpu(emitter) ? UINT32_MAX / SPREAD_THREADS : SPREAD_MAX_BLOCKS;
    uint64_t blocks = round_up(item_count, SPREAD_THREADS) / SPREAD_THREADS;
    return (struct geometry){.grid = {(uint32_t)min_u64(blocks, most)}, .block = {SPREAD_THREADS}};
}

static const union value *value_of(const struct emitter *emitter, const char *name)
{
    return &emitter->values[form_argument(emitter->form, name) - emitter->form->arguments];
}

device_address emit_address(const struct emitter *emitter, const char *name)
{
    return value_of(emitter, name)->address;
}

struct view emit_view(const struct emitter *emitter, const char *name)
{
    const struct argument *array = form_argument(emitter->form, name);
    return view_dense(emit_address(emitter, name), array->dtype, array->shape, array->rank,
                      array->is_column_major);
}

const void *emit_number(const struct emitter *emitter, const char *name)
{
    return value_of(emitter, name)->number;
}

static bool is_array(const struct emitter *emitter, const char *name)
{
    return name && form_argument(emitter->form, name)->kind == ARGUMENT_ARRAY;
}

device_address emit_constant(struct emitter *emitter, enum dtype dtype, const void *value)
{
    device_address address = emit_scratch(emitter, dtype_size(dtype));
    emit_fill(emitter, address, dtype, 1, value);
    return address;
}

static device_address put_on_device(struct emitter *emitter, const char *name)
{
    if (is_array(emitter, name)) {
        return emit_address(emitter, name);
    }
    enum dtype dtype = form_argument(emitter->form, name)->dtype;
    return emit_constant(emitter, dtype, emit_number(emitter, name));
}

struct factors emit_factors(struct emitter *emitter, const char *alpha, const char *beta)
{
    struct factors factors = {.is_on_device = is_array(emitter, alpha) || is_array(emitter, beta)};
    if (factors.is_on_device) {
        factors.alpha_address = put_on_device(emitter, alpha);
        factors.beta_address = beta ? put_on_device(emitter, beta) : 0;
        return factors;
    }
    memcpy(factors.alpha, emit_number(emitter, alpha), DTYPE_MAX_SIZE);
    if (beta) {
        memcpy(factors.beta, emit_number(emitter, beta), DTYPE_MAX_SIZE);
    }
    return factors;
}

device_address emit_scratch(struct emitter *emitter, uint64_t size)
{
    device_address address = emitter->scratch + emitter->scratch_bytes;
    // More than any device has stays so, and does not wrap around.
    uint64_t most = (uint64_t)1 << 60;
    emitter->scratch_bytes =
        min_u64(emitter->scratch_bytes + round_up(min_u64(size, most), BLOCK_ALIGNMENT), most);
    return address;
}

struct view emit_scratch_like(struct emitter *emitter, const struct view *like, enum dtype dtype,
                              bool is_column_major)
{
    device_address address = emit_scratch(emitter, view_count(like) * dtype_size(dtype));
    return view_dense(address, dtype, like->shape, like->rank, is_column_major);
}

void emit_kernel(struct emitter *emitter, struct kernel_choice choice, struct geometry geometry,
                 const void *parameters, size_t size)
{
    if (geometry.grid[0] == 0) {
        return;
    }
    struct launch *launch = &add_step(emitter, STEP_KERNEL, parameters, size)->launch;
    launch->program = emitter->find_program(emitter, choice.kit, choice.element);
    launch->function = launch->program ? &launch->program->functions[choice.kernel] : NULL;
    launch->name = choice.kit->kernels[choice.kernel];
    launch->shared_bytes = geometry.shared_bytes;
    for (size_t axis = 0; axis < 3; axis++) {
        launch->grid[axis] = geometry.grid[axis] ? geometry.grid[axis] : 1;
        launch->block[axis] = geometry.block[axis] ? geometry.block[axis] : 1;
    }
}

void emit_primitive(struct emitter *emitter, unsigned operation, const void *parameters,
                    size_t size)
{
    assert(emitter->info->providers[emitter->routine->library]);
    add_step(emitter, STEP_PRIMITIVE, parameters, size)->primitive.operation = operation;
    emitter->routine->has_primitives = true;
}

void emit_fill(struct emitter *emitter, device_address to, enum dtype dtype, uint64_t count,
               const void *value)
{
    if (count == 0) {
        return;
    }
    struct fill *fill = &add_step(emitter, STEP_FILL, NULL, 0)->fill;
    size_t size = dtype_size(dtype);
    *fill = (struct fill){.to = to, .size = count * size, .pattern_size = (unsigned)size};
    if (value) {
        memcpy(fill->pattern, value, size);
    }
}

void emit_copy(struct emitter *emitter, device_address to, device_address from, uint64_t size)
{
    if (size) {
        struct step *step = add_step(emitter, STEP_COPY, NULL, 0);
        step->copy.from = from;
        step->copy.to = to;
        step->copy.size = size;
    }
}

device_address emit_finding(struct emitter *emitter)
{
    device_address finding = emit_scratch(emitter, sizeof(struct finding));
    emit_fill(emitter, finding, DTYPE_UINT8, sizeof(struct finding), NULL);
    return finding;
}

void emit_gate(struct emitter *emitter, device_address finding, finding_explainer *explain)
{
    struct step *step = add_step(emitter, STEP_GATE, NULL, 0);
    step->gate.finding = finding;
    step->gate.explain = explain;
}

bool emit_wants_checks(const struct emitter *emitter)
{
    return emitter->wants_checks;
}
