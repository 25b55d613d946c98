"""Sets torch.distributed up for the ranks of one call."""

import datetime
import socket
import threading

import torch
import torch.distributed as dist

from spark_nccl._worker import cleaning
from spark_nccl._worker.communicator import Communicator

_stores: list[dist.TCPStore] = []
_timer: threading.Timer | None = None


def start(comm: Communicator, gpu: int | None, host: str, seconds: float) -> torch.device:
    device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
    if dist.is_initialized():
        return device
    if gpu is not None:
        torch.cuda.set_device(device)
    timeout = datetime.timedelta(seconds=seconds)
    store = _serve(host, comm.size, timeout) if comm.rank == 0 else None
    if store:
        _keep(store)
    host, port = comm.broadcast_object((host, store.port) if store else ("", 0))
    dist.init_process_group(
        "gloo" if gpu is None else "nccl",
        store=store or dist.TCPStore(host, port, comm.size, timeout=timeout),
        rank=comm.rank,
        world_size=comm.size,
        timeout=timeout,
    )
    return device


def release_later() -> None:
    """Ends rank 0's store once the other ranks, which may still use it, have had their time."""
    global _timer
    if _stores and _timer is None:
        _timer = threading.Timer(_stores[0].timeout.total_seconds(), _stores.clear)
        _timer.name, _timer.daemon = cleaning.OWN_THREAD, True
        _timer.start()


def _keep(store: dist.TCPStore) -> None:
    global _timer
    if _timer:
        _timer.cancel()
    _timer, _stores[:] = None, [store]


def _serve(host: str, size: int, timeout: datetime.timedelta) -> dist.TCPStore:
    # By itself the store would listen on every interface.
    family, *_, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
    listener = socket.create_server(address[:2], family=family)
    return dist.TCPStore(
        host,
        listener.getsockname()[1],
        size,
        is_master=True,
        timeout=timeout,
        wait_for_workers=False,
        master_listen_fd=listener.detach(),
    )
