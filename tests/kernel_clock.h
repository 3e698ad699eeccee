#pragma once

// CUDA source for now_ns(), by which a test's kernel bounds its own time on either kind of device.
#define KERNEL_CLOCK_SOURCE                                              \
    "__device__ long long now_ns() {\n"                                  \
    "#ifdef GRD_CPU_DEVICE\n"                                            \
    "    return clock64();\n"                                            \
    "#else\n"                                                            \
    "    long long time;\n"                                              \
    "    asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(time));\n" \
    "    return time;\n"                                                 \
    "#endif\n"                                                           \
    "}\n"
