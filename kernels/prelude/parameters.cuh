// Describes each parameter of a kernel as one integer, at compile time, so that source needs no
// signature. daemon/compile/parameters.c decodes the integers. This file serves NVRTC and the
// host's C++ compiler alike, includes nothing, and comes before the client's source. Every name in
// it has a prefix, to keep clear of the client's own.
//
//     grd_parameters<decltype(&kernel)>      is grd_codes<CODE, CODE, ...>
//     grd_parameters<...>::grd_values        is {COUNT, CODE, CODE, ...}

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

// Bits 0-23 of a code are the parameter's size. Each of the other fields starts at the bit given.
enum : unsigned long long {
    GRD_CODE_KIND = 24,      // 2 bits: GRD_SCALAR, GRD_POINTER or GRD_STRUCT
    GRD_CODE_CONST = 26,     // 1 bit
    GRD_CODE_CHAR = 27,      // 1 bit
    GRD_CODE_FAMILY = 28,    // 4 bits: GRD_BOOLEAN and so on, or 0
    GRD_CODE_LANE_SIZE = 32, // 4 bits
    GRD_CODE_LANES = 36,     // 4 bits
    GRD_CODE_ALIGNMENT = 40, // 24 bits
};
enum : unsigned long long {
    GRD_SCALAR = 1,
    GRD_POINTER,
    GRD_STRUCT
};
enum : unsigned long long {
    GRD_BOOLEAN = 1,
    GRD_SIGNED,
    GRD_UNSIGNED,
    GRD_FLOAT,
    GRD_BRAIN_FLOAT
};

template <unsigned long long GrdValue> struct grd_code {
    // NVRTC would emit a variable for a static member.
    enum : unsigned long long {
        grd_value = GrdValue
    };
};

template <unsigned long long GrdFamily, unsigned long long GrdSize, unsigned long long GrdLanes = 1>
using grd_lanes = grd_code<GrdFamily << GRD_CODE_FAMILY | GrdSize << GRD_CODE_LANE_SIZE |
                           GrdLanes << GRD_CODE_LANES>;

// The fields that say what a type is made of: none, for a struct.
template <class GrdType, bool = __is_enum(GrdType)> struct grd_element : grd_code<0> {
};
template <class GrdType>
struct grd_element<GrdType, true> : grd_element<__underlying_type(GrdType)> {
};

#define GRD_ELEMENT(type, ...)                                      \
    template <> struct grd_element<type> : grd_lanes<__VA_ARGS__> { \
    };
#define GRD_INTEGER(type) \
    GRD_ELEMENT(type, (static_cast<type>(-1) < 1 ? GRD_SIGNED : GRD_UNSIGNED), sizeof(type))
#define GRD_VECTOR(type, ...) \
    struct type;              \
    GRD_ELEMENT(type, __VA_ARGS__)
#define GRD_VECTORS(stem, family, size)  \
    GRD_VECTOR(stem##1, family, size, 1) \
    GRD_VECTOR(stem##2, family, size, 2) \
    GRD_VECTOR(stem##3, family, size, 3) \
    GRD_VECTOR(stem##4, family, size, 4)
#define GRD_WIDE_VECTORS(stem, family)    \
    GRD_VECTORS(stem, family, 8)          \
    GRD_VECTOR(stem##4_16a, family, 8, 4) \
    GRD_VECTOR(stem##4_32a, family, 8, 4)

// CUDA 13 deprecates double4 and its kin.
#ifdef __CUDACC_RTC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1215, 1444
#endif

// clang-format off
template <> struct grd_element<char>
    : grd_code<grd_lanes<GRD_SIGNED, 1>::grd_value | 1ULL << GRD_CODE_CHAR> {};
GRD_ELEMENT(bool, GRD_BOOLEAN, 1)
GRD_INTEGER(signed char)
GRD_INTEGER(unsigned char)
GRD_INTEGER(short)
GRD_INTEGER(unsigned short)
GRD_INTEGER(int)
GRD_INTEGER(unsigned int)
GRD_INTEGER(long)
GRD_INTEGER(unsigned long)
GRD_INTEGER(long long)
GRD_INTEGER(unsigned long long)
GRD_INTEGER(wchar_t)
GRD_INTEGER(char16_t)
GRD_INTEGER(char32_t)
GRD_ELEMENT(float, GRD_FLOAT, 4)
GRD_ELEMENT(double, GRD_FLOAT, 8)
GRD_ELEMENT(__half, GRD_FLOAT, 2)
GRD_ELEMENT(__half2, GRD_FLOAT, 2, 2)
GRD_ELEMENT(__nv_bfloat16, GRD_BRAIN_FLOAT, 2)
GRD_ELEMENT(__nv_bfloat162, GRD_BRAIN_FLOAT, 2, 2)
GRD_VECTORS(char, GRD_SIGNED, 1)
GRD_VECTORS(uchar, GRD_UNSIGNED, 1)
GRD_VECTORS(short, GRD_SIGNED, 2)
GRD_VECTORS(ushort, GRD_UNSIGNED, 2)
GRD_VECTORS(int, GRD_SIGNED, 4)
GRD_VECTORS(uint, GRD_UNSIGNED, 4)
GRD_VECTORS(float, GRD_FLOAT, 4)
GRD_WIDE_VECTORS(long, GRD_SIGNED)
GRD_WIDE_VECTORS(ulong, GRD_UNSIGNED)
GRD_WIDE_VECTORS(longlong, GRD_SIGNED)
GRD_WIDE_VECTORS(ulonglong, GRD_UNSIGNED)
GRD_WIDE_VECTORS(double, GRD_FLOAT)
// clang-format on

#ifdef __CUDACC_RTC__
#pragma nv_diagnostic pop
#endif

#undef GRD_ELEMENT
#undef GRD_INTEGER
#undef GRD_VECTOR
#undef GRD_VECTORS
#undef GRD_WIDE_VECTORS

// Void, functions and incomplete types have no alignment.
template <class GrdType, class = char> struct grd_alignment : grd_code<1> {
};
template <> struct grd_alignment<void> : grd_code<1> {
};
template <class GrdResult, class... GrdTypes>
struct grd_alignment<GrdResult(GrdTypes...)> : grd_code<1> {
};
template <class GrdType>
struct grd_alignment<GrdType, decltype(char(sizeof(GrdType *) + sizeof(GrdType[1])))>
    : grd_code<alignof(GrdType)> {
};

// The fields that say what a pointer points at. Rows of a fixed length count as their elements.
template <class GrdType>
struct grd_target : grd_code<grd_element<GrdType>::grd_value | grd_alignment<GrdType>::grd_value
                                                                   << GRD_CODE_ALIGNMENT> {
};
template <class GrdType, decltype(sizeof(0)) GrdLength>
struct grd_target<GrdType[GrdLength]> : grd_target<GrdType> {
};

template <class GrdType, unsigned long long GrdIsConst>
using grd_pointer = grd_code<sizeof(void *) | GRD_POINTER << GRD_CODE_KIND |
                             GrdIsConst << GRD_CODE_CONST | grd_target<GrdType>::grd_value>;

template <class GrdType>
struct grd_parameter
    : grd_code<sizeof(GrdType) | grd_element<GrdType>::grd_value | 1ULL << GRD_CODE_ALIGNMENT |
               ((grd_element<GrdType>::grd_value >> GRD_CODE_LANES) == 1 ? GRD_SCALAR : GRD_STRUCT)
                   << GRD_CODE_KIND> {
};
template <class GrdType> struct grd_parameter<GrdType *> : grd_pointer<GrdType, 0> {
};
template <class GrdType> struct grd_parameter<volatile GrdType *> : grd_pointer<GrdType, 0> {
};
template <class GrdType> struct grd_parameter<const GrdType *> : grd_pointer<GrdType, 1> {
};
template <class GrdType> struct grd_parameter<const volatile GrdType *> : grd_pointer<GrdType, 1> {
};
template <class GrdType> struct grd_parameter<GrdType *__restrict__> : grd_parameter<GrdType *> {
};
template <class GrdType> struct grd_parameter<GrdType &> : grd_parameter<GrdType *> {
};

template <unsigned long long... GrdCodes> struct grd_codes {
#ifndef __CUDACC_RTC__
    static constexpr unsigned long long grd_values[] = {sizeof...(GrdCodes), GrdCodes...};
#endif
};

// What is no pointer to a function that returns void has the single code 0.
template <class GrdKernel> struct grd_kernel {
    using grd_type = grd_codes<0>;
};
template <class... GrdTypes> struct grd_kernel<void (*)(GrdTypes...)> {
    using grd_type = grd_codes<grd_parameter<GrdTypes>::grd_value...>;
};
#ifdef __cpp_noexcept_function_type
template <class... GrdTypes>
struct grd_kernel<void (*)(GrdTypes...) noexcept> : grd_kernel<void (*)(GrdTypes...)> {
};
#endif

template <class GrdKernel> using grd_parameters = typename grd_kernel<GrdKernel>::grd_type;

#ifdef __CUDACC_RTC__
// NVRTC tells the mangled name of `&grd_probe<grd_parameters<...>>`, which spells out the codes.
template <class GrdCodes> __device__ char grd_probe;
#endif
