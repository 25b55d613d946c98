import numpy as np
import pytest
from numpy.testing import assert_array_equal as same

from spark_nccl import CollectiveError


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def library(request):
    return request.param


def test_every_collective(group, library):
    def check(rank):
        xp, comm, i, n = __import__(library), rank.comm, rank.index, rank.size
        ranks, after, before = np.arange(n), (i + 1) % n, (i - 1) % n

        def full(shape, value=i, dtype="int64"):
            return xp.full(shape, value, dtype)

        def equal(array, wanted):
            assert isinstance(array, xp.ndarray)
            same(array.tolist(), wanted)

        for dtype in ("int8", "uint32", "int64", "float16", "float32", "float64"):
            values = full((2, 3), i + 1, dtype)
            assert comm.all_reduce(values) is values
            equal(values, np.full((2, 3), (ranks + 1).sum()))
        equal(comm.all_reduce(full(()), "max"), n - 1)
        equal(comm.all_reduce(full(0)), [])
        equal(comm.all_reduce(full(300_000, i, "float64"), "avg"), np.full(300_000, ranks.mean()))
        equal(comm.reduce(full(2), "sum", n - 1), [ranks.sum() if i == n - 1 else i] * 2)
        equal(comm.broadcast(full(2), n - 1), [n - 1] * 2)
        equal(comm.reduce_scatter(xp.arange(n) + i, full(1)), [n * i + ranks.sum()])
        equal(comm.all_gather(full(2)), np.stack([ranks, ranks], 1))
        uneven = comm.all_gather(full((i + 1, 2)), counts=ranks + 1)
        equal(uneven, np.stack([ranks.repeat(ranks + 1)] * 2, 1))
        whole = full((n, 1))
        equal(comm.all_gather(whole[i], whole), ranks[:, None])
        gathered = comm.gather(full(1))
        assert (gathered is None) if i else (gathered.tolist() == ranks[:, None].tolist())
        equal(comm.scatter(None if i else xp.arange(n) * 2, full(1)), [2 * i])
        equal(comm.all_to_all(xp.arange(n) + 10 * i, full(n)), 10 * ranks + i)
        parts = comm.all_to_all(full(ranks.sum()), full(n * i), ranks, [i] * n)
        equal(parts, ranks.repeat(i))
        lists = comm.all_to_all([full(j + 1) for j in ranks], [full(i + 1) for _ in ranks])
        equal(xp.stack(lists)[:, -1], ranks)
        equal(comm.permute(full(1), full(1, -1), before, [after]), [before])
        with comm.group():
            comm.send(full(2), after)
            received = comm.receive(full(2, -1), before)
        equal(received, [before] * 2)
        comm.barrier()
        part = comm.split(i % 2, -i)
        equal(part.all_gather(full(())), ranks[i % 2 :: 2][::-1])
        part.close()
        return i

    assert group.run(None, check) == list(range(group.ranks))


def test_objects(group):
    def share(rank):
        comm, own = rank.comm, "x" * rank.index
        last = comm.broadcast_object({"own": own}, rank.size - 1)
        return last, comm.all_gather_object(own), comm.gather_object(own)

    every = ["x" * index for index in range(group.ranks)]
    assert group.run(None, share) == [
        ({"own": every[-1]}, every, None if own else every) for own in every
    ]


def test_strided_views_and_other_byte_orders_are_reduced_in_place(three):
    def reduce(rank):
        values = np.arange(12.0).reshape(3, 4)
        rank.comm.all_reduce(values[::-1, 1::2])
        layout = [np.asfortranarray, np.array, lambda a: a.astype(">f8")][rank.index]
        return values, rank.comm.all_reduce(layout(np.arange(6.0).reshape(2, 3)))

    for values, other in three.run(None, reduce):
        same(values, np.arange(12).reshape(3, 4) * [1, 3, 1, 3])
        same(other, np.arange(6).reshape(2, 3) * 3)


def test_bad_arguments_launch_nothing(three):
    def attempts(rank):
        comm, ones = rank.comm, np.ones(2)

        def half_a_group():
            with comm.group():
                comm.all_reduce(ones)
                comm.all_gather_object(1)

        calls = [
            (TypeError, "of type list", lambda: comm.all_reduce([1])),
            (TypeError, "array of bool", lambda: comm.all_reduce(ones > 0)),
            (TypeError, "root of type str", lambda: comm.broadcast(ones, "0")),
            (ValueError, "read-only", lambda: comm.all_reduce(np.broadcast_to(1, 2))),
            (ValueError, 'reduction "mean"', lambda: comm.all_reduce(ones, "mean")),
            (ValueError, "Invalid root 3", lambda: comm.broadcast(ones, 3)),
            (ValueError, "paired with float64.6.", lambda: comm.all_gather(ones, np.ones(5))),
            (TypeError, "a number cannot change", lambda: comm.all_reduce(ones.sum())),
            (ValueError, "rows do not divide", lambda: comm.scatter(np.ones((2, 3)), ones, 1)),
            (ValueError, "Invalid tolerance", lambda: rank.minimize(len, ones, 1, np.inf)),
            (RuntimeError, "inside a group", half_a_group),
        ]
        for kind, words, call in calls if rank.index == 1 else []:
            with pytest.raises(kind, match=words):
                call()
        return comm.all_reduce(ones).tolist()

    assert three.run(None, attempts) == [[3, 3]] * 3


def test_a_loss_in_python_is_minimised(spark, group):
    df = spark.range(0, 60, 1, 3).selectExpr("array(1, id / 60) x", "2 - id / 20 + id % 2 y")

    def fit(rank):
        x, y = rank.numpy("x"), rank.numpy("y")

        def loss(point):
            errors = x @ point[:, 0] - y
            return errors @ errors / 2, (x.T @ errors)[:, None]

        start = np.zeros((2, 1))
        return rank.minimize(loss, start, tolerance=1e-12), rank.minimize(loss, start, l1=1e6)

    ids = np.arange(60)
    line, (squares,), *_ = np.linalg.lstsq(np.c_[ids**0, ids / 60], 2 - ids / 20 + ids % 2)
    for best, shrunk in group.run(df, fit):
        np.testing.assert_allclose(best.point, line[:, None], rtol=1e-6)
        assert (best.value, best.stop) == (pytest.approx(squares / 2), "converged")
        same(shrunk.point, [[0], [0]])


def test_a_loss_that_raises_ends_the_call_even_if_that_is_caught(three):
    def fit(rank):
        try:
            rank.minimize(lambda point: (0, point[: 1 + (rank.index != 1)]), [1, 2])
        except ValueError:
            return "caught"

    with pytest.raises(CollectiveError, match=r"rank 1 .* has shape \(1,\) where \(2,\)"):
        three.run(None, fit)
