import time

import numpy as np
import pytest

from spark_nccl import CollectiveError

pytestmark = pytest.mark.full


def test_distributed_data_parallel_makes_the_steps_of_one_process(spark, group):
    df = spark.range(0, 12, 1, 3).selectExpr("array(id / 12, id % 3) x", "double(id) y")

    def train(rank):
        import torch

        device = rank.init_torch()
        take = rank.numpy if rank.gpu is None else rank.device
        x, y = torch.from_dlpack(take("x")), torch.from_dlpack(take("y"))
        layer = torch.nn.Linear(2, 1, bias=False, dtype=torch.float64, device=device)
        torch.nn.init.constant_(layer.weight, rank.index)
        model = torch.nn.parallel.DistributedDataParallel(layer)
        optimizer = torch.optim.SGD(model.parameters(), 0.05)
        for _ in range(5):
            optimizer.zero_grad()
            (model(x)[:, 0] - y).square().mean().backward()
            optimizer.step()
        return torch.distributed.get_backend(), layer.weight[0].tolist()

    ids, weights = np.arange(12), np.zeros(2)
    x = np.c_[ids / 12, ids % 3]
    for _ in range(5):
        weights -= 0.05 * 2 * x.T @ (x @ weights - ids) / 12
    backend = {"tcp": "gloo", "nccl": "nccl"}[group.backend]
    for _ in range(2):
        assert group.run(df, train) == [(backend, pytest.approx(weights))] * group.ranks


def test_tensors_are_reduced_in_place(three):
    def reduce(rank):
        import torch

        weights = torch.ones(2, 2, dtype=torch.bfloat16, requires_grad=True)
        rank.comm.all_reduce(weights[:, 0])
        return weights.tolist(), rank.comm.all_gather(torch.tensor(rank.index)).tolist()

    assert three.run(None, reduce) == [([[3, 1], [3, 1]], [0, 1, 2])] * 3


def test_an_exception_ends_the_ranks_that_wait_in_pytorch(three):
    def fail(rank):
        import torch

        values = torch.ones(1, device=rank.init_torch())
        torch.distributed.all_reduce(values)
        if rank.index == 2:
            raise KeyError("lost")
        torch.distributed.all_reduce(values)
        return values.item()

    with pytest.raises(CollectiveError, match="rank 2 .* KeyError: 'lost'"):
        three.run(None, fail)
    assert three.run(None, lambda rank: rank.index) == [0, 1, 2]


def test_the_store_outlasts_the_function_of_rank_0(three):
    def pair_up(rank):
        import torch

        values = torch.ones(1, device=rank.init_torch())
        time.sleep(min(rank.index, 1))
        pair = torch.distributed.new_group([1, 2])
        if rank.index:
            torch.distributed.all_reduce(values, group=pair)
        return values.item()

    assert three.run(None, pair_up) == [1, 2, 2]
