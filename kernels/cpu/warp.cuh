// Warp operations. Each hands one 64-bit value to the device, which answers once every live lane of
// the mask has done the same.
#pragma once

namespace grd_cpu
{

template <class T> inline T shuffle(unsigned mask, T value, unsigned source)
{
    constexpr size_t word_count = (sizeof(T) + sizeof(long) - 1) / sizeof(long);
    struct words {
        long word[word_count];
    };
    words all = bits_as<words>(value);
    for (long &word : all.word) {
        word = wait(GRD_WAIT_SHUFFLE, word, mask, source % GRD_WARP_SIZE);
    }
    return bits_as<T>(all);
}

} // namespace grd_cpu

// clang-format off
// A warp is cut into segments of `width` lanes. The expression names the lane to read, from this
// `lane`, the `first` of its segment, and the caller's `operand`.
#define GRD_SHUFFLE(name, ...) \
    template <class T> inline T name(unsigned mask, T value, unsigned operand, int width = 32) \
    { \
        unsigned lane = grd_cpu::lane(), first = lane & -width; \
        operand %= GRD_WARP_SIZE; \
        return grd_cpu::shuffle(mask, value, __VA_ARGS__); \
    }
GRD_SHUFFLE(__shfl_sync, first + (operand & (width - 1)))
GRD_SHUFFLE(__shfl_up_sync, lane >= first + operand ? lane - operand : lane)
GRD_SHUFFLE(__shfl_down_sync, lane + operand < first + width ? lane + operand : lane)
GRD_SHUFFLE(__shfl_xor_sync, (lane ^ operand) < first + width ? lane ^ operand : lane)

#define GRD_REDUCE(name, kind) \
    inline int name(unsigned mask, int value) { return grd_cpu::wait(kind, value, mask); } \
    inline unsigned name(unsigned mask, unsigned value) { return grd_cpu::wait(kind, value, mask); }
GRD_REDUCE(__reduce_add_sync, GRD_WAIT_ADD)
GRD_REDUCE(__reduce_min_sync, GRD_WAIT_MIN)
GRD_REDUCE(__reduce_max_sync, GRD_WAIT_MAX)
GRD_REDUCE(__reduce_and_sync, GRD_WAIT_AND)
GRD_REDUCE(__reduce_or_sync, GRD_WAIT_OR)
GRD_REDUCE(__reduce_xor_sync, GRD_WAIT_XOR)
// clang-format on

inline unsigned __ballot_sync(unsigned mask, int predicate)
{
    return __reduce_or_sync(mask, unsigned(predicate != 0) << grd_cpu::lane());
}

inline int __any_sync(unsigned mask, int predicate)
{
    return __reduce_or_sync(mask, predicate != 0);
}

inline int __all_sync(unsigned mask, int predicate)
{
    return __reduce_and_sync(mask, predicate != 0);
}

inline int __uni_sync(unsigned mask, int predicate)
{
    return __reduce_or_sync(mask, predicate ? 1 : 2) != 3;
}

inline void __syncwarp(unsigned mask = ~0U)
{
    __reduce_or_sync(mask, 0);
}

template <class T> inline unsigned __match_any_sync(unsigned mask, T value)
{
    return grd_cpu::wait(GRD_WAIT_MATCH, grd_cpu::bits_as<long>(value), mask);
}

template <class T> inline unsigned __match_all_sync(unsigned mask, T value, int *are_equal)
{
    unsigned matching = __match_any_sync(mask, value);
    *are_equal = matching == __ballot_sync(mask, true);
    return *are_equal ? mask : 0;
}

// The lanes that come to the same line of source.
inline unsigned __activemask(int line = __builtin_LINE())
{
    return grd_cpu::wait(GRD_WAIT_ACTIVE, line);
}
