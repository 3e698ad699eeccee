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
GRD_UNWATCHED inline void run_threads(grd_call *current, const Parameters... arguments)
{
    const unsigned width = current->block[0], height = current->block[1], depth = current->block[2];
    call = current;
    has_waited = false;
    blockDim.x = width, blockDim.y = height, blockDim.z = depth;
    gridDim.x = current->grid[0], gridDim.y = current->grid[1], gridDim.z = current->grid[2];
    const unsigned *index = current->block_index;
    blockIdx.x = index[0], blockIdx.y = index[1], blockIdx.z = index[2];

    unsigned x = current->first_thread, y = 0, z = 0;
    if (x >= width) {
        y = x / width % height, z = x / width / height, x %= width;
    }
    for (; z < depth; z++, y = 0) {
        for (; y < height; y++, x = 0) {
            for (; x < width; x++) {
                threadIdx.x = x, threadIdx.y = y, threadIdx.z = z, polls = 0;
                run_thread<Kernel, Parameters...>(arguments...);
                if (has_waited) {
                    return;
                }
            }
        }
    }
}

template <size_t... Index> struct indices {
};

template <auto Kernel, class Result, class... Parameters, size_t... Index>
GRD_UNWATCHED inline void unpack(grd_call *current, Result (*)(Parameters...), indices<Index...>)
{
    run_threads<Kernel, Parameters...>(current, load<Parameters>(current->arguments[Index])...);
}

template <auto Kernel, class Result, class... Parameters>
GRD_UNWATCHED inline void enter(grd_call *current, Result (*kernel)(Parameters...))
{
    unpack<Kernel>(current, kernel, indices<__integer_pack(sizeof...(Parameters))...>());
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
    GRD_EXPORTED GRD_UNWATCHED void entry(grd_call *grd_current)                               \
    {                                                                                          \
        grd_cpu::enter<&__VA_ARGS__>(grd_current, &__VA_ARGS__);                               \
    }
