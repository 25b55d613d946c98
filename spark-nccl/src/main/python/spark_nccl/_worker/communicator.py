"""A rank's communicator, for arrays."""

import contextlib
import math
import operator
import pickle
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from pyspark import cloudpickle

from spark_nccl import _arguments
from spark_nccl._worker.launcher import Launch, Launcher
from spark_nccl._worker.operands import Operand, empty_like

A = TypeVar("A")
T = TypeVar("T")


class Communicator:
    """One rank's end of a set of ranks, with the meanings and the checks of Java's.

    Every rank makes the same collective calls in the same order, on arrays of NumPy, CuPy or
    PyTorch of the same type and shape. A call has finished when it returns. Bad arguments raise
    ``TypeError`` or ``ValueError`` and launch nothing, and a ``CollectiveError`` is final.

    A reduction is ``"sum"``, ``"prod"``, ``"min"``, ``"max"`` or ``"avg"``.
    """

    def __init__(self, launcher: Launcher, number: int, rank: int, size: int, backend: str) -> None:
        self._launcher = launcher
        self._link = launcher.link
        self._number = number
        self._open: Launch | None = None
        #: This rank's number, from 0.
        self.rank = rank
        self.size = size
        #: ``"nccl"`` or ``"tcp"``.
        self.backend = backend

    def all_reduce(self, array: A, op: str = "sum") -> A:
        """Reduces element by element, in place, and returns the array."""
        self._call("allReduce", array, array, like=array, reduction=_arguments.text("op", op))
        return array

    def reduce(self, array: A, op: str = "sum", root: int = 0) -> A:
        """As :meth:`all_reduce`, but only the root's array changes."""
        receive = array if self._is(root) else None
        op = _arguments.text("op", op)
        self._call("reduce", array, receive, like=array, reduction=op, root=root)
        return array

    def reduce_scatter(self, send: object, receive: A, op: str = "sum") -> A:
        """Reduces, and gives rank i the i-th equal part."""
        op = _arguments.text("op", op)
        self._call("reduceScatter", self._divisible(send), receive, like=send, reduction=op)
        return receive

    def broadcast(self, array: A, root: int = 0) -> A:
        """Copies the root's array over every other rank's."""
        send, receive = (array, None) if self._is(root) else (None, array)
        self._call("broadcast", send, receive, like=array, root=root)
        return array

    def all_gather(
        self, send: A, receive: A | None = None, counts: Sequence[int] | None = None
    ) -> A:
        """Gives every rank all ranks' arrays, in rank order.

        :param receive: by default a new array, with a first axis for the ranks
        :param counts: the length of each rank's first axis, where they differ. A new array then
            joins the ranks' along that axis
        """
        shape = Operand(send).shape
        if counts is None:
            receive = empty_like(send, (self.size, *shape)) if receive is None else receive
            self._call("allGather", send, receive, like=send)
        else:
            elements = _elements("counts", counts, send)
            receive = empty_like(send, (sum(counts), *shape[1:])) if receive is None else receive
            self._call("allGatherUneven", send, receive, counts=elements)
        return receive

    def gather(self, send: A, receive: A | None = None, root: int = 0) -> A | None:
        """As :meth:`all_gather`, for the root alone. Other ranks get ``None``."""
        if not self._is(root):
            receive = None
        elif receive is None:
            receive = empty_like(send, (self.size, *Operand(send).shape))
        self._call("gather", send, receive, like=send, root=root)
        return receive

    def scatter(self, send: object, receive: A, root: int = 0) -> A:
        """Gives rank i the i-th equal part of the root's ``send``, which others may leave None."""
        send = self._divisible(send) if self._is(root) else None
        self._call("scatter", send, receive, like=receive, root=root)
        return receive

    def all_to_all(
        self,
        send: object,
        receive: A,
        send_counts: Sequence[int] | None = None,
        receive_counts: Sequence[int] | None = None,
    ) -> A:
        """Sends the i-th part of ``send`` to rank i, and receives in rank order.

        The parts are equal, or have these lengths along the first axis, or are the arrays of two
        lists.
        """
        if isinstance(send, list) and isinstance(receive, list):
            with self._calling() as launch:
                sent, received = map(launch.reads, send), map(launch.writes, receive)
                launch.calls.append(
                    {"name": "allToAllLists", "send": [*sent], "receive": [*received]}
                )
        elif send_counts is None and receive_counts is None:
            self._call("allToAll", self._divisible(send), self._divisible(receive))
        else:
            self._call(
                "allToAllUneven",
                send,
                receive,
                sent=_elements("send_counts", send_counts, send),
                received=_elements("receive_counts", receive_counts, receive),
            )
        return receive

    def permute(self, send: object, receive: A, source: int | None, targets: Sequence[int]) -> A:
        """Sends to each target, and receives from the source, or zeros if there is none."""
        source = None if source is None else _arguments.whole("source", source)
        targets = [_arguments.whole("target", target) for target in targets]
        self._call("permute", send, receive, like=send, source=source, targets=targets)
        return receive

    def send(self, array: object, peer: int) -> None:
        """Sends to a rank that receives. Ranks that send to each other need a :meth:`group`."""
        self._call("send", array, None, peer=_arguments.whole("peer", peer))

    def receive(self, array: A, peer: int) -> A:
        """Receives the peer's next :meth:`send`, in place."""
        self._call("receive", None, array, peer=_arguments.whole("peer", peer))
        return array

    def barrier(self) -> None:
        """Waits until every rank has called it."""
        self._call("barrier", None, None)

    def broadcast_object(self, value: T, root: int = 0) -> T:
        """Returns the root's value, which is pickled, on every rank."""
        with self._alone("broadcast_object"):
            data = _pickled(value if self._is(root) else None)
            length = self.broadcast(np.array([len(data)]), root)[0]
            data = self.broadcast(data if self._is(root) else np.empty(length, np.uint8), root)
        return value if self._is(root) else pickle.loads(data.data)

    def all_gather_object(self, value: T) -> list[T]:
        """Returns every rank's value, in rank order."""
        with self._alone("all_gather_object"):
            data = _pickled(value)
            lengths = self.all_gather(np.array(len(data)))
            everything = self.all_gather(data, counts=lengths.tolist())
        return [pickle.loads(part.data) for part in np.split(everything, lengths.cumsum()[:-1])]

    def gather_object(self, value: T, root: int = 0) -> list[T] | None:
        """As :meth:`all_gather_object`, but other ranks than the root get ``None``."""
        if not 0 <= _arguments.whole("root", root) < self.size:
            raise ValueError(f"Invalid root {root}: the ranks are 0 to {self.size - 1}.")
        values = self.all_gather_object(value)
        return values if self._is(root) else None

    @contextlib.contextmanager
    def group(self) -> Iterator[None]:
        """Collects the calls of a ``with`` block, and at its end launches them as one and waits.

        They run in any order, so none may write what another uses.
        """
        with self._calling():
            yield

    def split(self, color: int, key: int = 0) -> "Communicator":
        """Returns a communicator of the ranks that gave the same colour, by key and then rank."""
        color, key = _arguments.whole("color", color), _arguments.whole("key", key)
        with self._alone("split"):
            part = self._link.ask("split", comm=self._number, color=color, key=key)
        return Communicator(self._launcher, part["comm"], part["rank"], part["size"], self.backend)

    def check_health(self) -> None:
        """Raises ``CollectiveError`` if the call has failed on any rank."""
        self._link.ask("checkHealth", comm=self._number)

    def abort(self) -> None:
        """Fails the call on all ranks."""
        self._link.ask("abort", comm=self._number)

    def close(self) -> None:
        """Frees a communicator from :meth:`split` before the function returns."""
        if self._number == 0:
            raise ValueError("Cannot close the rank's own communicator: it ends with the function.")
        with self._alone("close"):
            self._link.ask("close", comm=self._number)

    def __repr__(self) -> str:
        return f"Communicator(rank={self.rank}, size={self.size}, backend={self.backend!r})"

    def _is(self, root: int) -> bool:
        return _arguments.whole("root", root) == self.rank

    def _divisible(self, array: object) -> object:
        shape = Operand(array).shape
        if len(shape) > 1 and shape[0] % self.size:
            raise ValueError(
                f"Invalid array of shape {shape}: its rows do not divide among {self.size} ranks."
            )
        return array

    def _call(
        self,
        name: str,
        send: object,
        receive: object,
        like: Any = None,  # noqa: ANN401
        root: int = 0,
        **more: object,
    ) -> None:
        """:param like: the array on whose shape the ranks must agree"""
        with self._calling() as launch:
            call = {"name": name, "root": operator.index(root), **more}
            if send is not None:
                call["send"] = launch.reads(send)
            if receive is not None:
                call["receive"] = launch.writes(receive)
            if like is not None and len(like.shape) > 1:
                call["shape"] = " x ".join(map(str, like.shape))
            launch.calls.append(call)

    @contextlib.contextmanager
    def _calling(self) -> Iterator[Launch]:
        with self._link.turn:
            if self._open is not None:
                with self._open.all_or_nothing():
                    yield self._open
                return
            launch = self._open = Launch()
            try:
                yield launch
            finally:
                self._open = None
            self._launcher.run(self._number, launch)

    @contextlib.contextmanager
    def _alone(self, name: str) -> Iterator[None]:
        with self._link.turn:
            if self._open is not None:
                raise RuntimeError(f"Cannot call {name} inside a group.")
            yield


def _elements(name: str, counts: Sequence[int] | None, array: object) -> list[int]:
    if counts is None:
        raise TypeError(f"Invalid {name} None: give both lists of counts, or neither.")
    row = math.prod(Operand(array).shape[1:])
    return [row * _arguments.whole(name, count) for count in counts]


def _pickled(value: object) -> np.ndarray[Any, np.dtype[np.uint8]]:
    return np.frombuffer(cloudpickle.dumps(value), np.uint8)
