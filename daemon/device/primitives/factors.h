// The scalars of `y = alpha * f(x) + beta * y`.
#pragma once

#include "daemon/device/device.h"
#include "kernels/library/factors.h"

struct factors {
    bool is_on_device;
    device_address alpha_address;
    device_address beta_address;
    _Alignas(16) unsigned char alpha[DTYPE_MAX_SIZE];
    _Alignas(16) unsigned char beta[DTYPE_MAX_SIZE];
};

// What to give a library whose pointer mode follows `is_on_device`.
static inline const void *factors_alpha(const struct factors *factors)
{
    return factors->is_on_device ? (const void *)(uintptr_t)factors->alpha_address : factors->alpha;
}

static inline const void *factors_beta(const struct factors *factors)
{
    return factors->is_on_device ? (const void *)(uintptr_t)factors->beta_address : factors->beta;
}

static inline struct kernel_factors factors_for_kernel(const struct factors *factors)
{
    struct kernel_factors plain = {.addresses = {factors->alpha_address, factors->beta_address}};
    memcpy(plain.numbers[0], factors->alpha, DTYPE_MAX_SIZE);
    memcpy(plain.numbers[1], factors->beta, DTYPE_MAX_SIZE);
    return plain;
}
