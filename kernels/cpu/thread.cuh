// Who the running CUDA thread is, and how it waits for others.
#pragma once

// The linker lays out the __shared__ variables between these two symbols. The alignment is for
// LeakSanitizer, which misreads a thread-local block that starts 16 bytes into a page.
__asm__(".pushsection .tbss, \"awTR\", %nobits\n"
        ".balign 64\n"
        "grd_shared_begin: .zero 1\n"
        ".popsection\n"
        ".tls_common " GRD_DYNAMIC_SHARED ", " GRD_TEXT(GRD_MAX_SHARED_BYTES) ", 128");
extern "C" __thread char grd_shared_begin[] __attribute__((visibility("hidden")));
extern "C" __thread char grd_dynamic_shared[] __attribute__((visibility("hidden")));

extern GRD_IMPORTED uint3 threadIdx __asm__("grd_cpu_thread_index");
extern GRD_IMPORTED uint3 blockIdx __asm__("grd_cpu_block_index");
extern GRD_IMPORTED dim3 blockDim __asm__("grd_cpu_block_size");
extern GRD_IMPORTED dim3 gridDim __asm__("grd_cpu_grid_size");
constexpr int warpSize = GRD_WARP_SIZE;

namespace grd_cpu
{

GRD_UNWATCHED inline unsigned thread_rank()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

inline unsigned lane()
{
    return thread_rank() % GRD_WARP_SIZE;
}

GRD_UNWATCHED inline long wait(grd_wait_kind kind, long value = 0, unsigned mask = 0,
                               unsigned source = 0)
{
    return grd_cpu_call.wait(grd_cpu_call.runner, kind, value, mask, source);
}

// Marks a step that a thread may be repeating until another one acts. On a GPU that one would be
// running; here it needs a turn.
GRD_UNWATCHED inline void poll()
{
    constexpr unsigned polls_per_turn = 256;
    if (++grd_cpu_call.polls % polls_per_turn == 0) {
        wait(GRD_WAIT_YIELD);
    }
}

[[noreturn]] GRD_UNWATCHED __attribute__((cold)) inline void fault(const char *format, ...)
{
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    grd_cpu_call.fault(grd_cpu_call.runner, format, arguments);
    __builtin_unreachable();
}

} // namespace grd_cpu

inline int __syncthreads_count(int predicate)
{
    return grd_cpu::wait(GRD_WAIT_BARRIER, predicate);
}

inline void __syncthreads()
{
    __syncthreads_count(0);
}

inline int __syncthreads_or(int predicate)
{
    return __syncthreads_count(predicate) != 0;
}

inline int __syncthreads_and(int predicate)
{
    return __syncthreads_count(!predicate) == 0;
}

// The clock ticks once a nanosecond.
inline long long clock64()
{
    grd_cpu::poll();
    return grd_cpu_call.now_ns();
}

inline clock_t clock()
{
    return static_cast<unsigned>(clock64());
}

inline void __nanosleep(unsigned duration_ns)
{
    constexpr unsigned longest_ns = 1000000; // as on a GPU
    grd_cpu::wait(GRD_WAIT_SLEEP,
                  grd_cpu_call.now_ns() + (duration_ns < longest_ns ? duration_ns : longest_ns));
}

[[noreturn]] inline void __trap()
{
    grd_cpu::fault("__trap() was called");
}

GRD_UNWATCHED inline unsigned __isShared(const void *pointer)
{
    size_t begin = size_t(grd_shared_begin);
    return size_t(pointer) - begin < size_t(grd_dynamic_shared) + GRD_MAX_SHARED_BYTES - begin;
}

// For functions that the compiler calls by name, after it has dropped what looks unused.
#define GRD_HOOK extern "C" GRD_UNWATCHED __attribute__((used, externally_visible))

// A GPU gives some value for these two mistakes; the host would crash. The compiler checks for
// them, and calls here.
GRD_HOOK void __ubsan_handle_divrem_overflow_abort(void *, void *, void *)
{
    grd_cpu::fault("integer division by zero");
}

GRD_HOOK void __ubsan_handle_missing_return(void *)
{
    grd_cpu::fault("a function ended without returning its value");
}
