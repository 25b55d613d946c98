"""The types that a function meets on a rank. Importing this module needs NumPy."""

from spark_nccl._worker.communicator import Communicator
from spark_nccl._worker.cuda import DeviceArray
from spark_nccl._worker.minimum import Minimum
from spark_nccl._worker.rank import Rank

__all__ = ["Communicator", "DeviceArray", "Minimum", "Rank"]
