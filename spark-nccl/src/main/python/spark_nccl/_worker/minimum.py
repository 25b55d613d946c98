"""The Python half of a minimisation, which the rank's optimiser drives."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spark_nccl import _arguments
from spark_nccl._worker import failure
from spark_nccl._worker.link import Link

Loss = Callable[[NDArray[np.float64]], tuple[Any, Any]]


@dataclasses.dataclass(frozen=True)
class Minimum:
    """What :meth:`Rank.minimize` found."""

    #: In the shape of the start.
    point: NDArray[np.float64]
    #: The objective at the start, and after each iteration.
    history: NDArray[np.float64]
    #: ``"converged"``, ``"max_iterations"`` or ``"line_search_failed"``.
    stop: str

    @property
    def value(self) -> float:
        """The objective at the point, with any L1 penalty."""
        return float(self.history[-1])


def minimize(
    link: Link,
    loss: Loss,
    start: ArrayLike,
    iterations: int,
    tolerance: float,
    l1: ArrayLike | None,
) -> Minimum:
    first = _on_host(start)
    strengths = b"" if l1 is None else np.broadcast_to(_on_host(l1), first.shape).tobytes()
    with link.turn:
        reply, data = link.exchange(
            "minimize",
            np.float64(float(tolerance)).tobytes() + first.tobytes() + strengths,
            length=first.size,
            iterations=_arguments.whole("max_iterations", iterations),
        )
        while "stop" not in reply:
            try:
                value, gradient = loss(np.frombuffer(data).reshape(first.shape).copy())
                answer = _checked(gradient, first.shape).tobytes() + _checked(value, ()).tobytes()
            except BaseException as error:
                # The optimiser cannot go on, even if the function catches this.
                failure.report(link, error)
                raise
            reply, data = link.exchange("loss", answer)
    numbers = np.frombuffer(data).copy()
    point, history = numbers[: first.size], numbers[first.size :]
    return Minimum(point.reshape(first.shape), history, reply["stop"].lower())


def _checked(part: object, shape: tuple[int, ...]) -> NDArray[np.float64]:
    values = _on_host(part)
    if values.shape != shape:
        raise ValueError(
            f"Invalid result of the loss: it has shape {values.shape} where {shape} belongs."
            " Return a number, and a gradient in the shape of the point."
        )
    return values


def _on_host(values: Any) -> NDArray[np.float64]:  # noqa: ANN401
    if values is None:
        raise TypeError("Invalid value None where numbers belong.")
    if hasattr(values, "detach"):
        values = values.detach().double().cpu()
    elif hasattr(values, "__cuda_array_interface__"):
        values = values.get()
    return np.asarray(values, np.float64)
