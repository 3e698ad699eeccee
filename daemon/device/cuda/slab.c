// Slabs, by the driver's virtual-memory calls, none of which waits for a kernel. The addresses on
// either side of a slab are reserved and never mapped.
#include "daemon/device/cuda/gpu.h"

#include <fcntl.h>
#include <unistd.h>

static CUmemAllocationProp properties_of(const struct gpu *gpu)
{
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->board->handle},
    };
}

bool gpu_find_granularity(struct gpu *gpu, struct error *error)
{
    CUmemAllocationProp properties = properties_of(gpu);
    return CUDA(error, cuMemGetAllocationGranularity, &gpu->device.info.slab_granularity,
                &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
}

bool gpu_slab_admit(const struct slab_memory *slab, const CUdevice *gpus, unsigned count,
                    struct error *error)
{
    CUmemAccessDesc accesses[MAX_DEVICES];
    for (unsigned i = 0; i < count; i++) {
        accesses[i] = (CUmemAccessDesc){
            .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpus[i]},
            .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
    }
    return CUDA(error, cuMemSetAccess, slab->address, slab->size, accesses, count);
}

static bool slab_map(struct gpu *gpu, struct slab_memory *slab, struct error *error)
{
    uint64_t guard = gpu->device.info.slab_granularity;
    CUdeviceptr base = 0;
    if (!CUDA(error, cuMemAddressReserve, &base, slab->size + 2 * guard, 0, 0, 0)) {
        return false;
    }
    if (!CUDA(error, cuMemMap, base + guard, slab->size, 0, slab->handle, 0)) {
        driver.cuMemAddressFree(base, slab->size + 2 * guard);
        return false;
    }
    slab->address = base + guard;
    return gpu_slab_admit(slab, gpu->board->readers, gpu->board->reader_count, error);
}

bool gpu_slab_create(struct device *device, uint64_t size, struct slab_memory *slab,
                     struct error *error)
{
    struct gpu *gpu = gpu_of(device);
    CUmemAllocationProp properties = properties_of(gpu);
    CUmemGenericAllocationHandle handle = 0;
    if (!CUDA(error, cuCtxSetCurrent, gpu->board->context) ||
        !CUDA(error, cuMemCreate, &handle, size, &properties, 0)) {
        return false;
    }
    *slab = (struct slab_memory){.size = size, .descriptor = -1, .handle = handle};
    if (!slab_map(gpu, slab, error) || !CUDA(error, cuMemExportToShareableHandle, &slab->descriptor,
                                             handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0)) {
        gpu_slab_destroy(device, slab);
        return false;
    }
    fcntl(slab->descriptor, F_SETFD, FD_CLOEXEC);
    return true;
}

bool gpu_slab_adopt(struct device *device, struct slab_memory *slab, struct error *error)
{
    CUmemGenericAllocationHandle handle = 0;
    if (!CUDA(error, cuCtxSetCurrent, gpu_of(device)->board->context) ||
        !CUDA(error, cuMemImportFromShareableHandle, &handle, (void *)(intptr_t)slab->descriptor,
              CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)) {
        return false;
    }
    slab->handle = handle;
    return slab_map(gpu_of(device), slab, error);
}

void gpu_slab_destroy(struct device *device, const struct slab_memory *slab)
{
    uint64_t guard = device->info.slab_granularity;
    driver.cuCtxSetCurrent(gpu_of(device)->board->context);
    if (slab->address) {
        driver.cuMemUnmap(slab->address, slab->size);
        driver.cuMemAddressFree(slab->address - guard, slab->size + 2 * guard);
    }
    if (slab->descriptor >= 0) {
        close(slab->descriptor);
    }
    driver.cuMemRelease(slab->handle);
}
