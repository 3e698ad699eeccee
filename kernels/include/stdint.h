// <stdint.h> and <cstdint> for NVRTC. The types are those that libcu++ and the toolkit's headers
// declare under NVRTC, so that either may be included first.
#pragma once

#define GRD_WIDTH(bits, type)                                              \
    typedef signed type int##bits##_t;                                     \
    typedef unsigned type uint##bits##_t;                                  \
    typedef int##bits##_t int_least##bits##_t;                             \
    typedef int##bits##_t int_fast##bits##_t;                              \
    typedef uint##bits##_t uint_least##bits##_t;                           \
    typedef uint##bits##_t uint_fast##bits##_t;                            \
    namespace std                                                          \
    {                                                                      \
    using ::int##bits##_t, ::int_least##bits##_t, ::int_fast##bits##_t;    \
    using ::uint##bits##_t, ::uint_least##bits##_t, ::uint_fast##bits##_t; \
    }

GRD_WIDTH(8, char)
GRD_WIDTH(16, short)
GRD_WIDTH(32, int)
GRD_WIDTH(64, long long)
#undef GRD_WIDTH

typedef int64_t intptr_t, intmax_t;
typedef uint64_t uintptr_t, uintmax_t;

namespace std
{
using ::intmax_t, ::intptr_t, ::uintmax_t, ::uintptr_t;
}

#ifndef INT8_MAX
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807LL
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX

#define INT8_C(value) value
#define INT16_C(value) value
#define INT32_C(value) value
#define INT64_C(value) value##LL
#define UINT8_C(value) value
#define UINT16_C(value) value
#define UINT32_C(value) value##U
#define UINT64_C(value) value##ULL
#endif
