"""An exportable array's allocation, mapped into this process."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import weakref
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np

# From cuda.h.
_HANDLE_IS_DESCRIPTOR = 1
_LOCATION_IS_DEVICE = 1
_ACCESS_READ = 1
_ACCESS_READ_WRITE = 3


class Mapping:
    """It lasts until it is collected. `ordinal` is this process's number for the GPU, if any."""

    address: int
    writable: bool
    ordinal: int | None = None

    def synchronize(self) -> None:
        """Waits for this process's own work on the memory's device."""


class _HostMapping(Mapping):
    def __init__(self, descriptor: int, size: int, writable: bool) -> None:
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
        self._bytes = np.frombuffer(mmap.mmap(descriptor, size, access=access), np.uint8)
        self.address = self._bytes.ctypes.data
        self.writable = writable


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    result = getattr(_driver(), function)(*arguments)
    if result:
        meaning = ctypes.c_char_p()
        _driver().cuGetErrorString(result, byref(meaning))
        raise OSError(f"{function}: {(meaning.value or b'an unknown error').decode()}")


def _find_ordinal(uuid: str) -> int:
    """CUDA_VISIBLE_DEVICES can number the GPUs differently in each process."""
    count = c_int()
    _call("cuInit", 0)
    _call("cuDeviceGetCount", byref(count))
    for ordinal in range(count.value):
        found = ctypes.create_string_buffer(16)
        _call("cuDeviceGetUuid_v2", found, ordinal)
        if found.raw.hex() == uuid.removeprefix("GPU").replace("-", ""):
            return ordinal
    raise OSError(f"this process does not see {uuid}; add it to CUDA_VISIBLE_DEVICES")


@functools.cache
def _primary_context(ordinal: int) -> c_void_p:
    """The one that PyTorch and CuPy use. Like them, this keeps it until the process ends."""
    context = c_void_p()
    _call("cuDevicePrimaryCtxRetain", byref(context), ordinal)
    return context


@contextlib.contextmanager
def _current(ordinal: int) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", _primary_context(ordinal))
    try:
        yield
    finally:
        _driver().cuCtxPopCurrent_v2(byref(c_void_p()))


def _unmap(ordinal: int, address: c_uint64, size: c_size_t) -> None:
    # After a fault in this process no call works, and the memory goes when it exits.
    with contextlib.suppress(OSError), _current(ordinal):
        _driver().cuMemUnmap(address, size)
        _driver().cuMemAddressFree(address, size)


class _GpuMapping(Mapping):
    ordinal: int

    def __init__(self, descriptor: int, size: int, uuid: str, writable: bool) -> None:
        self.ordinal = _find_ordinal(uuid)
        self.writable = writable
        address, handle, length, zero = c_uint64(), c_uint64(), c_size_t(size), c_uint64(0)
        rights = _ACCESS_READ_WRITE if writable else _ACCESS_READ
        access = (c_int * 3)(_LOCATION_IS_DEVICE, self.ordinal, rights)
        with _current(self.ordinal):
            _call("cuMemAddressReserve", byref(address), length, zero, zero, zero)
            weakref.finalize(self, _unmap, self.ordinal, address, length).atexit = False
            source = c_void_p(descriptor)
            _call("cuMemImportFromShareableHandle", byref(handle), source, _HANDLE_IS_DESCRIPTOR)
            try:
                _call("cuMemMap", address, length, zero, handle, zero)
            finally:
                _driver().cuMemRelease(handle)  # the mapping holds the memory
            _call("cuMemSetAccess", address, length, access, c_size_t(1))
        self.address = address.value

    def synchronize(self) -> None:
        with _current(self.ordinal):
            _call("cuCtxSynchronize")


def map_allocation(descriptor: int, size: int, uuid: str | None, writable: bool) -> Mapping:
    """`uuid` names the GPU, or is None for a CPU device. The descriptor stays the caller's."""
    if uuid is None:
        return _HostMapping(descriptor, size, writable)
    return _GpuMapping(descriptor, size, uuid, writable)
