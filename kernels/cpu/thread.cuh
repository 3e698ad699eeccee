// Who the running CUDA thread is, and how it waits for others. The state is thread-local to the
// worker and private to the module, so the compiler knows that no pointer reaches it and keeps it
// in registers. A thread that waits puts its own state back afterwards.
#pragma once

// This section keeps the state apart from __shared__ variables, which the linker lays out between
// grd_shared_begin and the end of the dynamic buffer.
#define GRD_STATE __attribute__((section(".tdata"))) static __thread

__asm__(".pushsection .tbss, \"awT\", %nobits\n"
        "grd_shared_begin: .zero 1\n"
        ".popsection\n"
        ".tls_common " GRD_DYNAMIC_SHARED ", " GRD_TEXT(GRD_MAX_SHARED_BYTES) ", 128");
extern "C" __thread char grd_shared_begin[] __attribute__((visibility("hidden")));
extern "C" __thread char grd_dynamic_shared[] __attribute__((visibility("hidden")));

GRD_STATE uint3 threadIdx, blockIdx;
GRD_STATE dim3 blockDim, gridDim;
constexpr int warpSize = GRD_WARP_SIZE;

namespace grd_cpu
{

// LeakSanitizer misreads a module's thread-local block that starts 16 bytes into a page.
alignas(64) GRD_STATE grd_call *call;
GRD_STATE bool has_waited;
GRD_STATE unsigned polls;

GRD_UNWATCHED inline unsigned thread_rank()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

inline unsigned lane()
{
    return thread_rank() % GRD_WARP_SIZE;
}

GRD_UNWATCHED __noinline__ inline long wait(grd_wait_kind kind, long value = 0, unsigned mask = 0,
                                            unsigned source = 0)
{
    unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z, own_polls = polls;
    grd_wait request = {kind, thread_rank(), mask, source, value, 0};
    call->wait(call, &request);
    threadIdx.x = x, threadIdx.y = y, threadIdx.z = z, polls = own_polls;
    has_waited = true;
    return request.result;
}

// Marks a step that a thread may be repeating until another one acts. On a GPU that one would be
// running; here it needs a turn.
GRD_UNWATCHED inline void poll()
{
    constexpr unsigned polls_per_turn = 256;
    if (++polls % polls_per_turn == 0) {
        wait(GRD_WAIT_YIELD);
    }
}

[[noreturn]] GRD_UNWATCHED __attribute__((cold)) inline void fault(const char *format, ...)
{
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    call->fault(call, thread_rank(), format, arguments);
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
    return grd_cpu::call->now_ns();
}

inline clock_t clock()
{
    return static_cast<unsigned>(clock64());
}

inline void __nanosleep(unsigned duration_ns)
{
    constexpr unsigned longest_ns = 1000000; // as on a GPU
    grd_cpu::wait(GRD_WAIT_SLEEP,
                  grd_cpu::call->now_ns() + (duration_ns < longest_ns ? duration_ns : longest_ns));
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
