// Complex numbers as the CUDA Toolkit spells them.
#pragma once

typedef float2 cuFloatComplex;
typedef double2 cuDoubleComplex;
typedef cuFloatComplex cuComplex;

// `f` ends the names of the single-precision functions.
#define GRD_COMPLEX(Complex, Real, f)                             \
    inline Complex make_##Complex(Real x, Real y)                 \
    {                                                             \
        return {x, y};                                            \
    }                                                             \
    inline Real cuCreal##f(Complex z)                             \
    {                                                             \
        return z.x;                                               \
    }                                                             \
    inline Real cuCimag##f(Complex z)                             \
    {                                                             \
        return z.y;                                               \
    }                                                             \
    inline Real cuCabs##f(Complex z)                              \
    {                                                             \
        return __builtin_hypot##f(z.x, z.y);                      \
    }                                                             \
    inline Complex cuConj##f(Complex z)                           \
    {                                                             \
        return {z.x, -z.y};                                       \
    }                                                             \
    inline Complex cuCadd##f(Complex a, Complex b)                \
    {                                                             \
        return {a.x + b.x, a.y + b.y};                            \
    }                                                             \
    inline Complex cuCsub##f(Complex a, Complex b)                \
    {                                                             \
        return {a.x - b.x, a.y - b.y};                            \
    }                                                             \
    inline Complex cuCmul##f(Complex a, Complex b)                \
    {                                                             \
        return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};    \
    }                                                             \
    inline Complex cuCfma##f(Complex a, Complex b, Complex c)     \
    {                                                             \
        return cuCadd##f(cuCmul##f(a, b), c);                     \
    }                                                             \
    inline Complex cuCdiv##f(Complex a, Complex b)                \
    {                                                             \
        Real size = cuCabs##f(b);                                 \
        Complex turned = cuCmul##f(a, {b.x / size, -b.y / size}); \
        return {turned.x / size, turned.y / size};                \
    }

GRD_COMPLEX(cuFloatComplex, float, f)
GRD_COMPLEX(cuDoubleComplex, double, )

inline cuComplex make_cuComplex(float x, float y)
{
    return {x, y};
}

inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z)
{
    return {z.x, z.y};
}

inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z)
{
    return {float(z.x), float(z.y)};
}
