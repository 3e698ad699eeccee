// The GPU's printf, built for one host thread.
#define __device__
#define __noinline__
#define vprintf device_vprintf

static unsigned long long atomicAdd(unsigned long long *counter, unsigned long long step)
{
    return (*counter += step) - step;
}

static void atomicMax(unsigned long long *most, unsigned long long value)
{
    *most = value > *most ? value : *most;
}

#include "kernels/prelude/printf.cuh"
