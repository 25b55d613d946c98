"""Leaves a worker fit for the next call, and quick to start it."""

import functools
import gc
import os
import sys
import threading
import time
import zipimport
from collections.abc import Callable

from spark_nccl._worker import cuda

#: The name of a thread that does none of a function's work.
OWN_THREAD = "spark-nccl"


def end_if_busy() -> None:
    """Never returns if a failed function may still be at work in a thread or a child process."""
    if _has_children() or _has_threads():
        # The rank kills this process after a second, and finds its children only while it lives.
        time.sleep(10)
        os._exit(1)


def _has_threads() -> bool:
    """A thread of an earlier call counts too, since a pool may have given it this call's work."""
    ours = {thread.ident for thread in threading.enumerate() if thread.name == OWN_THREAD}
    return bool(sys._current_frames().keys() - ours - {threading.get_ident()})


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def clean_up(gpu: int | None, failed: bool) -> None:
    distributed, torch, cupy = map(sys.modules.get, ("torch.distributed", "torch", "cupy"))
    try:
        if gpu is not None:
            cuda.check(gpu)
        if distributed and distributed.is_available() and distributed.is_initialized():
            distributed.destroy_process_group()
        if own := sys.modules.get("spark_nccl._worker.pytorch"):
            own.release_later()
        if torch and torch.cuda.is_initialized():
            _give_back(torch.cuda.memory_allocated, torch.cuda.empty_cache)
        if cupy and gpu is not None:
            pool = cupy.get_default_memory_pool()
            _give_back(pool.used_bytes, pool.free_all_blocks)
    except Exception:
        # After most of CUDA's errors it never works again in this process.
        os._exit(1)
    # Spark starts every task by having each of these read its archive's whole index again.
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimport.zipimporter):
            del sys.path_importer_cache[path]
    # A failed call's worker has a second to end, and a whole collection can take longer.
    if not failed:
        _freeze(len(sys.modules))


@functools.lru_cache(1)
def _freeze(modules: int) -> None:
    """Hides newly imported modules from the collection that Spark makes after every task."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _give_back(used: Callable[[], int], release: Callable[[], None]) -> None:
    if used():
        gc.collect()
    release()
