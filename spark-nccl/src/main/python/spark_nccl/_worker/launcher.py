"""Takes calls to the rank, with their arrays copied through shared memory."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from spark_nccl._worker import cuda
from spark_nccl._worker.link import Fields, Link
from spark_nccl._worker.operands import Operand
from spark_nccl._worker.segments import DeviceSegment, HostSegment

_ALIGNMENT = 256
_LEAST_BYTES = 1 << 16


class Launch:
    """Calls that start together, and their operands."""

    def __init__(self) -> None:
        self.calls: list[Fields] = []
        self.operands: list[Operand] = []
        self._numbers: dict[int, int] = {}

    def reads(self, array: object) -> int:
        number = self._number(array)
        self.operands[number].is_read = True
        return number

    def writes(self, array: object) -> int:
        number = self._number(array)
        if not self.operands[number].is_writable:
            raise ValueError("Invalid array to receive in: it is read-only. Pass a copy.")
        self.operands[number].is_written = True
        return number

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Forgets what a block has added, if it raises."""
        calls, uses = len(self.calls), [(o.is_read, o.is_written) for o in self.operands]
        try:
            yield
        except BaseException:
            del self.calls[calls:], self.operands[len(uses) :]
            self._numbers = {id(operand.array): n for n, operand in enumerate(self.operands)}
            for operand, use in zip(self.operands, uses, strict=True):
                operand.is_read, operand.is_written = use
            raise

    def _number(self, array: object) -> int:
        if id(array) not in self._numbers:
            self.operands.append(Operand(array))
            self._numbers[id(array)] = len(self.operands) - 1
        return self._numbers[id(array)]


class Launcher:
    """Serves all of a rank's communicators. Use it in the link's turn."""

    def __init__(self, link: Link, gpu: int | None) -> None:
        self.link = link
        self.gpu = gpu
        self._host: HostSegment | None = None
        self._device: DeviceSegment | None = None

    def run(self, comm: int, launch: Launch) -> None:
        host = [operand for operand in launch.operands if operand.host is not None]
        device = [operand for operand in launch.operands if operand.host is None]
        places = self._stage_on_host(host) | self._stage_on_device(device)
        arrays = [
            {
                "segment": places[operand][0],
                "offset": places[operand][1],
                "type": operand.type,
                "count": operand.count,
                "read": operand.is_read,
                "written": operand.is_written,
            }
            for operand in launch.operands
        ]
        self.link.ask("launch", comm=comm, arrays=arrays, calls=launch.calls)
        for operand in launch.operands:
            offset = places[operand][1]
            if operand.is_written and operand.host is not None and self._host:
                np.copyto(operand.host, operand.view(self._host.bytes, offset))
            elif operand.is_written and self._device:
                cuda.copy(operand.address, self._device.memory.address + offset, operand.size)
        if device:
            cuda.synchronize()

    def close(self) -> None:
        """Frees the shared memory, which the rank has closed."""
        self._host = self._device = None

    def _stage_on_host(self, operands: Sequence[Operand]) -> dict[Operand, tuple[int, int]]:
        if not operands:
            return {}
        offsets, size = _lay_out(operands)
        if self._host and self._host.size < size:
            self.link.ask("unshare", segment=self._host.number)
            self._host = None
        self._host = self._host or HostSegment(self.link, size)
        for operand, offset in offsets.items():
            if operand.is_read and operand.host is not None:
                np.copyto(operand.view(self._host.bytes, offset), operand.host)
        return {operand: (self._host.number, offset) for operand, offset in offsets.items()}

    def _stage_on_device(self, operands: Sequence[Operand]) -> dict[Operand, tuple[int, int]]:
        if not operands:
            return {}
        if self.gpu is None:
            raise ValueError("Invalid array on a GPU: the tcp back end takes arrays on the host.")
        cuda.use(self.gpu)
        for operand in operands:
            if operand.size and cuda.holder(operand.address) != self.gpu:
                raise ValueError(f"Invalid array on another GPU: this rank has GPU {self.gpu}.")
        offsets, size = _lay_out(operands)
        if self._device and self._device.size < size:
            self.link.ask("unshare", segment=self._device.number)
            self._device = None
        self._device = self._device or DeviceSegment(self.link, size, self.gpu)
        # Work on any of the caller's streams may still be writing the arrays.
        cuda.synchronize()
        for operand, offset in offsets.items():
            if operand.is_read:
                cuda.copy(self._device.memory.address + offset, operand.address, operand.size)
        cuda.synchronize()
        return {operand: (self._device.number, offset) for operand, offset in offsets.items()}


def _lay_out(operands: Sequence[Operand]) -> tuple[dict[Operand, int], int]:
    offsets, end = {}, 0
    for operand in operands:
        offsets[operand] = end
        end += -(-operand.size // _ALIGNMENT) * _ALIGNMENT
    return offsets, max(end, _LEAST_BYTES)
