// The little of the C and C++ libraries that device code has.
#pragma once

extern "C" {
void *malloc(size_t size) noexcept;
void free(void *memory) noexcept;
void *memcpy(void *to, const void *from, size_t size) noexcept;
void *memset(void *to, int byte, size_t size) noexcept;
}

// Its own name keeps calls from reaching the host's printf, even if a source declares that again.
extern "C" GRD_UNWATCHED inline int grd_printf(const char *format, ...)
{
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    grd_cpu_call.print(grd_cpu_call.runner, format, arguments);
    __builtin_va_end(arguments);
    return 0;
}
#define printf grd_printf

// clang-format off
inline void *operator new(size_t size) { return malloc(size); }
inline void *operator new[](size_t size) { return malloc(size); }
inline void *operator new(size_t, void *place) noexcept { return place; }
inline void *operator new[](size_t, void *place) noexcept { return place; }
inline void operator delete(void *memory) noexcept { free(memory); }
inline void operator delete[](void *memory) noexcept { free(memory); }
// clang-format on

namespace std
{
using ::free, ::malloc, ::memcpy, ::memset, ::printf, ::ptrdiff_t, ::size_t;
}
