"""Follows the README as a new user would, in an empty folder."""

import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import nbformat
import pyspark
import pytest
from nbclient import NotebookClient

PYTHON_OUTPUT = """Row(label=50.0, features=DenseVector([4950.0, 100.0]))
[array([4950.,  100.])]
accuracy 1.0
"""
JAVA_OUTPUT = "sum [4950]\nrows [100]\ncentres 2\n"


@pytest.fixture(scope="module")
def checkout(root, tmp_path_factory):
    """A copy for the README's commands to build in, since other suites are using the jars."""
    copy = tmp_path_factory.mktemp("checkout")
    unused = shutil.ignore_patterns(
        ".git", ".tools", ".*_cache", "spark-home", "spark-[0-9]*", ".test-logs"
    )
    shutil.copytree(root, copy, ignore=unused, dirs_exist_ok=True)
    yield copy
    shutil.rmtree(copy)


@pytest.fixture
def shell(shell, checkout):
    return partial(shell, SPARK_NCCL=str(checkout))


@pytest.fixture
def commands(root, tmp_path):
    """Writes the README's files, each named on its first line, and returns its shell blocks."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)
    for language, text in blocks:
        if language != "sh":
            file = tmp_path / text.split()[1]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    # The first block is this repository's own scripts. A new block must get a test here.
    _, wheel, jar, java = [text for language, text in blocks if language == "sh"]
    return {"wheel": wheel, "jar": jar, "java": java}


def test_a_script_with_the_wheel(shell, commands, tmp_path):
    site = str(tmp_path / "site")
    # To pip, 0 turns isolation off, so that this needs no package index.
    output = shell(commands["wheel"], PIP_TARGET=site, PYTHONPATH=site, PIP_NO_BUILD_ISOLATION="0")
    assert output.endswith(PYTHON_OUTPUT)


@pytest.mark.full
def test_the_opening_example(shell, commands):
    output = shell("python sales.py").replace(" ", "")
    assert "|0|249500|499.0|\n|1|250000|500.0|" in output


@pytest.mark.full
def test_a_notebook_with_the_wheel(commands, tmp_path):
    cell = nbformat.v4.new_code_cell((tmp_path / "job.py").read_text())
    notebook = nbformat.v4.new_notebook(cells=[cell])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    printed = "".join(out.text for out in cell.outputs if out.get("name") == "stdout")
    assert printed == PYTHON_OUTPUT


@pytest.mark.full
def test_a_script_with_the_jar_alone(shell, commands, tmp_path):
    with (tmp_path / "job.py").open("a") as job:
        job.write("import spark_nccl; print(spark_nccl.__file__)\n")
    output = shell(commands["jar"])
    assert PYTHON_OUTPUT in output
    assert output.endswith("-bundle.jar/spark_nccl/__init__.py\n")


@pytest.mark.full
def test_a_java_job_locally_and_on_a_standalone_cluster(shell, commands, tmp_path):
    assert shell(commands["java"]).endswith(JAVA_OUTPUT)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    master = f"spark://127.0.0.1:{port}"
    (tmp_path / "spark.conf").write_text("spark.master.rest.enabled false\n")
    with ExitStack() as stack:
        start(stack, tmp_path, "master", "master.Master", "--port", str(port))
        for name in ("a", "b"):
            start(stack, tmp_path, name, "worker.Worker", "-c", "1", "-d", name, master)
        options = f"--master {master} --conf spark.nccl.ranks=2 --jars"
        submit = commands["java"].splitlines()[-1].replace("--jars", options)
        assert shell(submit).endswith(JAVA_OUTPUT)
    for name in ("a", "b"):
        (log,) = (tmp_path / name).glob("app-*/*/stderr")
        assert "-bundle.jar to class loader" in log.read_text()


def start(stack, folder, name, kind, *arguments):
    """Starts a master or a worker on loopback, and waits until it is ready."""
    log = folder / f"{name}.log"
    command = [Path(pyspark.__file__).with_name("bin") / "spark-class"]
    command += [f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1", "--webui-port", "0"]
    command += ["--properties-file", "spark.conf", *arguments]
    output = stack.enter_context(log.open("w"))
    process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    stack.callback(process.wait)
    stack.callback(process.send_signal, signal.SIGTERM)
    deadline = time.monotonic() + 120
    while not re.search("New state: ALIVE|Successfully registered", log.read_text()):
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)
