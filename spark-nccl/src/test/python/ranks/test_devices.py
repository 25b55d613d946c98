import weakref

import numpy as np
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors

from spark_nccl import CollectiveError, SparkCollectives
from spark_nccl._worker import dlpack


def test_a_capsule_keeps_its_owner_and_lets_exceptions_pass():
    values, alive = np.arange(6, dtype=np.float32).reshape(2, 3), weakref.WeakSet()

    class Exporter:
        device = 1, 0

        def __dlpack__(self, stream=None):
            alive.add(self)
            return dlpack.capsule(self, values.ctypes.data, self.device, (2, 3), values.dtype)

    taken, untaken = np.from_dlpack(Exporter()), Exporter().__dlpack__()
    assert np.shares_memory(taken, values) and len(alive) == 2
    np.testing.assert_array_equal(taken, values, strict=True)
    del taken, untaken
    with pytest.raises(IndexError):
        np.from_dlpack(Exporter())[7]
    assert not alive
    Exporter.device = dlpack.CUDA, 0
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(Exporter())


def test_tcp_has_no_device_arrays(spark):
    with SparkCollectives(spark, 1, "tcp") as group:
        with pytest.raises(CollectiveError, match="`id` on a GPU: this group runs on the tcp"):
            group.run(spark.range(1), lambda rank: rank.device("id"))


@pytest.mark.gpu
def test_cupy_and_pytorch_take_a_column_with_no_copy(spark, group, source):
    df = spark.range(0, 1000, 1, 2).selectExpr(
        "id", "id % 2 = 0 flag", "decimal(id) money", "array(float(id), -1F, 0.5F) x"
    )
    df = source(df.withColumn("v", array_to_vector("x")))

    def check(rank):
        import cupy
        import torch

        ids = rank.arrow()["id"].to_numpy()
        x = np.stack([ids, 0 * ids - 1, 0 * ids + 0.5], 1)
        wanted = {"id": ids, "flag": ids % 2 == 0, "money": ids * 1.0, "x": np.float32(x), "v": x}
        for name, values in wanted.items():
            array = rank.device(name)
            arrays = [cupy.asarray(array), cupy.from_dlpack(array)]
            tensors = [torch.as_tensor(array, device="cuda"), torch.from_dlpack(array)]
            del array
            addresses = {a.data.ptr for a in arrays} | {t.data_ptr() for t in tensors}
            assert len(addresses) == 1 or not len(ids)
            for found in [*(a.get() for a in arrays), *(t.cpu().numpy() for t in tensors)]:
                np.testing.assert_array_equal(found, values, strict=True)
            arrays[0].fill(0)
        return len(ids)

    # The second call would see it if the first had changed a cached table.
    assert [sum(group.run(df, check)) for _ in range(2)] == [1000, 1000]


@pytest.mark.gpu
def test_sparse_vectors_and_nulls_on_the_device(spark, group, source):
    vectors = [Vectors.sparse(3, {1: 2}), Vectors.dense(1, 2, 3)]
    df = spark.createDataFrame(zip(vectors, [None, 1], strict=True), ["v", "gap"])

    def check(rank):
        import cupy

        if None in rank.arrow()["gap"].to_pylist():
            with pytest.raises(ValueError, match="`gap`: it has a null"):
                rank.device("gap")
        return cupy.asarray(rank.device("v")).tolist()

    assert sorted(sum(group.run(source(df), check), [])) == [[0, 2, 0], [1, 2, 3]]


@pytest.mark.gpu
def test_collectives_follow_the_work_on_a_stream(group):
    def reduce(rank):
        import cupy
        import torch

        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.zeros(1 << 20, dtype=torch.bfloat16, device="cuda")
            torch.cuda._sleep(500_000_000)
            tensor += 1
            least = rank.comm.all_reduce(tensor).min().item()
        with pytest.raises(ValueError, match="not contiguous"):
            rank.comm.all_reduce(tensor[::2])
        with pytest.raises(ValueError, match="not contiguous"):
            rank.comm.all_reduce(cupy.ones((2, 3)).T)
        return least, rank.comm.all_gather(cupy.ones(1), np.zeros(rank.size)).sum()

    assert group.run(None, reduce) == [(group.ranks, group.ranks)] * group.ranks


@pytest.mark.gpu
@pytest.mark.parametrize("fault", ["kill", "illegal address"])
def test_a_fault_on_the_gpu_spoils_no_later_call(three, fault):
    def spoil(rank):
        import os
        import threading
        import time

        import cupy

        values = rank.comm.all_reduce(cupy.ones(1 << 22))
        if rank.index != 1:
            time.sleep(1)
        elif fault == "kill":
            threading.Timer(0.3, os.kill, (os.getpid(), 9)).start()
        else:
            cupy.ElementwiseKernel("", "int64 x", "*(long long*) 8 = x")(cupy.ones(1, "int64"))
        while True:
            rank.comm.all_reduce(values, "max")

    with pytest.raises(CollectiveError, match="rank 1 "):
        three.run(None, spoil)
    sums = three.run(None, lambda rank: rank.comm.all_reduce(__import__("cupy").ones(1)).item())
    assert sums == [3, 3, 3]
