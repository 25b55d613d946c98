"""Memory that the worker allocates and the rank opens, so that it lasts as Python's objects do."""

import contextlib
import ctypes
import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from spark_nccl._worker import cuda
from spark_nccl._worker.link import Link

_LEAST_MAPPED = 16 << 20


class HostSegment:
    def __init__(self, link: Link, size: int) -> None:
        self.size = size
        with _shared_file(link, size) as (file, self.number):
            self.bytes: NDArray[np.uint8] = np.frombuffer(mmap.mmap(file.fileno(), size), np.uint8)


def filled(link: Link, size: int, fill: Callable[[int], None]) -> NDArray[np.uint8]:
    """Returns private memory with what the rank has written to a segment of that number."""
    with _shared_file(link, max(size, 1)) as (file, number):
        fill(number)
        # A mapping holds a file descriptor.
        if size < _LEAST_MAPPED:
            return np.fromfile(file, np.uint8, size)
        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY), np.uint8)


class DeviceSegment:
    def __init__(self, link: Link, size: int, gpu: int) -> None:
        self.size = size
        self.memory = cuda.Allocation(gpu, size)
        self.number = int(link.ask("share", handle=self.memory.handle().hex())["segment"])


@contextlib.contextmanager
def _shared_file(link: Link, size: int) -> Iterator[tuple[IO[bytes], int]]:
    most = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    if size > most:
        raise MemoryError(f"Cannot allocate {size} bytes on a host that has {most}.")
    with _nameless_file() as (file, path):
        file.truncate(size)
        yield file, link.ask("share", path=path)["segment"]


@contextlib.contextmanager
def _nameless_file() -> Iterator[tuple[IO[bytes], str]]:
    """Yields a file that only this user can open, with a path to it that ends with the block."""
    # It needs no room in /dev/shm, and dies with its processes. Many builds of Python lack it.
    create = getattr(ctypes.CDLL(None), "memfd_create", None)
    descriptor = -1 if create is None else create(b"spark-nccl", 1)
    if descriptor < 0:
        with tempfile.NamedTemporaryFile(prefix="spark-nccl-") as named:
            yield named.file, named.name
        return
    with open(descriptor, "r+b") as file:
        os.fchmod(descriptor, 0o600)
        yield file, f"/proc/{os.getpid()}/fd/{descriptor}"
