#include "daemon/device/cuda/driver.h"

#include "daemon/device/cuda/cuda.h"
#include "daemon/log.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define QUOTE(name) #name
#define FIND(name) find_function(QUOTE(name), (void *)&driver.name, error) &&

struct driver driver;
static void *library;
static char version_text[24];

static enum error_code code_of(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return ERROR_OUT_OF_MEMORY;
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
        return ERROR_FAULT;
    default:
        return ERROR_FAILED;
    }
}

bool driver_fail(CUresult result, const char *call, struct error *error)
{
    const char *name = NULL;
    const char *meaning = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &meaning);
    if (code_of(result) == ERROR_FAULT) {
        // The call only happened to be the first to hear of it.
        const char *cause =
            result == CUDA_ERROR_LAUNCH_FAILED ? "a trap or other exception" : meaning;
        return FAIL(error, ERROR_FAULT, "%s (%s)", cause, name);
    }
    return FAIL(error, code_of(result), "%s (%s from %s)", meaning ? meaning : "an unknown error",
                name ? name : "?", call);
}

static bool find_function(const char *name, void *slot, struct error *error)
{
    *(void **)slot = dlsym(library, name);
    return *(void **)slot ||
           FAIL(error, ERROR_UNSUPPORTED, "the CUDA driver lacks %s; this grd needs CUDA %d.%d",
                name, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
}

static bool driver_load(struct error *error)
{
    // By default all streams share eight hardware queues, and then wait for each other.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", false);
    // Each copy engine would get as many, and every queue lengthens a restart.
    setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "8", false);
    log_debug(LOG_DEVICE, "starting the CUDA driver");
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        return FAIL(error, ERROR_UNSUPPORTED, "%s", dlerror());
    }
    int version = 0;
    if (!(DRIVER_FUNCTIONS(FIND) CUDA(error, cuInit, 0) &&
          CUDA(error, cuDriverGetVersion, &version))) {
        return false;
    }
    snprintf(version_text, sizeof(version_text), "%d.%d", version / 1000, version % 1000 / 10);
    return true;
}

bool driver_find_green_functions(struct error *error)
{
    return GREEN_FUNCTIONS(FIND) true;
}

bool cuda_count_devices(unsigned *count, struct error *error)
{
    int found = 0;
    if (!(version_text[0] || driver_load(error)) || !CUDA(error, cuDeviceGetCount, &found)) {
        return false;
    }
    *count = (unsigned)found;
    return found || FAIL(error, ERROR_NOT_FOUND, "the CUDA driver sees no GPU");
}

const char *cuda_driver_version(void)
{
    return version_text;
}
