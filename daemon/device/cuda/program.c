// Loading a cubin. All that the driver would put off until a first launch is done here, while the
// GPU is idle.
#include "base/allocate.h"
#include "daemon/compile/output.h"
#include "daemon/device/cuda/gpu.h"

#include <stdlib.h>

static void list_parameters(struct function *function)
{
    size_t offset = 0;
    size_t size = 0;
    while (driver.cuFuncGetParamInfo(function->handle, function->parameter_count, &offset, &size) ==
           CUDA_SUCCESS) {
        function->parameter_sizes = reallocate_array(
            function->parameter_sizes, function->parameter_count + 1, sizeof(uint32_t));
        function->parameter_sizes[function->parameter_count++] = (uint32_t)size;
    }
}

static bool prepare_function(const struct gpu *gpu, CUmodule module,
                             const struct image_kernel *kernel, struct function *function,
                             struct error *error)
{
    CUfunction handle = NULL;
    int threads = 0;
    int static_shared = 0;
    int local_size = 0;
    size_t stack_size = 0;
    if (!CUDA(error, cuModuleGetFunction, &handle, module, kernel->symbol) ||
        !CUDA(error, cuFuncLoad, handle) ||
        !CUDA(error, cuFuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
              handle) ||
        !CUDA(error, cuFuncGetAttribute, &static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
              handle) ||
        !CUDA(error, cuFuncGetAttribute, &local_size, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, handle) ||
        !CUDA(error, cuCtxGetLimit, &stack_size, CU_LIMIT_STACK_SIZE)) {
        return false;
    }
    function->handle = handle;
    function->max_threads = (uint32_t)threads;
    function->max_shared = gpu->device.info.max_shared - (uint32_t)static_shared;
    if (!kernel->has_parameters) {
        list_parameters(function);
    }
    return CUDA(error, cuFuncSetAttribute, handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                (int)function->max_shared) &&
           ((size_t)local_size <= stack_size ||
            CUDA(error, cuCtxSetLimit, CU_LIMIT_STACK_SIZE, (size_t)local_size));
}

static bool prepare_program(const struct gpu *gpu, struct program *program, struct error *error)
{
    const struct image *image = program->image;
    struct gpu_program *loaded = program->handle;
    for (size_t i = 0; i < image->kernel_count; i++) {
        if (!prepare_function(gpu, loaded->module, &image->kernels[i], &program->functions[i],
                              error)) {
            return FAIL_AT(error, "%.120s: ", image->kernels[i].name);
        }
    }
    for (size_t i = 0; i < image->variable_count; i++) {
        CUdeviceptr address = 0;
        if (!CUDA(error, cuModuleGetGlobal, &address, NULL, loaded->module,
                  image->variables[i].symbol)) {
            return FAIL_AT(error, "%.120s: ", image->variables[i].name);
        }
        program->variables[i] = address;
    }
    return !image->has_output_buffer || CUDA(error, cuModuleGetGlobal, &loaded->output_buffer, NULL,
                                             loaded->module, OUTPUT_BUFFER_SYMBOL);
}

bool gpu_load(const struct gpu *gpu, struct program *program, struct error *error)
{
    struct gpu_program *loaded = program->handle = allocate(sizeof(*loaded));
    pthread_mutex_lock(&gpu->board->loading);
    bool is_loaded = CUDA(error, cuModuleLoadData, &loaded->module, program->image->binary) &&
                     prepare_program(gpu, program, error);
    pthread_mutex_unlock(&gpu->board->loading);
    if (is_loaded) {
        return true;
    }
    gpu_unload(program);
    return FAIL_AT(error, "the module does not load on %s: ", gpu->device.info.name);
}

void gpu_unload(struct program *program)
{
    struct gpu_program *loaded = program->handle;
    if (loaded->module) {
        driver.cuModuleUnload(loaded->module);
    }
    free(loaded);
    program->handle = NULL;
}
