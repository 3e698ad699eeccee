"""Whether a structured dtype could be a C struct.

The daemon knows an array of structs only as bytes, and NumPy by default leaves out the padding that
a compiler puts in. A kernel would then read garbage with no error.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

PACKED = "grd.packed"


def packed(like: DTypeLike) -> np.dtype[Any]:
    """The same structured dtype, marked as meant for a packed struct or for raw bytes."""
    dtype = np.dtype(like)
    if not dtype.names:
        raise TypeError(f"only a structured dtype can be packed, not {dtype}")
    return np.dtype(dtype, metadata={PACKED: True})


def check_alignment(dtype: np.dtype[Any]) -> int:
    """Gives the least alignment that CUDA C++ has for this type, if it has such a type."""
    dtype = dtype.base
    if dtype.fields is None:
        # NumPy aligns a complex number as its parts, but CUDA as a whole.
        return dtype.itemsize if dtype.kind == "c" else dtype.alignment
    if dtype.metadata and PACKED in dtype.metadata:
        return 1
    strictest = 1
    for name, (field, offset, *_) in dtype.fields.items():
        alignment = check_alignment(field)
        if offset % alignment:
            raise misaligned(dtype, f"the field {name!r} is at byte {offset}", alignment)
        strictest = max(strictest, alignment)
    if dtype.itemsize % strictest:
        raise misaligned(dtype, f"its size is {dtype.itemsize}", strictest)
    return strictest


def misaligned(dtype: np.dtype[Any], fact: str, alignment: int) -> ValueError:
    cure = (
        'give "offsets" and "itemsize", since CUDA aligns complex numbers more strictly than NumPy'
        if dtype.isalignedstruct
        else "make it with np.dtype(..., align=True)"
    )
    return ValueError(
        f"{dtype} is not laid out as a kernel's struct would be: {fact}, which is no multiple of "
        f"{alignment}; {cure}, or use grd.packed(dtype) if the struct is packed too"
    )
