"""Modules, kernels and launches."""

import base64
import ctypes
import math
import operator
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from sys import _getframe
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._base_array import A, Argument, BaseArray
from ._callers import MAX_ORIGIN_TEXT
from ._client import Client
from ._elements import EXACT_INTEGERS, device_dtype, number_text, wire_type
from ._future import Future
from ._layout import ShapeLike, integers
from ._nidl import decode_text, read_signatures
from ._pending import Steps
from ._session import Handle, create, request
from ._storage import Storage
from ._wire import Message

MAX_CACHED_LAUNCHES = 256
ELF_MAGIC = b"\x7fELF"
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
HEADER_NAME = re.compile(r"[\w+-][\w.+-]*(/[\w+-][\w.+-]*)*", re.ASCII)

M = TypeVar("M", bound="BaseModule")
PathLike = str | os.PathLike[str]


def bytes_text(data: bytes) -> str:
    return f'{{"bytes":"{base64.b64encode(data).decode()}"}}'


def dimensions_text(like: ShapeLike, what: str) -> str:
    if type(like) is int and 0 < like < 1 << 32:
        return str(like)
    lengths = integers(like, what)
    if not 1 <= len(lengths) <= 3 or not all(0 < length < 1 << 32 for length in lengths):
        raise ValueError(f"{what} must be one to three positive 32-bit integers, not {like!r}")
    return str(list(lengths))


def miscounted(name: str, parameters: Sequence[Mapping[str, Any]], count: int) -> TypeError:
    types = ", ".join(parameter["type"] for parameter in parameters)
    noun = "argument" if len(parameters) == 1 else "arguments"
    return TypeError(f"{name}({types}) takes {len(parameters)} {noun}, but got {count}")


class Launch:
    """A kernel with its grid and block. Calling it queues a launch and returns at once."""

    __slots__ = (
        "_client",
        "_count",
        "_handle",
        "_head",
        "_name",
        "_parameters",
        "_session",
        "_what",
    )

    def __init__(self, kernel: "Kernel", head: str) -> None:
        self._client = kernel._client
        self._session = kernel._client.session
        self._handle = kernel._handle
        self._name = kernel.name
        self._parameters = kernel.parameters
        self._count = len(kernel.parameters)
        self._what = f"the launch of {kernel.name}"
        self._head = head + ',"args":['

    def __call__(self, *arguments: Any) -> None:
        # This is the hot path: the commonest arguments are encoded in line.
        session = self._session
        if len(arguments) != self._count:
            raise miscounted(self._name, self._parameters, len(arguments))
        parts: list[str] = []
        for argument in arguments:
            if isinstance(argument, BaseArray) and argument._storage.ready_for is session:
                parts.append(argument._text)
            elif (type(argument) is int and abs(argument) < EXACT_INTEGERS) or (
                type(argument) is float and argument - argument == 0
            ):
                parts.append(f"{argument}")
            else:
                parts.append(self._encode(argument, len(parts)))
        text = ",".join(parts)
        if len(text) > MAX_ORIGIN_TEXT:  # too long to remember, and perhaps to send
            session.post_step(self._what, f"{self._head}{text}]{session.tag.get()}")
            return
        try:
            frame = _getframe(1)
        except ValueError:  # called straight from C, as by atexit
            frame = _getframe()
        session.post_launch(
            self._head, (self._what, frame.f_code, frame.f_lasti, session.caller(), text)
        )

    def submit(self, *arguments: Any, timed: bool = False) -> Future:
        """Launches, and gives a future. With `timed`, its result is a Timing."""
        if len(arguments) != self._count:
            raise miscounted(self._name, self._parameters, len(arguments))
        text = ",".join(map(self._encode, arguments, range(self._count)))
        task = f"{self._head}{text}]{self._session.tag.get()}"
        return Future(self._client, task, self._what, timed=timed)

    def _encode(self, value: Any, index: int) -> str:
        parameter = self._parameters[index]
        if parameter["kind"] == "scalar" and (text := number_text(value)):
            return text
        if isinstance(value, BaseArray):
            value._use(writes=parameter.get("access") != "in", session=self._session)
            return value._text
        if isinstance(value, Argument):
            value.array._use(writes=value.access != "in", session=self._session)
            return f'{{{value.array._members()},"access":"{value.access}"}}'
        if value is None:
            return "null"
        if isinstance(value, np.ndarray) and not value.ndim:
            value = value[()]
        # A binary without a signature gives only sizes, and a NumPy scalar brings its own type.
        if isinstance(value, np.void) or (
            isinstance(value, np.generic) and parameter["kind"] == "unknown"
        ):
            return bytes_text(np.asarray(value, device_dtype(value.dtype)).tobytes())
        if text := number_text(value):
            return text
        if isinstance(value, bytes | bytearray | ctypes.Structure):
            return bytes_text(bytes(value))
        if isinstance(value, tuple | list) and parameter["kind"] != "pointer":
            lanes = [text for lane in value if (text := number_text(lane))]
            if len(lanes) == len(value):
                return f"[{','.join(lanes)}]"

        problem = f"{self._name}: argument {index + 1} ({parameter['type']})"
        if isinstance(value, np.ndarray | list | tuple) and parameter["kind"] != "scalar":
            kind = "NumPy array" if isinstance(value, np.ndarray) else type(value).__name__
            cure = (
                "give one element of a structured array"
                if parameter["kind"] == "struct"
                else "put it on the device first with asarray()"
            )
            raise TypeError(f"{problem} got a {kind}; {cure}")
        raise TypeError(
            f"{problem} got {type(value).__name__}, which is not a device array, a number, "
            "a tuple of numbers, a struct or None"
        )


class Kernel:
    """Launch it as `kernel[grid, block](*arguments)` or `kernel[grid, block, shared](...)`."""

    def __init__(self, client: Client, handle: Handle, description: Message) -> None:
        self._client = client
        self._handle = handle
        self._launches: dict[Any, Launch] = {}
        self.name: str = description["name"]
        self.parameters: list[dict[str, Any]] = description["parameters"]
        self._head = request("launch", module=handle.id, kernel=self.name)

    def __getitem__(self, configuration: tuple[Any, ...]) -> Launch:
        try:
            return self._launches[configuration]
        except KeyError:
            is_hashable = True
        except TypeError:
            is_hashable = False
        if not isinstance(configuration, tuple) or len(configuration) not in (2, 3):
            raise TypeError(f"write {self.name}[grid, block] or {self.name}[grid, block, shared]")
        launch = self.configure(*configuration)
        if is_hashable:
            if len(self._launches) >= MAX_CACHED_LAUNCHES:
                self._launches.clear()
            self._launches[configuration] = launch
        return launch

    def configure(
        self,
        grid: ShapeLike,
        block: ShapeLike,
        shared: SupportsIndex = 0,
        *,
        device: int | None = None,
        timeout_ms: int | None = None,
    ) -> Launch:
        """Like indexing, and can also choose the device and a deadline. `shared` is in bytes."""
        head = f'{self._head},"grid":{dimensions_text(grid, "the grid")}'
        head += f',"block":{dimensions_text(block, "the block")}'
        if shared:
            head += f',"shared":{operator.index(shared)}'
        if device is not None:
            head += f',"device":{operator.index(device)}'
        if timeout_ms is not None:
            if not 0 < operator.index(timeout_ms) < 1 << 32:
                raise ValueError(f"timeout_ms must be a positive 32-bit integer, not {timeout_ms}")
            head += f',"timeout_ms":{operator.index(timeout_ms)}'
        return Launch(self, head)

    def __call__(self, *_: object, **__: object) -> None:
        raise TypeError(f"a launch needs a grid and a block: {self.name}[grid, block](...)")

    def __repr__(self) -> str:
        types = ", ".join(parameter["type"] for parameter in self.parameters)
        return f"<grd kernel {self.name}({types})>"


class BaseModule(Mapping[str, Kernel]):
    """Compiled code, as a mapping from names to kernels."""

    def __init__(self, client: Client, handle: Handle, reply: Message) -> None:
        self._client = client
        self._handle = handle
        self._kernels = {each["name"]: Kernel(client, handle, each) for each in reply["kernels"]}
        self.log: str = reply.get("log", "")
        """The compiler's warnings."""

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            known = f"only {', '.join(self._kernels)}" if self._kernels else "nor any other"
            raise KeyError(
                f"this module has no kernel {name}, {known}; "
                "it has those that were named to module() or load()"
            )
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    @classmethod
    def _build(
        cls: type[M],
        client: Client,
        code: dict[str, str] | bytes,
        kernels: Sequence[str],
        options: Sequence[str],
        headers: Mapping[str, str] | None,
    ) -> Steps[M]:
        if isinstance(options, str):
            raise TypeError(f"options must be a list, such as {options.split()}")
        if not all(isinstance(kernel, str) for kernel in kernels):
            raise TypeError("give each kernel's name or signature as an argument of its own")
        text = request(
            "module",
            kernels=list(kernels),
            options=list(options) or None,
            headers=dict(headers) if headers else None,
            **(code if isinstance(code, dict) else {}),
        )
        payload = code if isinstance(code, bytes) else None
        handle, reply = yield from create(client.session, text, payload)
        return cls(client, handle, reply)

    def _variable(self, array_type: type[A], name: str, like: DTypeLike) -> Steps[A]:
        dtype = device_dtype(like)
        wire_name, scale = wire_type(dtype)
        text = request("symbol", module=self._handle.id, name=name, dtype=wire_name)
        handle, reply = yield from create(self._client.session, text)
        count, excess = divmod(math.prod(reply["shape"]), scale)
        if excess:
            raise ValueError(
                f"{name} has {count * scale + excess} bytes, which is no multiple of the dtype's "
                f"{scale}; is the dtype that of the variable?"
            )
        storage = Storage(self._client, handle, (count,), "C", exportable=False)
        return array_type(storage, dtype, (count,), "C")


def source_code(source: str) -> dict[str, str]:
    if not isinstance(source, str):
        raise TypeError(f"source must be text, not {type(source).__name__}; load() reads files")
    return {"source": source}


def file_code(path: PathLike) -> dict[str, str] | bytes:
    file = Path(path)
    data = file.read_bytes()
    if data.startswith(ELF_MAGIC) or file.suffix.lower() == ".cubin":
        return data
    # PTX that was saved straight from NVRTC ends with a NUL.
    text = decode_text(data).rstrip("\0")
    if "\0" in text:
        raise ValueError(f"{file} is not CUDA source, PTX or a cubin")
    return {"ptx" if file.suffix.lower() == ".ptx" else "source": text}


def file_headers(
    path: PathLike, code: dict[str, str] | bytes, given: Mapping[str, str] | None
) -> dict[str, str]:
    """Adds the files at or below a source file's folder that it includes, directly or not."""
    headers = dict(given or {})
    unread = [("", code.get("source", ""))] if isinstance(code, dict) else []
    root = Path(path).parent
    while unread:
        folder, text = unread.pop()
        for included in INCLUDE.findall(text):
            for place in (folder, ""):
                name = os.path.normpath(os.path.join(place, included))
                if name not in headers and HEADER_NAME.fullmatch(name) and (root / name).is_file():
                    headers[name] = decode_text((root / name).read_bytes())
                    unread.append((os.path.dirname(name), headers[name]))
                if name in headers:
                    break
    return headers


def signatures(kernels: Sequence[str], nidl: PathLike | None) -> list[str]:
    return [*kernels, *(read_signatures(Path(nidl)) if nidl else ())]
