import contextlib
import dataclasses
import logging
import os
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from spark_nccl.ranks import Rank


def test_results_come_in_rank_order(group):
    @dataclasses.dataclass
    class Result:
        index: int
        values: bytes

    def make(rank: Rank) -> Result:
        return Result(rank.index, bytes([rank.index]) * (9_000_000 if rank.index < 2 else 1))

    results = group.run(None, make)
    assert results == [make(Result(index, b"")) for index in range(group.ranks)]
    assert group.last_metrics().call == "run"


def test_files_broadcasts_and_accumulators_reach_a_warm_worker(spark, three, tmp_path):
    before = three.run(None, lambda rank: os.getpid())
    (tmp_path / "loose.py").write_text("VALUE = 1")
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        archive.writestr("packed.py", "VALUE = 20")
    context = spark.sparkContext
    for name in ("loose.py", "packed.zip"):
        context.addPyFile(str(tmp_path / name))
    shared, count, large = context.broadcast(300), context.accumulator(0), os.urandom(2 << 20)

    def use(rank):
        count.add(1)
        total = __import__("loose").VALUE + __import__("packed").VALUE + shared.value
        return os.getpid(), total, len(large)

    assert sorted(three.run(None, use)) == [(pid, 321, 2 << 20) for pid in sorted(before)]
    assert count.value == 3


def test_what_ranks_print_is_marked_and_limited(three, capsys):
    def talk(rank):
        logging.basicConfig(format="%(message)s")
        if rank.index == 0:
            print("one", "two\nthree", end="")
        elif rank.index == 1:
            sys.stderr.buffer.write(b"10%\r100%\n")
            logging.warning("logged")
        else:
            for _ in range(2000):
                print("é" * 99)

    for _ in range(2):
        three.run(None, talk)
        lines = capsys.readouterr().out.splitlines()
        assert sorted(lines, key=lambda line: line[:8]) == [
            "[rank 0] one two",
            "[rank 0] three",
            "[rank 1] 100%",
            "[rank 1] logged",
            *["[rank 2] " + "é" * 99] * 1000,
            "[rank 2] Its output has passed 100,000 characters. The executor's log has the rest.",
        ]


def test_what_a_rank_prints_comes_before_its_error(groups, capsys):
    with pytest.raises(Exception, match="ZeroDivisionError"):
        groups[1].run(None, lambda rank: print("last words", end="") or 1 / 0)
    assert capsys.readouterr().out == "[rank 0] last words\n"


def test_shared_memory_is_private_and_has_no_name(groups):
    def look(rank):
        rank.comm.all_reduce(np.ones(1))
        for link in Path("/proc/self/fd").iterdir():
            if link.exists() and "spark-nccl" in os.readlink(link):
                yield link.stat().st_mode & 0o777, os.readlink(link).endswith("(deleted)")

    assert groups[1].run(None, lambda rank: list(look(rank))) == [[(0o600, True)]]


@pytest.mark.full
def test_five_hundred_calls_leak_nothing(spark, three, executor_of):
    table = three.cache(spark.range(0, 3000, 1, 3).selectExpr("sequence(id, id + 99) x"))

    def work(rank):
        if rank.gpu is not None:
            rank.comm.all_reduce(__import__("cupy").asarray(rank.device("x")))
        return rank.comm.all_reduce(rank.numpy("x"))[0, 0]

    def threads(process):
        """Spark's block manager starts a thread for each message, until it has a hundred."""
        names = []
        for name in process.glob("task/*/comm"):
            with contextlib.suppress(OSError):
                names.append(name.read_text())
        return sum(not name.startswith("block-manager") for name in names)

    def held(rank):
        """What the worker and its executor hold, and what the machine has."""
        rank.comm.barrier()
        worker, daemon = Path("/proc/self"), Path(f"/proc/{os.getppid()}")
        executor = Path(f"/proc/{executor_of(rank)}")
        processes = worker, executor
        free = 0 if rank.gpu is None else __import__("cupy").cuda.Device().mem_info[0]
        exact = (
            os.getpid(),
            sum(
                (stat.read_text().rpartition(") ")[2].split()[1] == daemon.name)
                for stat in Path("/proc").glob("[0-9]*/stat")
                if stat.exists()
            ),
            [(process / "maps").read_text().count("memfd:spark-nccl") for process in processes],
            sorted(p.name for f in ("/tmp", "/dev/shm") for p in Path(f).glob("spark-nccl*")),
        )
        # Spark's monitor of a Python worker outlives its task by up to two seconds.
        time.sleep(3)
        counts = [*(len(os.listdir(p / "fd")) for p in processes), *map(threads, processes)]
        rank.comm.barrier()
        return exact, counts, free

    for _ in range(5):
        three.run(table, work)
    before = sorted(three.run(None, held))
    for _ in range(500):
        assert three.run(table, work) == [3000] * 3
    after = sorted(three.run(None, held))
    three.uncache(table)
    for (exact, counts, free), (then, later, left) in zip(before, after, strict=True):
        assert then == exact
        # Spark's own pools of threads and connections come and go.
        assert max(np.subtract(later, counts)) < 25
        assert free - left < 64 << 20
