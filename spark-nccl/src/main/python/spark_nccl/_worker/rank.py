"""What a function is given on a rank."""

import itertools
import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyspark.sql.types import StructType

from spark_nccl import _arguments
from spark_nccl._errors import CollectiveError
from spark_nccl._worker import cuda, minimum
from spark_nccl._worker.communicator import Communicator
from spark_nccl._worker.launcher import Launcher
from spark_nccl._worker.link import Fields
from spark_nccl._worker.segments import DeviceSegment, filled

if TYPE_CHECKING:
    import pyarrow
    import torch


class Rank:
    """One rank's rows and communicator. It is valid until the function returns."""

    def __init__(self, launcher: Launcher, facts: Fields) -> None:
        self._link = launcher.link
        self._facts = facts
        #: This rank's number, from 0.
        self.index: int = facts["rank"]
        #: The number of ranks.
        self.size: int = facts["size"]
        #: The number of this rank's rows.
        self.count: int = facts["rows"]
        #: How many threads this rank may keep busy.
        self.threads: int = facts["threads"]
        #: CUDA's number for this rank's GPU, or None on the tcp back end.
        self.gpu: int | None = launcher.gpu
        self.comm = Communicator(launcher, 0, self.index, self.size, facts["backend"])

    def numpy(self, column: str) -> NDArray[Any]:
        """Returns a new array of a column: 1-D for numbers, and 2-D for vectors and arrays.

        Sparse vectors become dense, and decimals ``float64``. Nulls and rows of different lengths
        raise ``ValueError``.
        """
        number, shape, dtype, size = self._describe(column)
        memory = filled(self._link, size, lambda segment: self._copy(number, segment))
        return memory.view(dtype).reshape(shape)

    def device(self, column: str) -> cuda.DeviceArray:
        """As :meth:`numpy`, on this rank's GPU, which it makes the thread's current one."""
        if self.gpu is None:
            raise CollectiveError(
                f"Cannot put column `{column}` on a GPU: this group runs on the tcp back end."
                " Use rank.numpy(column), or a group on nccl."
            )
        number, shape, dtype, size = self._describe(column)
        segment = DeviceSegment(self._link, size, self.gpu)
        self._copy(number, segment.number)
        return cuda.DeviceArray(segment.memory, shape, dtype)

    def arrow(self) -> "pyarrow.Table":
        """Returns all of this rank's rows. A vector is a struct, as Spark stores it."""
        from spark_nccl._worker import blocks

        fetched = (self._link.exchange("block", index=i)[1] for i in itertools.count())
        schema = StructType.fromJson(json.loads(self._facts["schema"]))
        return blocks.read(schema, itertools.takewhile(len, fetched))

    def minimize(
        self,
        loss: minimum.Loss,
        start: ArrayLike,
        max_iterations: int = 100,
        tolerance: float = 1e-6,
        l1: ArrayLike | None = None,
    ) -> minimum.Minimum:
        """Minimises the sum of all ranks' losses with L-BFGS, or with OWL-QN under an L1 penalty.

        Every rank calls it, and gets the same result. Rank 0's start and options count.

        :param loss: takes a point as a NumPy array, and returns this rank's value and gradient
        :param l1: the strength of the penalty, for all coordinates or for each
        """
        with self.comm._alone("minimize"):
            return minimum.minimize(self._link, loss, start, max_iterations, tolerance, l1)

    def init_torch(self) -> "torch.device":
        """Sets ``torch.distributed`` up for these ranks, and returns the device for the model.

        Every rank calls it. PyTorch then runs its own collectives, on NCCL or on Gloo, and its
        process group ends with the function.
        """
        from spark_nccl._worker import pytorch

        return pytorch.start(self.comm, self.gpu, self._facts["host"], self._facts["timeout"])

    def __repr__(self) -> str:
        return f"Rank(index={self.index}, size={self.size}, count={self.count}, gpu={self.gpu})"

    def _describe(self, column: str) -> tuple[int, tuple[int, ...], np.dtype[Any], int]:
        found = self._link.ask("describe", name=_arguments.text("column", column))
        shape, dtype = tuple(found["shape"]), np.dtype(found["type"])
        return found["column"], shape, dtype, math.prod(shape) * dtype.itemsize

    def _copy(self, column: int, segment: int) -> None:
        try:
            self._link.ask("copy", column=column, segment=segment)
        finally:
            self._link.ask("unshare", segment=segment)
