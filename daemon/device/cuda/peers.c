// Copies between GPUs. All slabs share one address space, so a copy from another GPU is an ordinary
// one, once that GPU's slabs let this one in.
#include "daemon/device/cuda/cuda.h"
#include "daemon/device/cuda/gpu.h"
#include "daemon/log.h"

static bool is_gpu(const struct device *device)
{
    return device->ops->reaches == gpu_reaches;
}

bool gpu_reaches(struct device *device, struct device *other)
{
    if (!is_gpu(other)) {
        return false;
    }
    const struct board *source = gpu_of(other)->board;
    for (unsigned i = 0; i < source->reader_count; i++) {
        if (source->readers[i] == gpu_of(device)->board->handle) {
            return true;
        }
    }
    return false;
}

// A GPU may have only so many peers, which shows only when access is given.
static void admit(struct board *source, const struct slab_memory *sample, CUdevice reader)
{
    struct error error;
    int can_access = 0;
    if (!CUDA(&error, cuDeviceCanAccessPeer, &can_access, reader, source->handle) ||
        (can_access && !gpu_slab_admit(sample, &reader, 1, &error))) {
        log_warning(LOG_DEVICE, "copies from cuda:%d to cuda:%d go through the host: %s",
                    source->handle, reader, error.message);
    } else if (can_access) {
        source->readers[source->reader_count++] = reader;
    }
}

bool cuda_connect(struct device *const *devices, unsigned count, struct error *error)
{
    struct device *gpus[MAX_DEVICES];
    unsigned gpu_count = 0;
    for (unsigned i = 0; i < count; i++) {
        if (is_gpu(devices[i]) && gpu_of(devices[i])->part == 0) {
            gpus[gpu_count++] = devices[i];
        }
    }
    // They are kept to the end, so that all peers count at once.
    struct slab_memory samples[MAX_DEVICES];
    unsigned done = 0;
    for (; gpu_count > 1 && done < gpu_count; done++) {
        struct device *source = gpus[done];
        if (!gpu_slab_create(source, source->info.slab_granularity, &samples[done], error)) {
            break;
        }
        for (unsigned i = 0; i < gpu_count; i++) {
            if (i != done) {
                admit(gpu_of(source)->board, &samples[done], gpu_of(gpus[i])->board->handle);
            }
        }
    }
    for (unsigned i = 0; i < done; i++) {
        gpu_slab_destroy(gpus[i], &samples[i]);
    }
    return gpu_count == 1 || done == gpu_count;
}
