// Stands in for the CUDA device in a build without the CUDA Toolkit.
#include "daemon/device/cuda/cuda.h"

bool cuda_count_devices(unsigned *count, struct error *error)
{
    *count = 0;
    return FAIL(error, ERROR_UNSUPPORTED, "this grd was built without CUDA");
}

const char *cuda_driver_version(void)
{
    return NULL;
}

bool cuda_devices_open(unsigned ordinal, unsigned part_count, uint64_t spin_ns,
                       struct device_waker waker, struct device **devices, struct error *error)
{
    (void)part_count;
    (void)spin_ns;
    (void)waker;
    (void)devices;
    return cuda_count_devices(&ordinal, error);
}

bool cuda_connect(struct device *const *devices, unsigned count, struct error *error)
{
    (void)devices;
    return cuda_count_devices(&count, error);
}
