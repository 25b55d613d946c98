"""The arrays of NumPy, CuPy and PyTorch, as the operands of a collective."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spark_nccl._worker import cuda

_TYPES = "int8 uint8 int32 uint32 int64 uint64 float16 bfloat16 float32 float64".split()


class Operand:
    """Either ``host`` is a NumPy view of the array, or ``address`` is its place on a GPU."""

    def __init__(self, array: Any) -> None:  # noqa: ANN401
        self.array = array
        self.host: NDArray[Any] | None = None
        self.address = 0
        self.is_writable = True
        self.is_read = self.is_written = False
        if _is_tensor(array):
            contiguous = self._take_tensor(array)
        elif isinstance(array, np.ndarray):
            self.host, self.type, contiguous = np.asarray(array), array.dtype.name, True
            self.is_writable = array.flags.writeable
        elif isinstance(array, (np.generic, int, float)):
            raise TypeError(f"Invalid array {array}: a number cannot change. Pass np.array(it).")
        elif hasattr(array, "__cuda_array_interface__"):
            contiguous = self._take_interface(array.__cuda_array_interface__)
        else:
            raise TypeError(
                f"Invalid array of type {type(array).__name__}: pass one of NumPy, CuPy or PyTorch."
                " For other values, use broadcast_object or all_gather_object."
            )
        if self.type not in _TYPES:
            raise TypeError(f"Invalid array of {self.type}: use one of {', '.join(_TYPES)}.")
        if not contiguous:
            raise ValueError("Invalid array on the GPU: it is not contiguous. Pass a copy that is.")
        self.shape = tuple(map(int, array.shape))
        self.count = math.prod(self.shape)
        self._storage = np.dtype("int16" if self.type == "bfloat16" else self.type)
        self.size = self.count * self._storage.itemsize

    def view(self, memory: NDArray[np.uint8], offset: int) -> NDArray[Any]:
        """Returns an array like this one in other memory."""
        return np.ndarray(self.shape, self._storage, memory, offset)

    def _take_tensor(self, tensor: Any) -> bool:  # noqa: ANN401
        self.type = str(tensor.dtype).removeprefix("torch.")
        if tensor.is_cuda:
            self.address = tensor.data_ptr()
            return bool(tensor.is_contiguous())
        plain = tensor.detach()
        bits = self.type == "bfloat16"
        self.host = (plain.view(sys.modules["torch"].int16) if bits else plain).numpy()
        return True

    def _take_interface(self, interface: dict[str, Any]) -> bool:
        dtype = np.dtype(interface["typestr"])
        self.type = dtype.name
        self.address, read_only = interface["data"]
        self.is_writable = not read_only
        shape, strides = interface["shape"], interface.get("strides")
        return strides is None or all(
            length == 1 or stride == dtype.itemsize * math.prod(shape[axis + 1 :])
            for axis, (length, stride) in enumerate(zip(shape, strides, strict=True))
        )


def empty_like(array: Any, shape: tuple[int, ...]) -> Any:  # noqa: ANN401
    """Returns an array of the same library, type and device."""
    if isinstance(array, cuda.DeviceArray):
        raise TypeError("Invalid call on a DeviceArray: pass an array to receive in.")
    if _is_tensor(array):
        return array.new_empty(shape)
    return np.empty_like(array, shape=shape, order="C")


def _is_tensor(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))
