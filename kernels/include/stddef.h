// <stddef.h> and <cstddef> for NVRTC, which has size_t, ptrdiff_t and NULL built in.
#pragma once

#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif

namespace std
{
using ::ptrdiff_t, ::size_t;
using nullptr_t = decltype(nullptr);
} // namespace std
