"""Borrowed memory, as other array libraries take it."""

from __future__ import annotations

import ctypes
import types
from typing import Any, Literal

import numpy as np

from ._mapping import Mapping

# From dlpack.h.
_DEVICE_CPU = 1
_DEVICE_CUDA = 2
_TYPE_BFLOAT = 4
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}


class _Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


# Prototypes of our own, since those of ctypes.pythonapi are shared with every other package.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: object) -> _Tensor:
    name = _capsule_name(capsule)
    return _Tensor.from_address(_capsule_pointer(capsule, name) + _TENSOR_OFFSETS[name])


def _column_major_strides(shape: tuple[int, ...], item_size: int) -> tuple[int, ...]:
    strides = []
    for length in shape:
        strides.append(item_size)
        item_size *= length
    return tuple(strides)


class Borrowed:
    """An array's own memory, for `torch.from_dlpack`, `cupy.asarray` and their like."""

    def __init__(
        self,
        mapping: Mapping,
        offset_bytes: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        order: Literal["C", "F"],
        is_bfloat16: bool = False,
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self._mapping = mapping
        self._address = mapping.address + offset_bytes
        self._strides = _column_major_strides(shape, dtype.itemsize) if order == "F" else None
        self._is_bfloat16 = is_bfloat16
        self._has_ended = False

    def end(self) -> None:
        """Refuses further exports. Those already made keep the memory mapped."""
        self._has_ended = True

    def __repr__(self) -> str:
        ordinal = self._mapping.ordinal
        place = "cpu" if ordinal is None else f"cuda:{ordinal}"
        return f"<grd.Borrowed {self.dtype} {self.shape} on {place}{', ended' * self._has_ended}>"

    def _interface(self) -> dict[str, Any]:
        if self._has_ended:
            raise BufferError("the loan has ended; use it only inside its `with` block")
        # GPU libraries have no read-only arrays, and refuse to take one. The mapping still is.
        is_read_only = not self._mapping.writable and self._mapping.ordinal is None
        return {
            "version": 3,
            "data": (self._address, is_read_only),
            "shape": self.shape,
            "strides": self._strides,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
        }

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._mapping.ordinal is None:
            raise AttributeError("this array is on a CPU device; use DLPack or numpy.asarray")
        return {**self._interface(), "stream": None}

    def _as_numpy(self) -> np.ndarray[Any, Any]:
        """On a GPU, nothing may look at its elements."""
        interface = self._interface()
        # As raw bytes first, because "descr" turns a struct's padding into fields.
        interface["typestr"] = f"|V{self.dtype.itemsize}"
        del interface["descr"]
        holder = types.SimpleNamespace(__array_interface__=interface, mapping=self._mapping)
        return np.asarray(holder).view(self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if self._mapping.ordinal is not None:
            raise TypeError("NumPy cannot use GPU memory; call numpy() on the array itself")
        return (np.array if copy else np.asarray)(self._as_numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        ordinal = self._mapping.ordinal
        return (_DEVICE_CPU, 0) if ordinal is None else (_DEVICE_CUDA, ordinal)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The daemon's work has finished, so no stream has anything to wait for."""
        device = self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError("a loan is exported only where it is, without a copy")
        # NumPy makes the capsule, since its deleter is C: one in Python is not safe to call while
        # an exception is raised or the interpreter exits. It only has the wrong place and type.
        view = self._as_numpy()
        capsule = view.__dlpack__(max_version=max_version) if max_version else view.__dlpack__()
        tensor = _tensor_in(capsule)
        tensor.device_type, tensor.device_id = device
        if self._is_bfloat16:
            tensor.type_code = _TYPE_BFLOAT
        return capsule
