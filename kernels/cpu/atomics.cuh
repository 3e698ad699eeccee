// Atomic operations and fences. Blocks run on different workers, so these are the host's real
// atomics, whatever the scope in their name.
#pragma once

namespace grd_cpu
{

// An operation that changed nothing may be a thread waiting for a lock or a flag.
template <class T, class Change> GRD_UNWATCHED inline T atomic_update(T *address, Change change)
{
    T before;
    __atomic_load(address, &before, __ATOMIC_SEQ_CST);
    for (;;) {
        T after = change(before);
        if (__builtin_memcmp(&before, &after, sizeof(T)) == 0) {
            poll();
            return before;
        }
        if (__atomic_compare_exchange(address, &before, &after, false, __ATOMIC_SEQ_CST,
                                      __ATOMIC_SEQ_CST)) {
            return before;
        }
    }
}

template <class T> GRD_UNWATCHED inline T atomic_add(T *address, T value)
{
    if constexpr (!is_class<T> && !is_same<T, float> && !is_same<T, double>) {
        if (value != 0) {
            return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);
        }
    }
    return atomic_update(address, [=](T old) { return T(old + value); });
}

} // namespace grd_cpu

// clang-format off
#define GRD_ATOMIC_AS(name, parameters, ...) \
    template <class T> inline T name(T *address, GRD_REST parameters) { return __VA_ARGS__; }
#define GRD_ATOMIC_SCOPES(name, ...) \
    GRD_ATOMIC_AS(name, __VA_ARGS__) GRD_ATOMIC_AS(name##_block, __VA_ARGS__) \
    GRD_ATOMIC_AS(name##_system, __VA_ARGS__)
// The expression gives the new value from `old` and `value`.
#define GRD_ATOMIC(name, ...) \
    GRD_ATOMIC_SCOPES(name, (grd_cpu::same<T> value), \
                      grd_cpu::atomic_update(address, [=](T old) { return T(__VA_ARGS__); }))

GRD_ATOMIC_SCOPES(atomicAdd, (grd_cpu::same<T> value), grd_cpu::atomic_add(address, value))
GRD_ATOMIC_SCOPES(atomicSub, (grd_cpu::same<T> value), grd_cpu::atomic_add(address, T(-value)))
GRD_ATOMIC_SCOPES(atomicCAS, (grd_cpu::same<T> expected, grd_cpu::same<T> value),
    grd_cpu::atomic_update(address, [=](T old) { return old == expected ? value : old; }))
GRD_ATOMIC(atomicExch, value)
GRD_ATOMIC(atomicMin, value < old ? value : old)
GRD_ATOMIC(atomicMax, value > old ? value : old)
GRD_ATOMIC(atomicAnd, old & value)
GRD_ATOMIC(atomicOr, old | value)
GRD_ATOMIC(atomicXor, old ^ value)
GRD_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
GRD_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)

GRD_UNWATCHED inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
// A block's threads share one worker, so only the compiler could reorder their accesses.
GRD_UNWATCHED inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
// clang-format on
