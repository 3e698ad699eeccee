// Comes before a client's source, and makes the host's C++ compiler understand CUDA. It offers what
// NVRTC offers without an #include. Every build reads it, so it includes no system header and
// prefers templates, which cost little until they are used.
#pragma once

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 800
#define GRD_CPU_DEVICE 1

// The build sees the whole program and drops what no listed kernel uses. These attributes keep the
// variables, which a client reads and writes from outside, and mark the constant ones.
#define __device__ __attribute__((externally_visible))
#define __constant__ __device__ __attribute__((section(GRD_CONSTANT_SECTION GRD_TEXT(__COUNTER__))))
#define __host__
#define __global__ __attribute__((always_inline))
// A worker runs one block at a time.
#define __shared__ thread_local
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __builtin_assume(condition) ((void)0)
#define NULL __null

#define GRD_QUOTE(...) #__VA_ARGS__
#define GRD_TEXT(...) GRD_QUOTE(__VA_ARGS__)
// For the prelude's own memory accesses, which lockstep.cuh must not see.
#define GRD_UNWATCHED __attribute__((no_sanitize("thread")))

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;

namespace grd_cpu
{

// `same<T>` keeps a parameter out of template deduction.
template <class T> struct identity {
    using type = T;
};
template <class T> using same = typename identity<T>::type;

template <class A, class B> constexpr bool is_same = __is_same(A, B);
template <class T> constexpr bool is_class = __is_class(T);

// Of the argument of `alignas`, which is a type or a number.
template <class T> constexpr size_t alignment()
{
    return alignof(T);
}
template <size_t Bytes> constexpr size_t alignment()
{
    return Bytes;
}

template <bool Condition, class T> struct enable {
};
template <class T> struct enable<true, T> : identity<T> {
};
template <bool Condition, class T> using only_if = typename enable<Condition, T>::type;

template <class T> GRD_UNWATCHED inline T load(const void *from)
{
    alignas(T) char bytes[sizeof(T)];
    __builtin_memcpy(bytes, from, sizeof(T));
    return *reinterpret_cast<T *>(bytes);
}

// The bits of a value as another type, cut or padded with zeros.
template <class To, class From> GRD_UNWATCHED inline To bits_as(From from)
{
    char bytes[sizeof(To) + sizeof(From)] = {};
    __builtin_memcpy(bytes, &from, sizeof(From));
    return load<To>(bytes);
}

} // namespace grd_cpu

// CUDA allows it after __shared__, where C++ takes only this form.
#define alignas(...) __attribute__((aligned(grd_cpu::alignment<__VA_ARGS__>())))

// clang-format off
#include "abi.h"
#include "vectors.cuh"
#include "thread.cuh"
#include "library.cuh"
#include "math.cuh"
#include "intrinsics.cuh"
#include "atomics.cuh"
#include "warp.cuh"
#include "lockstep.cuh"
#include "entry.cuh"
#include "refusals.cuh"
// clang-format on
