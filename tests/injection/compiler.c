#include "tests/injection/compiler.h"

#include "base/allocate.h"
#include "base/list.h"
#include "daemon/compile/compiler.h"

#include <stdlib.h>
#include <string.h>

struct build {
    struct list link;
    struct image *image; // NULL if it fails
    build_callback *done;
    void *context;
};

static struct list builds = {&builds, &builds};

// clang-format off
static const struct parameter add_parameters[] = {
    {PARAMETER_POINTER, 8, DTYPE_INT32, 1, 4, .is_const = true, .access = ACCESS_IN},
    {PARAMETER_POINTER, 8, DTYPE_INT32, 1, 4, .access = ACCESS_INOUT},
    {PARAMETER_SCALAR, 4, DTYPE_INT32, 1, .alignment = 1},
};

// void *, float4 *, double, float2 and a struct.
static const struct parameter other_parameters[] = {
    {PARAMETER_POINTER, 8, DTYPE_NONE, 0, 1, .access = ACCESS_INOUT},
    {PARAMETER_POINTER, 8, DTYPE_FLOAT32, 4, 16, .access = ACCESS_INOUT},
    {PARAMETER_SCALAR, 8, DTYPE_FLOAT64, 1, .alignment = 1},
    {PARAMETER_STRUCT, 8, DTYPE_FLOAT32, 2, .alignment = 1},
    {PARAMETER_STRUCT, 3, DTYPE_NONE, 0, .alignment = 1},
};
// clang-format on

static bool mentions(const struct recipe *recipe, const char *word)
{
    return memmem(recipe->code, recipe->code_size, word, strlen(word));
}

static struct image_kernel describe_kernel(const char *name, bool has_parameters)
{
    struct image_kernel kernel = {
        .name = allocate_string(name),
        .symbol = allocate_string(name),
        .has_parameters = has_parameters,
    };
    if (has_parameters) {
        bool is_add = strcmp(name, "add") == 0;
        size_t size = is_add ? sizeof(add_parameters) : sizeof(other_parameters);
        kernel.parameter_count = size / sizeof(struct parameter);
        kernel.parameters = allocate_copy(is_add ? add_parameters : other_parameters, size);
    }
    return kernel;
}

static struct image *make_image(const struct recipe *recipe)
{
    struct image *image = image_create();
    image->kernel_count = recipe->kernel_count;
    image->kernels = allocate_array(recipe->kernel_count, sizeof(*image->kernels));
    for (size_t i = 0; i < recipe->kernel_count; i++) {
        image->kernels[i] = describe_kernel(recipe->kernels[i], recipe->kind == RECIPE_SOURCE);
    }
    if (mentions(recipe, "__device__")) {
        image->variable_count = 1;
        image->variables = allocate(sizeof(*image->variables));
        image->variables->name = allocate_string("counter");
        image->variables->symbol = allocate_string("counter");
        image->variables->size = sizeof(uint32_t);
    }
    image->has_output_buffer = mentions(recipe, "printf");
    return image;
}

struct build *compiler_build(struct compiler *compiler, const struct recipe *recipe,
                             build_callback *done, void *context)
{
    (void)compiler;
    struct build *build = allocate(sizeof(*build));
    build->image = mentions(recipe, "#error") ? NULL : make_image(recipe);
    build->done = done;
    build->context = context;
    list_append(&builds, &build->link);
    return build;
}

void build_abandon(struct build *build)
{
    list_remove(&build->link);
    image_release(build->image);
    free(build);
}

const char *compiler_nvrtc_version(const struct compiler *compiler)
{
    (void)compiler;
    return NULL;
}

bool stand_in_compiler_run(void)
{
    bool has_any = !list_is_empty(&builds);
    for (struct build *build; (build = list_pop(&builds, struct build, link));) {
        build->done(build->context, &(struct build_result){
                                        .image = build->image,
                                        .error = {ERROR_COMPILE_FAILED, "it has an #error"},
                                        .log = "module.cu(1): error",
                                    });
        build_abandon(build);
    }
    return has_any;
}
