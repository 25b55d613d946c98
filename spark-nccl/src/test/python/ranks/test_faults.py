import _thread
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import numpy as np
import pytest

from spark_nccl import CollectiveError

SECONDS = 15


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def assert_gone(names, exists=is_running):
    deadline = time.monotonic() + 5
    while left := list(filter(exists, names)):
        assert time.monotonic() < deadline, f"{left} of {names} are still there"
        time.sleep(0.05)


def pids(group):
    return group.run(None, lambda rank: os.getpid())


@pytest.fixture
def fails(three, executor_of):
    """Returns the message of a call that fails in time, after which the next call works."""

    def run(function):
        pids(three)
        start = time.monotonic()
        with pytest.raises(CollectiveError) as failure:
            three.run(None, function)
        assert time.monotonic() - start < SECONDS
        assert three.run(None, lambda rank: rank.comm.all_reduce(np.ones(1))[0]) == [3, 3, 3]
        # Another application on this machine may be starting a worker.
        for executor in three.run(None, executor_of):
            assert not list(Path("/tmp").glob(f"spark-nccl-rank-{executor}-*"))
        return str(failure.value)

    return run


def test_an_exception_names_its_rank_and_leaves_the_workers_warm(three, fails):
    def divide(rank):
        rank.comm.all_reduce(np.array([1 / (rank.index - 1)]))

    before = pids(three)
    message = fails(divide)
    assert "rank 1 (" in message.splitlines()[0]
    assert message.splitlines()[0].endswith("failed: ZeroDivisionError: division by zero")
    assert f'File "{__file__}"' in message and "in divide" in message
    assert sorted(pids(three)) == sorted(before)


def test_workers_that_are_busy_for_a_moment_outlive_a_failure(three, fails):
    def work(rank):
        rank.comm.barrier()
        time.sleep(0.3 if rank.index else 0)
        rank.comm.all_reduce(np.array([1 / rank.index]))

    before = pids(three)
    assert "ZeroDivisionError" in fails(work)
    assert sorted(pids(three)) == sorted(before)


def test_a_worker_that_connects_after_a_failure_outlives_it(three, tmp_path):
    before = late, culprit, _ = pids(three)

    def work(rank):
        if os.getpid() == culprit:
            (tmp_path / "failing").touch()
            raise ValueError("bad")
        rank.comm.barrier()

    def resume_after_the_failure():
        while not (tmp_path / "failing").exists():
            time.sleep(0.01)
        time.sleep(0.3)
        os.kill(late, signal.SIGCONT)

    os.kill(late, signal.SIGSTOP)
    threading.Thread(target=resume_after_the_failure, daemon=True).start()
    with pytest.raises(CollectiveError, match="ValueError: bad"):
        three.run(None, work)
    assert sorted(pids(three)) == sorted(before)


def test_a_worker_that_cannot_see_its_socket(three):
    def hide_the_next_socket(rank):
        main = sys.modules["spark_nccl._worker.main"]
        link = main.Link

        def elsewhere(address):
            main.Link = link
            return link(address + "-elsewhere")

        if rank.index == 0:
            main.Link = elsewhere

    three.run(None, hide_the_next_socket)
    with pytest.raises(CollectiveError, match="did not start: it cannot see the executor's socket"):
        pids(three)
    assert len(pids(three)) == 3


@pytest.mark.full
def test_a_slow_collection_costs_no_worker_after_a_failure(three, fails):
    def work(rank):
        def once(phase, info):
            if info["generation"] == 2:
                gc.callbacks.remove(once)
                time.sleep(2)

        sys.modules["newly_imported"] = sys
        gc.collect()
        gc.callbacks.append(once)
        rank.comm.barrier()
        raise ValueError("bad")

    before = pids(three)
    assert "ValueError: bad" in fails(work)
    assert sorted(pids(three)) == sorted(before)


@pytest.mark.parametrize("end", [sys.exit, os._exit])
def test_busy_workers_and_all_children_are_killed(fails, tmp_path, end):
    def work(rank):
        child = subprocess.Popen(["sleep", "600"])
        busy = os.getpid() if rank.index == 1 else ""
        (tmp_path / str(rank.index)).write_text(f"{busy} {child.pid}")
        rank.comm.barrier()
        # A rank that the failure finds still inside that barrier ends by itself, and stays warm.
        if busy:
            (tmp_path / "busy").touch()
        while busy or not (tmp_path / "busy").exists():
            pass
        rank.comm.barrier() if rank.index else end(5)

    assert ("SystemExit: 5" if end is sys.exit else "worker exited") in fails(work)
    assert_gone([pid for name in "012" for pid in (tmp_path / name).read_text().split()])


def test_a_pool_that_a_worker_keeps_works_after_a_failure(three, fails):
    def use(rank):
        if not hasattr(sys, "pool"):
            sys.pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        return sys.pool.submit(abs, -rank.index).result(SECONDS)

    assert three.run(None, use) == [0, 1, 2]
    assert "ZeroDivisionError" in fails(lambda rank: 1 / 0)
    assert three.run(None, use) == [0, 1, 2]
    three.run(None, lambda rank: vars(sys).pop("pool").shutdown())


def test_a_kept_thread_pool_drops_the_work_of_a_failed_function(three, fails):
    def use(rank):
        if not hasattr(sys, "threads"):
            sys.threads = ThreadPoolExecutor(1)
        return sys.threads.submit(abs, -rank.index).result(SECONDS)

    def block(rank):
        sys.threads.submit(time.sleep, 600)
        rank.comm.barrier()
        raise ValueError("bad")

    assert three.run(None, use) == [0, 1, 2]
    assert "ValueError: bad" in fails(block)
    assert three.run(None, use) == [0, 1, 2]
    three.run(None, lambda rank: vars(sys).pop("threads").shutdown())


@pytest.fixture
def left_by(fails, tmp_path):
    """Fails each rank after it has started something, and returns the names that they gave."""

    def run(start):
        def work(rank):
            (tmp_path / str(start())).touch()
            rank.comm.barrier()
            raise ValueError("bad")

        assert "ValueError: bad" in fails(work)
        names = [path.name for path in tmp_path.iterdir()]
        assert len(names) == 3
        return names

    return run


def test_the_background_jobs_of_a_failed_function_end(left_by):
    command = "sleep 600 >/dev/null & echo $!"
    assert_gone(left_by(lambda: int(subprocess.check_output(command, shell=True))))


def test_the_shared_memory_of_a_killed_worker_is_removed(left_by):
    def exists(name):
        return Path("/dev/shm", name).exists()

    def start():
        name = SharedMemory(create=True, size=1024).name
        assert exists(name)
        return name

    assert_gone(left_by(start), exists)


@pytest.mark.parametrize("raw", [False, True])
def test_the_threads_of_a_failed_function_end(left_by, raw):
    def start():
        if raw:
            _thread.start_new_thread(lambda: time.sleep(600), ())
        else:
            threading.Thread(target=time.sleep, args=[600]).start()
        return os.getpid()

    assert_gone(left_by(start))


def test_an_exception_from_a_signal_in_a_collective(fails):
    def ring(*ignored):
        raise TimeoutError("rang\n\tat last")

    def wait(rank):
        if rank.index == 0:
            signal.signal(signal.SIGALRM, ring)
            signal.setitimer(signal.ITIMER_REAL, 0.3)
        time.sleep(rank.index)
        rank.comm.barrier()

    assert "TimeoutError: rang\n    at last\nTraceback" in fails(wait)


@pytest.mark.parametrize("way", ["exit", "kill", "kill in a collective", "exit with a child"])
def test_a_worker_that_dies(fails, way):
    def die(rank):
        if rank.index == 2:
            if way == "exit with a child" and os.fork() == 0:
                time.sleep(2 * SECONDS)
            if way.startswith("exit"):
                os._exit(3)
            if way == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGKILL)).start()
        elif way == "kill in a collective":
            time.sleep(2 * SECONDS)
        rank.comm.barrier()

    first = fails(die).splitlines()[0]
    assert "rank 2 (" in first and "Python worker exited or was killed" in first


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (np.ones(4), "allReduce(float64[4], SUM)"),
        (np.ones(6, np.int64), "allReduce(int64[6], SUM)"),
        (np.ones((3, 2)), "allReduce(float64[6], shape 3 x 2, SUM)"),
    ],
)
def test_ranks_that_differ(fails, odd, words):
    message = fails(lambda rank: rank.comm.all_reduce(odd if rank.index == 1 else np.ones(6)))
    assert words in message and "allReduce(float64[6], SUM)" in message


def test_a_rank_that_returns_while_the_others_wait(fails):
    message = fails(lambda rank: rank.index and rank.comm.all_reduce(np.ones(6)))
    assert "rank 0 (" in message.splitlines()[0] and "allReduce(float64[6], SUM)" in message


def test_what_cannot_be_pickled(spark, fails):
    df = spark.range(1)
    assert fails(lambda rank: df).startswith("Cannot pickle the function")
    assert "Cannot pickle the function's result" in fails(lambda rank: threading.Lock())


@pytest.mark.parametrize("mib", [30, 70])
def test_results_over_the_limit_of_the_driver(fails, mib):
    assert "spark.driver.maxResultSize" in fails(lambda rank: bytes(mib << 20))


def test_a_lost_executor_takes_its_worker_along(three, executor_of, tmp_path):
    def crash_once(rank):
        if rank.index == 1 and not (tmp_path / "worker").exists():
            (tmp_path / "worker").write_text(str(os.getpid()))
            os.kill(executor_of(rank), signal.SIGKILL)
            time.sleep(600)
        return rank.comm.all_gather_object(rank.index)

    assert three.run(None, crash_once) == [[0, 1, 2]] * 3
    assert_gone([(tmp_path / "worker").read_text()])
    # Two ranks now share an executor, until a call fails. Later tests expect one worker on each.
    deadline = time.monotonic() + 60
    while len(set(three.run(None, executor_of))) < 3 or set(pids(three)) != set(pids(three)):
        assert time.monotonic() < deadline
        with pytest.raises(CollectiveError):
            three.run(None, lambda rank: os._exit(1))


def test_an_interruption_kills_the_workers(three, tmp_path):
    def interrupt_once_running():
        while len(list(tmp_path.iterdir())) < 3:
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def wait(rank):
        (tmp_path / str(rank.index)).touch()
        time.sleep(600)

    before = pids(three)
    threading.Thread(target=interrupt_once_running, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        three.run(None, wait)
    assert_gone(before)
    assert len(pids(three)) == 3
