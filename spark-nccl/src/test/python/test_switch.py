"""Unchanged MLlib programs on the ranks, and the ways in which the jar reaches a session."""

import re
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from spark_nccl import _cuda

JOB = str(Path(__file__).with_name("mllib_job.py"))
THREE_RANKS = "--master local[3] --conf spark.nccl.ranks=3 --conf spark.ui.enabled=false"
LOAD = """
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate()
for saved in CrossValidator.load("ours/tuner"), CrossValidatorModel.load("ours/model"):
    print(*(type(stage).__module__ for stage in saved.getEstimator().getStages()))
"""


def run_job(shell, python, folder="ours", **environment):
    """Returns what it prints, its exit code, and what it logs."""
    script = (
        f'{python} "$JOB" {folder} 7 --help 2>log || echo $?; grep -o "spark-nccl: .*" log || :'
    )
    return shell(script, JOB=JOB, PYSPARK_SUBMIT_ARGS=f"{THREE_RANKS} pyspark-shell", **environment)


def assert_ran_on_ranks(output):
    result, code, *logged = output.splitlines()
    assert result.endswith("['7', '--help']")
    assert code == "7"
    assert logged == [
        f"spark-nccl: {name} ran on 3 ranks on the tcp back end"
        for name in ("CrossValidator", "LogisticRegression")
    ]


def test_a_script_keeps_its_arguments_and_saves_mllibs_classes(shell, tmp_path):
    assert_ran_on_ranks(run_job(shell, "python -m spark_nccl"))
    saved = [file.read_text() for file in tmp_path.glob("ours/**/metadata/part-*")]
    assert len(saved) > 8
    assert not [text for text in saved if "nccl" in text or "numRanks" in text]


@pytest.mark.full
def test_the_results_are_plain_sparks_and_load_there(shell):
    ours, plain = run_job(shell, "python -m spark_nccl"), run_job(shell, "python", "plain")
    assert ours.splitlines()[:2] == plain.splitlines()
    loaded = shell('python -c "$LOAD"', LOAD=LOAD)
    assert loaded.splitlines() == ["pyspark.ml.feature pyspark.ml.classification"] * 2


def test_a_script_is_the_main_module_to_its_end(shell, tmp_path):
    (tmp_path / "job.py").write_text("""
import atexit, pickle, sys
class Own: pass
print(__file__, sys.argv, sys.path[0], __spec__)
atexit.register(lambda: print(len(pickle.dumps(Own))))
""")
    assert shell("python -m spark_nccl job.py -x") == shell("python job.py -x") != ""


@pytest.mark.full
def test_subclasses_and_jvm_parameters_are_honoured(shell, tmp_path):
    (tmp_path / "job.py").write_text("""
from pyspark.ml import evaluation, feature, regression, tuning
from pyspark.sql import SparkSession
class Forward(tuning.CrossValidator):
    def _kFold(self, rows):
        return [(rows.where("id < 20"), rows.where("id >= 20"))] * 3
data = SparkSession.builder.getOrCreate().range(30).selectExpr("id", "id * id * 1d label")
data = feature.VectorAssembler(inputCols=["id"], outputCol="features").transform(data)
line, score = regression.LinearRegression(), evaluation.RegressionEvaluator()
search = Forward(estimator=line, estimatorParamMaps=[{line.tol: 1e-9}], evaluator=score)
print(round(search.fit(data).avgMetrics[0], 4))
line._java_obj.setRegParam(50.0)
print(round(line.fit(data).intercept, 4))
""")
    assert shell("python -m spark_nccl job.py") == shell("python job.py")


@pytest.mark.full
def test_spark_submit_runs_the_switch(shell, tmp_path):
    (tmp_path / "main.py").write_text("from spark_nccl.__main__ import main\nmain()\n")
    output = shell(f'spark-submit {THREE_RANKS} main.py "$JOB" ours 0 2>&1', JOB=JOB)
    assert "spark-nccl: LogisticRegression ran on 3 ranks on the tcp back end" in output


@pytest.mark.full
def test_one_call_switches_a_running_session_and_classes_already_imported(shell):
    notebook = """
from pyspark.ml.clustering import KMeans
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local-cluster[2,1,1024]").getOrCreate()
estimator, data = KMeans(), spark.range(9).selectExpr("array(double(id)) features")
import spark_nccl
spark_nccl.replace_mllib()
print([len(model.clusterCenters()) for model in estimator.fit(data, [{}, {estimator.k: 3}])])
"""
    output = shell('python -c "$CELL" 2>&1', CELL=notebook)
    assert "spark-nccl: KMeans ran on 2 ranks on the tcp back end\n[2, 3]\n" in output


@pytest.mark.full
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_clean_environment_installs_the_package(shell, root, tmp_path, origin):
    """The environment borrows PySpark and the build's tools, since there may be no index."""
    shell(
        """
        python -m venv --system-site-packages clean
        git init -q source
        git -C "$SPARK_NCCL" ls-files -co --exclude-standard |
          tar -c -C "$SPARK_NCCL" --ignore-failed-read -T - | tar -x -C source
        git -C source add -A
        git -C source -c user.name=test -c user.email=test@localhost commit -qm source
        clean/bin/pip install -q --ignore-installed --no-deps --no-build-isolation "$ORIGIN"
        """,
        ORIGIN=str(*root.glob("dist/*.whl"))
        if origin == "wheel"
        else f"git+file://{tmp_path}/source",
    )
    assert len(list(tmp_path.glob("clean/lib/*/site-packages/spark_nccl/jars/*.jar"))) == 2
    assert_ran_on_ranks(run_job(shell, "clean/bin/python -m spark_nccl"))


@pytest.mark.parametrize("way", ["defaults", pytest.param("option", marks=pytest.mark.full)])
def test_configure_keeps_the_users_jars(shell, tmp_path, way):
    for name in ("theirs", "more"):
        with zipfile.ZipFile(tmp_path / f"{name}.jar", "w") as jar:
            jar.writestr(f"{name}.txt", "")
    (tmp_path / "spark-defaults.conf").write_text("spark.jars = \\\n  theirs.jar\n")
    program = """
import spark_nccl, sys
from pyspark.sql import SparkSession
spark = spark_nccl.configure(SparkSession.builder, [sys.argv[1]]).getOrCreate()
print(*sorted(jar.split("/")[-1] for jar in spark.conf.get("spark.jars").split(",")))
loader = spark._jvm.Thread.currentThread().getContextClassLoader()
print(all(loader.getResource(name + ".txt") for name in ("theirs", "more")))
print(spark_nccl.SparkCollectives(spark).ranks)
"""
    environment = (
        {"SPARK_CONF_DIR": str(tmp_path)}
        if way == "defaults"
        else {"PYSPARK_SUBMIT_ARGS": "--jars theirs.jar pyspark-shell"}
    )
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        more = "mo*.jar" if way == "defaults" else f"http://127.0.0.1:{server.server_port}/more.jar"
        environment |= {"PROGRAM": program, "MORE": more, "SPARK_NCCL_CUDA": "12"}
        output = shell('python -c "$PROGRAM" "$MORE"', **environment)
        server.shutdown()
    assert output == f"more.jar {_cuda.bundle(12).name} theirs.jar\nTrue\n1\n"


@pytest.mark.parametrize(
    ("driver", "runtimes", "expected"),
    [(0, [], 13), (12040, [13], 12), (13000, [12], 12), (13000, [12, 13], 13)],
)
def test_the_bundle_suits_the_driver_and_the_libraries(monkeypatch, driver, runtimes, expected):
    monkeypatch.delenv("SPARK_NCCL_CUDA", raising=False)
    monkeypatch.setattr(_cuda, "_driver", lambda: driver)
    monkeypatch.setattr(_cuda, "_has_runtime", runtimes.__contains__)
    assert _cuda.major() == expected
    with zipfile.ZipFile(_cuda.bundle(expected)) as jar:
        bindings = jar.read("META-INF/maven/org.bytedeco/cuda/pom.properties").decode()
    assert f"version={expected}." in bindings


@pytest.mark.parametrize(("cuda", "classifier"), [("12", ""), ("13", "-cuda13")])
def test_the_builds_cudf_is_fetched_from_a_mirror(shell, root, tmp_path, cuda, classifier):
    version = re.search("<cudf.version>(.*?)<", (root / "pom.xml").read_text())[1]
    folder = tmp_path / f"mirror/ai/rapids/cudf/{version}"
    folder.mkdir(parents=True)
    coordinates = f"<groupId>ai.rapids</groupId><artifactId>cudf</artifactId><version>{version}"
    (folder / f"cudf-{version}.pom").write_text(f"<project>{coordinates}</version></project>")
    for each in ("", "-cuda13"):
        (folder / f"cudf-{version}{each}.jar").write_text(f"cudf{each}")
    (tmp_path / "ivy.xml").write_text(
        '<ivysettings><settings defaultResolver="m"/><resolvers><ibiblio name="m"'
        f' m2compatible="true" root="{tmp_path.as_uri()}/mirror"/></resolvers></ivysettings>'
    )
    output = shell(
        "python -m spark_nccl --fetch-cudf --ivy-settings ivy.xml",
        SPARK_NCCL_CUDA=cuda,
        XDG_CACHE_HOME=str(tmp_path / "cache"),
    )
    assert Path(output.splitlines()[-1]).read_text() == f"cudf{classifier}"
