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

struct device *cuda_device_open(unsigned ordinal, uint64_t spin_ns, struct device_waker waker,
                                struct error *error)
{
    (void)spin_ns;
    (void)waker;
    cuda_count_devices(&ordinal, error);
    return NULL;
}
