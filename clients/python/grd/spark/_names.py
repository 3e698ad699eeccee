"""The names that grd.spark publishes in a daemon.

    grd.spark/APPLICATION/warden                  while the application has a warden on this host
    grd.spark/APPLICATION/warden/summoned         while a worker starts one
    grd.spark/APPLICATION/CACHE/DIGEST            while a worker publishes that partition
    grd.spark/APPLICATION/CACHE/DIGEST/COLUMN     a cached column, by its number

Only the columns are published with `keep`.
"""

import contextlib
from collections.abc import Iterable, Iterator

import grd
from grd.errors import BadRequestError, ForbiddenError, NotFoundError

ROOT = "grd.spark"


def join(application: str, *parts: object) -> str:
    return "/".join(map(str, (ROOT, application, *parts)))


def application_of(name: str) -> str:
    return name.split("/")[1]


def below(gpu: grd.Connection, folder: str) -> list[str]:
    names = (publication["name"] for publication in gpu.published())
    return [name for name in names if name.startswith(f"{folder}/")]


def withdraw(gpu: grd.Connection, names: Iterable[str]) -> None:
    """Passes over the names that have gone already, and other users'."""
    for name in names:
        with contextlib.suppress(NotFoundError, ForbiddenError):
            gpu.unpublish(name)


@contextlib.contextmanager
def claim(gpu: grd.Connection, name: str) -> Iterator[bool]:
    """Says whether this client alone holds the name for the block. It is let go if that dies."""
    try:
        gpu.zeros(0).publish(name)
    except BadRequestError:
        is_held = False
    else:
        is_held = True
    try:
        yield is_held
    finally:
        if is_held:
            withdraw(gpu, [name])
