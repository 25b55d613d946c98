"""It needs a GPU, and the Accelerator's jar in SPARK_NCCL_ACCELERATOR."""

import os
from pathlib import Path

import pytest

JAR = os.environ.get("SPARK_NCCL_ACCELERATOR", "")


@pytest.mark.gpu
@pytest.mark.skipif(not JAR, reason="SPARK_NCCL_ACCELERATOR names no jar")
@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        # By default its pool holds nearly the whole GPU.
        (1, "--master local[4]"),
        (
            2,
            "--master local-cluster[2,2,4096] --conf spark.executor.memory=4g"
            " --conf spark.task.resource.gpu.amount=0.5"
            " --conf spark.rapids.memory.gpu.allocFraction=0.3"
            " --conf spark.rapids.memory.gpu.minAllocFraction=0.1",
        ),
    ],
)
def test_a_joins_tables_reach_the_ranks_without_rows(shell, root, ranks, options):
    (bundle,) = root.glob("spark-nccl/target/*-bundle.jar")
    output = shell(
        """
        set -f
        $SHARE spark-submit $OPTIONS --jars "$BUNDLE,$JAR" --py-files "$BUNDLE" \\
          --conf spark.plugins=com.nvidia.spark.SQLPlugin --conf spark.nccl.backend=nccl \\
          --conf spark.log.level=WARN "$JOB" "$PWD"
        """,
        SHARE=str(root / "bin/share-gpu") if ranks > 1 else "",
        OPTIONS=f"{options} {os.environ.get('SPARK_NCCL_ACCELERATOR_OPTIONS', '')}",
        BUNDLE=str(bundle),
        JAR=JAR,
        JOB=str(Path(__file__).with_name("accelerator_job.py")),
    )
    assert output.endswith(f"passed on {ranks}\n")
