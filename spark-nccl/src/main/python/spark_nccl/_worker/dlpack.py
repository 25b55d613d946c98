"""Exports memory as a DLPack capsule."""

import ctypes
from typing import Any

import numpy as np

CUDA = 2

_NAME = b"dltensor"
_TYPE_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class _ManagedTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", _Callback),
    ]


# What each exported tensor keeps alive, by its address.
_exported: dict[int, tuple[_ManagedTensor, object]] = {}

_new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, _Callback)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _release(tensor: int) -> None:
    del _exported[tensor]


def _drop(capsule: int) -> None:
    # A consumer renames the capsule, and releases the tensor itself.
    if _is_named(capsule, _NAME):
        _release(_contents(capsule, _NAME))


_DELETER, _DESTRUCTOR = _Callback(_release), _Callback(_drop)


def capsule(
    owner: object,
    address: int,
    device: tuple[int, int],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
) -> object:
    """Describes a row-major array, whose owner is kept until the consumer has done with it."""
    tensor = _ManagedTensor(
        data=address,
        device=device,
        ndim=len(shape),
        code=_TYPE_CODES[dtype.kind],
        bits=8 * dtype.itemsize,
        lanes=1,
        shape=(ctypes.c_int64 * len(shape))(*shape),
        deleter=_DELETER,
    )
    _exported[ctypes.addressof(tensor)] = tensor, owner
    return _new(ctypes.addressof(tensor), _NAME, _DESTRUCTOR)
