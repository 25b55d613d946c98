#!/usr/bin/env python3
"""Times all-reduce beside PyTorch's NCCL and Gloo and Spark's treeAggregate, on one machine.

It needs PyTorch. Every rank is a process, and NCCL ranks share GPU 0 as in bin/share-gpu. Both
sides reduce float64 in place and report the slowest rank's median from launch to completion.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing

BIN = Path(__file__).resolve().parents[2] / "bin"
SIZES = [1 << 10, 1 << 20, 64 << 20]
SECONDS = 2.0
# Gloo gets as many connections and threads as our ring has streams. It uses one for each call, so
# it is also timed with the data cut into that many concurrent calls, and its better time counts.
GLOO_LANES = 4
PEERS = {"nccl": "nccl", "tcp": "gloo"}


def slowest_median(call: Callable[[], None], runs: int, device: str) -> float:
    """Returns microseconds."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    median = torch.tensor([statistics.median(times) * 1e6], dtype=torch.float64, device=device)
    dist.all_reduce(median, dist.ReduceOp.MAX)
    return float(median.item())


def time_size(size: int, ranks: int, device: str, parts: int) -> float:
    values = torch.ones(size // 8, dtype=torch.float64, device=device)
    wait = torch.cuda.current_stream().synchronize if device == "cuda" else lambda: None

    pieces = values.chunk(parts)

    def call() -> None:
        if parts == 1:
            dist.all_reduce(values)
        else:
            for work in [dist.all_reduce(piece, async_op=True) for piece in pieces]:
                work.wait()
        wait()

    call()
    if not bool((values == ranks).all()):
        raise RuntimeError("PyTorch gave a wrong result")
    micros = slowest_median(call, 5, device)
    for _ in ("warm up", "measure"):
        micros = slowest_median(call, max(5, int(SECONDS * 1e6 / micros)), device)
    return micros


def torch_rank(rank: int, ranks: int, backend: str, folder: str) -> None:
    os.environ.update(
        NCCL_HOSTID=f"torch-{rank}",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        GLOO_SOCKET_IFNAME=",".join(["lo"] * GLOO_LANES),
    )
    dist.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=ranks)
    device, splits = ("cuda", [1]) if backend == "nccl" else ("cpu", [1, GLOO_LANES])
    times = [min(time_size(size, ranks, device, parts) for parts in splits) for size in SIZES]
    if rank == 0:
        Path(folder, "times").write_text(json.dumps(times))
    dist.destroy_process_group()


def time_torch(backend: str, ranks: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(torch_rank, (ranks, backend, folder), nprocs=ranks)
        return [float(micros) for micros in json.loads(Path(folder, "times").read_text())]


def bench(name: str, backend: str, ranks: int, *options: str) -> str:
    cores = max(1, (os.cpu_count() or 1) // ranks)
    command = [str(BIN / "share-gpu")] if backend == "nccl" else []
    command += [str(BIN / "spark-nccl"), "bench", name, "--backend", backend, *options]
    command += ["--master", f"local-cluster[{ranks},{cores},4096]"]
    for setting in ("executor.memory=4g", "driver.memory=4g"):
        command += ["--conf", f"spark.{setting}"]
    command += ["--conf", "spark.serializer=org.apache.spark.serializer.KryoSerializer"]
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    return subprocess.check_output(command, text=True, env=environment)


def compare(backend: str, ranks: int) -> None:
    options = ["--sizes", ",".join(map(str, SIZES)), "--seconds", str(SECONDS), "--in-place"]
    output = bench("collectives", backend, ranks, *options, "--json")
    lines = [json.loads(line) for line in output.splitlines()]
    peer = PEERS[backend]
    for line, theirs in zip(lines, time_torch(peer, ranks), strict=False):
        ours = line["time_us"]
        print(
            f"{ranks} ranks {line['size']:>9} B  {backend:<4} {ours:>9.1f} us"
            f"  PyTorch {peer} {theirs:>9.1f} us  ours/theirs {ours / theirs:.2f}",
            flush=True,
        )
    for line in lines[len(SIZES) :]:
        print(f"{ranks} ranks {line['size']:>9} B  register {line['time_us']:.1f} us", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--backends", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--no-spark", action="store_true", help="leave out treeAggregate")
    arguments = parser.parse_args()
    for backend in arguments.backends:
        # A lone TCP rank has nothing to do.
        for ranks in (n for n in arguments.ranks if n > 1 or backend == "nccl"):
            compare(backend, ranks)
            if ranks > 1 and not arguments.no_spark:
                print(bench("stage", backend, ranks), flush=True)


if __name__ == "__main__":
    main()
