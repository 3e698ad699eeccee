// The way into a kernel: its arguments are unpacked, and its body becomes that of a loop over the
// block's threads. The build ends with one GRD_KERNEL for each kernel that the client lists.
#pragma once

namespace grd_cpu
{

template <auto Kernel, class... Parameters>
GRD_THREAD_BODY inline void run_thread(const Parameters &...arguments)
{
    Kernel(arguments...);
}

template <auto Kernel, class... Parameters>
GRD_UNWATCHED inline void run_threads(const Parameters... arguments)
{
    const unsigned width = blockDim.x, height = blockDim.y, depth = blockDim.z;
    unsigned x = grd_cpu_call.first_thread, y = 0, z = 0;
    if (x >= width) {
        y = x / width % height, z = x / width / height, x %= width;
    }
    for (; z < depth; z++, y = 0) {
        for (; y < height; y++, x = 0) {
            threadIdx.y = y, threadIdx.z = z;
            for (; x < width; x++) {
                threadIdx.x = x;
                grd_cpu_call.polls = 0;
                grd_cpu_call.has_waited = false;
                run_thread<Kernel, Parameters...>(arguments...);
                if (grd_cpu_call.has_waited) {
                    return;
                }
            }
        }
    }
}

template <size_t... Index> struct indices {
};

template <auto Kernel, class Result, class... Parameters, size_t... Index>
GRD_UNWATCHED inline void unpack(Result (*)(Parameters...), indices<Index...>)
{
    run_threads<Kernel, Parameters...>(load<Parameters>(grd_cpu_call.arguments[Index])...);
}

template <auto Kernel, class Result, class... Parameters>
GRD_UNWATCHED inline void enter(Result (*kernel)(Parameters...))
{
    unpack<Kernel>(kernel, indices<__integer_pack(sizeof...(Parameters))...>());
}

// The codes of parameters.cuh as an object, which the build reads out of the binary.
template <class Codes> struct code_list;
template <unsigned long long... Codes> struct code_list<grd_codes<Codes...>> {
    unsigned long long values[1 + sizeof...(Codes)] = {sizeof...(Codes), Codes...};
};

} // namespace grd_cpu

#define GRD_EXPORTED extern "C" __attribute__((externally_visible, visibility("default")))
#define GRD_KERNEL(entry, codes, ...)                                                          \
    GRD_EXPORTED constexpr grd_cpu::code_list<grd_parameters<decltype(&__VA_ARGS__)>> codes{}; \
    GRD_EXPORTED GRD_UNWATCHED void entry()                                                    \
    {                                                                                          \
        grd_cpu::enter<&__VA_ARGS__>(&__VA_ARGS__);                                            \
    }
