// The vector types, with the sizes and alignments that they have on a GPU.
#pragma once

// clang-format off
#define GRD_VECTOR(name, type, alignment, ...) \
    struct alignas(alignment) name { type __VA_ARGS__; };
#define GRD_VECTOR4(name, type, alignment) \
    GRD_VECTOR(name, type, alignment, x, y, z, w) \
    constexpr name make_##name(type x, type y, type z, type w) { return {x, y, z, w}; }
#define GRD_VECTORS(stem, type) \
    GRD_VECTOR(stem##1, type, sizeof(type), x) \
    GRD_VECTOR(stem##2, type, 2 * sizeof(type), x, y) \
    GRD_VECTOR(stem##3, type, sizeof(type), x, y, z) \
    GRD_VECTOR4(stem##4, type, sizeof(type) < 4 ? 4 * sizeof(type) : 16) \
    constexpr stem##1 make_##stem##1(type x) { return {x}; } \
    constexpr stem##2 make_##stem##2(type x, type y) { return {x, y}; } \
    constexpr stem##3 make_##stem##3(type x, type y, type z) { return {x, y, z}; }
#define GRD_WIDE_VECTORS(stem, type) \
    GRD_VECTORS(stem, type) \
    GRD_VECTOR4(stem##4_16a, type, 16) \
    GRD_VECTOR4(stem##4_32a, type, 32)

GRD_VECTORS(char, signed char)
GRD_VECTORS(uchar, unsigned char)
GRD_VECTORS(short, short)
GRD_VECTORS(ushort, unsigned short)
GRD_VECTORS(int, int)
GRD_VECTORS(uint, unsigned)
GRD_VECTORS(float, float)
GRD_WIDE_VECTORS(long, long)
GRD_WIDE_VECTORS(ulong, unsigned long)
GRD_WIDE_VECTORS(longlong, long long)
GRD_WIDE_VECTORS(ulonglong, unsigned long long)
GRD_WIDE_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;

    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};
// clang-format on
