import re

import pytest


@pytest.mark.full
def test_the_documented_lines_run_in_spark_shell(root, shell, tmp_path):
    page = (root / "docs/dataframes.md").read_text()
    (tmp_path / "lines.scala").write_text(re.search(r"```scala\n(.*?)```", page, re.S)[1])
    output = shell(
        "spark-shell --master 'local[2]' --conf spark.ui.enabled=false"
        ' --jars "$SPARK_NCCL"/spark-nccl/target/spark-nccl-*-bundle.jar <lines.scala 2>&1'
    )
    assert "List([0,4950], [1,4950])" in output
    assert "error:" not in output
