"""Sets torch.distributed up for the ranks of one call."""

import datetime
import socket

import torch
import torch.distributed as dist

from spark_nccl._worker.communicator import Communicator


def start(comm: Communicator, gpu: int | None, host: str, seconds: float) -> torch.device:
    device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
    if dist.is_initialized():
        return device
    if gpu is not None:
        torch.cuda.set_device(device)
    timeout = datetime.timedelta(seconds=seconds)
    store = _serve(host, comm.size, timeout) if comm.rank == 0 else None
    host, port = comm.broadcast_object((host, store.port) if store else ("", 0))
    dist.init_process_group(
        "gloo" if gpu is None else "nccl",
        store=store or dist.TCPStore(host, port, comm.size, timeout=timeout),
        rank=comm.rank,
        world_size=comm.size,
        timeout=timeout,
    )
    return device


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
