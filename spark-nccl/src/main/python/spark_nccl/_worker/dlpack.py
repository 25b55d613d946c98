"""Exports memory on a GPU as a DLPack capsule."""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

CUDA = 2

_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsule(
    owner: object,
    address: int,
    device: tuple[int, int],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
) -> object:
    """Describes a row-major array, whose owner is kept until the consumer has done with it."""
    # A deleter written in Python would swallow an exception that is on its way up. So NumPy makes
    # the capsule, from an array that it never reads, and only the device is changed.
    interface = {"version": 3, "shape": shape, "typestr": dtype.str, "data": (address, False)}
    exported = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    after_data = _contents(exported, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
    (ctypes.c_int32 * 2).from_address(after_data)[:] = [*device]
    return exported
