// Host memory that the GPU copies directly. The driver holds up other threads while it pins, so
// memory is pinned in parts, which end at fixed addresses. No copy may cross from one to the next.
#include "daemon/device/cuda/gpu.h"

#define PART_SIZE (32 * MIB)

static uint64_t part_size(const char *host, uint64_t size_left)
{
    return min_u64(size_left, PART_SIZE - (uintptr_t)host % PART_SIZE);
}

void gpu_unpin(char *host, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += part_size(host + done, size - done)) {
        driver.cuMemHostUnregister(host + done);
    }
}

bool gpu_pin(struct device *device, void *host, uint64_t size, struct error *error)
{
    if (!CUDA(error, cuCtxSetCurrent, gpu_of(device)->board->context)) {
        return false;
    }
    for (uint64_t done = 0, part; done < size; done += part) {
        char *start = (char *)host + done;
        part = part_size(start, size - done);
        if (!CUDA(error, cuMemHostRegister, start, part, CU_MEMHOSTREGISTER_PORTABLE)) {
            gpu_unpin(host, done);
            return false;
        }
    }
    return true;
}

bool pinned_transfer_issue(const struct command *command, CUstream stream, struct error *error)
{
    bool is_issued = true;
    for (uint64_t done = 0, part; is_issued && done < command->transfer.size; done += part) {
        char *host = (char *)command->transfer.host + done;
        part = part_size(host, command->transfer.size - done);
        is_issued =
            command->kind == COMMAND_UPLOAD
                ? CUDA(error, cuMemcpyHtoDAsync, command->transfer.to + done, host, part, stream)
                : CUDA(error, cuMemcpyDtoHAsync, host, command->transfer.from + done, part, stream);
    }
    return is_issued;
}
