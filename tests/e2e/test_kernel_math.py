"""The math library, the intrinsics and the 16-bit floats, against NumPy and exact arithmetic."""

import math
import operator
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import pytest

from kernel_cases import Source, Table, each, random

COUNT = 256
WHOLE = {"rn": np.rint, "rz": np.trunc, "ru": np.ceil, "rd": np.floor}


def of_a(function):
    return lambda a, b: function(a.astype("f8"))


def directed(dtype, mode, exact):
    """Rounds `exact`, a function of fractions, in the direction that a suffix names."""
    kind = np.dtype(dtype).type

    def rounded(a, b):
        value = exact(Fraction(a), Fraction(b))
        near = kind(float(value))
        error = value - Fraction(float(near))
        wanted = {"rn": 0, "ru": 1, "rd": -1, "rz": -1 if value > 0 else 1}[mode]
        return np.nextafter(near, kind(wanted * np.inf)) if error * wanted > 0 else near

    return each(rounded)


def to_bfloat16(values):
    fraction, exponent = np.frexp(values.astype("f8"))
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


def signed(value, bits=32):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


# `a` lies between 0 and 1, and `b` between 1 and 4.
FUNCTIONS = {
    **{
        f"{name}(a)": each(lambda a, b, name=name: getattr(math, name)(a))
        for name in [
            *("acos", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "erfc"),
            *("exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "sin", "sinh", "sqrt"),
            *("lgamma", "tan", "tanh"),
        ]
    },
    "rsqrt(a)": of_a(lambda a: a**-0.5),
    "sinpi(a)": of_a(lambda a: np.sin(np.pi * a)),
    "cospi(-b)": each(lambda a, b: math.cos(math.pi * b)),
    "erf(erfinv(-a))": of_a(np.negative),
    "erfcx(2 * b)": each(lambda a, b: math.exp(4 * b * b) * math.erfc(2 * b)),
    "normcdf(-b)": each(lambda a, b: math.erfc(b / math.sqrt(2)) / 2),
    "normcdfinv(a)": each(lambda a, b: NormalDist().inv_cdf(a)),
    "pow(b, a) + pow(b, 2)": lambda a, b: b**a + b * b,
    "atan2(a, -b)": lambda a, b: np.arctan2(a, -b),
    "hypot(a, b) + fmod(b, a)": lambda a, b: np.hypot(a, b) + np.fmod(b, a),
    "fma(a, b, a) + ldexp(a, 3)": lambda a, b: a * b + 9 * a,
    "min(a, 0.5f) + max(b, 2.0) + abs(-a)": lambda a, b: np.minimum(a, 0.5) + np.maximum(b, 2) + a,
    "fmin(a, sqrt(-b)) + fmax(sqrt(-b), b) + !!isnan(log(-a))": lambda a, b: a + b + 1,
    "floor(b) + ceil(b) + round(b)": lambda a, b: np.floor(b) + np.ceil(b) + np.rint(b),
}
FAST = {
    "__expf(a) + __logf(b)": lambda a, b: np.exp(a) + np.log(b),
    "__sinf(a) + __cosf(a)": lambda a, b: np.sin(a) + np.cos(a),
    "__powf(b, a) + __fdividef(a, b)": lambda a, b: b**a + a / b,
    "__saturatef(b - 2) + __ldg(&as[i])": lambda a, b: np.clip(b - 2, 0, 1) + a,
}


def arithmetic(dtype, prefix, fused):
    operations = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
    operations["div"] = operator.truediv
    rows = {}
    for mode in WHOLE:
        for name, exact in operations.items():
            rows[f"{prefix}{name}_{mode}(a, b)"] = directed(dtype, mode, exact)
        rows[f"{fused}_{mode}(a, b, a)"] = directed(dtype, mode, lambda a, b: a * b + a)
    rows[f"{prefix}add_rn({prefix}mul_rn(a, b), a)"] = lambda a, b: a * b + a
    return rows


def conversions():
    rows = {"__float_as_int(a)": lambda a, b: a.view("i4")}
    for mode, whole in WHOLE.items():
        for name, limits in [("int", np.iinfo("i4")), ("uint", np.iinfo("u4"))]:
            rows[f"__float2{name}_{mode}(a)"] = of_a(
                lambda a, whole=whole, limits=limits: np.clip(whole(a), limits.min, limits.max)
            )
        rows[f"__double2ll_{mode}(a)"] = of_a(whole)
        rows[f"__int2float_{mode}(int(b) + 1)"] = directed("f4", mode, lambda a, b: int(b) + 1)
    return rows


BITS = {
    "__popc(a)": each(lambda a, b: a.bit_count()),
    "__clz(a)": each(lambda a, b: 32 - a.bit_length()),
    "__clzll(a)": each(lambda a, b: 64 - a.bit_length()),
    "__ffs(a)": each(lambda a, b: (a & -a).bit_length()),
    "__brev(a)": each(lambda a, b: int(f"{a:032b}"[::-1], 2)),
    "__umulhi(a, b)": each(lambda a, b: a * b >> 32),
    "__mulhi(a, b)": each(lambda a, b: signed(a) * signed(b) >> 32),
    "__mul24(a, b)": each(lambda a, b: signed(signed(a, 24) * signed(b, 24))),
    "__urhadd(a, b)": each(lambda a, b: (a + b + 1) // 2),
    "__usad(a, b, 0)": each(lambda a, b: abs(a - b)),
    "__funnelshift_l(a, b, 40)": each(lambda a, b: (b << 8 | a >> 24) % 2**32),
    "__byte_perm(a, b, 0x5432)": each(lambda a, b: (b << 16 | a >> 16) % 2**32),
    "__dp4a(a, 0x01010101u, 3u)": each(lambda a, b: sum(a.to_bytes(4, "little")) + 3),
    "min(a, b)": np.minimum,
    "max(int(a), int(b))": lambda a, b: np.maximum(a.view("i4"), b.view("i4")),
}


def in_half(function):
    return lambda a, b: function(a.astype("f2"), b.astype("f2"))


def in_bfloat16(function):
    return lambda a, b: to_bfloat16(function(to_bfloat16(a), to_bfloat16(b)))


NARROW = {
    "x + y": in_half(np.add),
    "__hmul(x, y)": in_half(np.multiply),
    "__hfma(x, y, x)": in_half(lambda x, y: (x.astype("f8") * y + x).astype("f2")),
    "__hmax(-x, __habs(y))": in_half(lambda x, y: np.maximum(-x, abs(y))),
    "x < y": in_half(np.less),
    "__half2int_rd(x)": in_half(lambda x, y: np.floor(x)),
    "__half_as_ushort(x)": in_half(lambda x, y: x.view("u2")),
    "__float2half_rz(a)": directed("f2", "rz", lambda a, b: a),
    "__float2half_ru(a)": directed("f2", "ru", lambda a, b: a),
    "__int2half_rn(i * 37)": lambda a, b: (np.arange(COUNT) * 37).astype("f2"),
    "__high2float(__hsub2(pair, __lowhigh2highlow(pair)))": in_half(lambda x, y: y - x),
    "__half22float2(pair * pair).x": in_half(lambda x, y: x * x),
    "__shfl_xor_sync(~0u, pair, 1).y": in_half(lambda x, y: y[np.arange(COUNT) ^ 1]),
    "p": in_bfloat16(lambda p, q: p),
    "p * q": in_bfloat16(np.multiply),
    "__low2float(__hadd2(__floats2bfloat162_rn(a, b), __bfloat162bfloat162(q)))": (
        in_bfloat16(np.add)
    ),
}

FLOATS = Table("floats", "float", "float", FUNCTIONS | FAST)
DOUBLES = Table("doubles", "double", "double", FUNCTIONS)
ROUNDED_FLOATS = Table("rounded_floats", "float", "float", arithmetic("f4", "__f", "__fmaf"))
ROUNDED_DOUBLES = Table("rounded_doubles", "double", "double", arithmetic("f8", "__d", "__fma"))
CONVERSIONS = Table("conversions", "float", "long long", conversions())
INTEGERS = Table("integers", "unsigned", "long long", BITS)
HALVES = Table(
    "halves",
    "float",
    "float",
    NARROW,
    setup="""
        half x = __float2half(a), y = b;
        half2 pair = __halves2half2(x, y);
        __nv_bfloat16 p = __float2bfloat16(a), q = b;
    """,
)
TABLES = [FLOATS, DOUBLES, ROUNDED_FLOATS, ROUNDED_DOUBLES, CONVERSIONS, INTEGERS, HALVES]
SOURCE = Source(
    """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

__global__ void add_halves(half *total) { atomicAdd(&total[1], __float2half(0.5f)); }
"""
    + "".join(table.text for table in TABLES)
)


@pytest.mark.parametrize(
    ("table", "dtype", "error"),
    [(FLOATS, "f4", 1e-5), (DOUBLES, "f8", 1e-12)],
    ids=["float", "double"],
)
def test_functions(client, table, dtype, error):
    a, b = random().uniform([0.01, 1], [0.99, 4], (COUNT, 2)).T.astype(dtype, order="C")
    table.check(client, SOURCE, a, b, dtype, rtol=error, atol=error)


@pytest.mark.parametrize(
    ("table", "dtype"), [(ROUNDED_FLOATS, "f4"), (ROUNDED_DOUBLES, "f8")], ids=["float", "double"]
)
def test_arithmetic_rounds_as_asked(client, table, dtype):
    values = random().normal(size=(2, COUNT)) * 10.0 ** random(1).integers(-12, 12, (2, COUNT))
    table.check(client, SOURCE, *values.astype(dtype), dtype)


def test_conversions_round_and_saturate(client):
    a = np.array([*np.arange(-126, 126) / 4, 3e9, -3e9, 2.0**31, 1e12], "f4")
    CONVERSIONS.check(client, SOURCE, a, random().uniform(-2e9, 2e9, COUNT).astype("f4"), "i8")


def test_bits(client):
    a, b = random().integers(0, 2**32, (2, COUNT), "u4")
    a[:3] = [0, 1, 2**32 - 1]
    INTEGERS.check(client, SOURCE, a, b, "i8")


def test_half_and_bfloat16(client):
    HALVES.check(client, SOURCE, *random().uniform(-20, 20, (2, COUNT)).astype("f4"), "f4")


def test_an_atomic_on_a_half_leaves_its_neighbours(client):
    assert SOURCE.run(client, "add_halves", 8, 64, np.ones(4, "f2")).tolist() == [1, 257, 1, 1]
