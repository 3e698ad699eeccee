// Older kernels let a warp's lanes talk through volatile shared memory with no barrier, trusting
// them to move in lockstep. Run one after another, such lanes would silently compute nonsense.
//
// So a source that says `volatile` is built with ThreadSanitizer's instrumentation, which calls
// these hooks before each memory access. A lane waits at each access to shared memory until the
// rest of its warp has come as far. The device refuses lanes that come to different places, since
// their order is unknown; all plain accesses count as one place, as they promise no order.
// Volatile global memory is stepped too, but never refused, because lanes also poll it.
#pragma once

#ifdef __SANITIZE_THREAD__

namespace grd_cpu
{

// `place` is null for a plain access.
GRD_UNWATCHED inline void watch(const void *address, const void *place)
{
    if (__isShared(address)) {
        wait(GRD_WAIT_LOCKSTEP, long(place));
    } else if (place) {
        wait(GRD_WAIT_STEP, 0);
    }
}

} // namespace grd_cpu

// clang-format off
#define GRD_WATCH_ACCESS(access) \
    GRD_HOOK void __tsan_##access(void *address) { grd_cpu::watch(address, nullptr); } \
    GRD_HOOK void __tsan_volatile_##access(void *address) \
    { grd_cpu::watch(address, __builtin_return_address(0)); }
#define GRD_WATCH(verb) \
    GRD_WATCH_ACCESS(verb##1) GRD_WATCH_ACCESS(verb##2) GRD_WATCH_ACCESS(verb##4) \
    GRD_WATCH_ACCESS(verb##8) GRD_WATCH_ACCESS(verb##16) \
    GRD_HOOK void __tsan_##verb##_range(void *address, long) { grd_cpu::watch(address, nullptr); }
GRD_WATCH(read)
GRD_WATCH(write)
GRD_HOOK void __tsan_vptr_update(void *, void *) {}
GRD_HOOK void __tsan_init() {}
// clang-format on

// The compiler adds the hooks after it has optimised, so the loop must not see into a thread.
#define GRD_THREAD_BODY __attribute__((noipa))
#else
#define GRD_THREAD_BODY __attribute__((always_inline))
#endif
