import shutil
from pathlib import Path

# The executors share the GPU where there is one.
BACKEND = "nccl" if shutil.which("nvidia-smi") else "tcp"


def test_two_groups_in_turn_and_the_estimators_through_jars(shell, root):
    (bundle,) = root.glob("spark-nccl/target/*-bundle.jar")
    jars = [bundle, *root.glob("examples/target/spark-nccl-examples-*.jar")]
    if BACKEND == "nccl":
        jars += root.glob("examples/target/spark-home/jars/cudf-*.jar")
    output = shell(
        """
        "$SPARK_NCCL/bin/share-gpu" spark-submit --master 'local-cluster[2,1,1024]' \\
          --driver-java-options "$QUICK" --conf "spark.executor.extraJavaOptions=$QUICK" \\
          --conf spark.log.level=WARN --conf "spark.nccl.backend=$CHOICE" \\
          --jars "$JARS" --py-files "$BUNDLE" "$JOB" "$BACKEND"
        """,
        QUICK="-XX:TieredStopAtLevel=1",
        CHOICE="auto" if BACKEND == "nccl" else "tcp",
        JARS=",".join(map(str, jars)),
        BUNDLE=str(bundle),
        JOB=str(Path(__file__).with_name("cluster_job.py")),
        BACKEND=BACKEND,
    )
    assert output.endswith(f"passed on {BACKEND}\n")
