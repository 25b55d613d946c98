"""Picks CUDA 12 or 13, and knows where the jars for each are."""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from spark_nccl._errors import CollectiveError

CUDF_VERSION = "26.08.1"

_CHOICE = "SPARK_NCCL_CUDA"
# As in the JVM class CudaLibraries, which cannot be asked before its jar has been chosen.
_SYSTEM = ("/usr/local/cuda/lib64", "/usr/lib64", "/usr/lib/x86_64-linux-gnu")
_IVY = """<ivy-module version="2.0" xmlns:m="http://ant.apache.org/ivy/maven">
  <info organisation="io.sparknccl" module="cudf-{cuda}"/>
  <dependencies>
    <dependency org="ai.rapids" name="cudf" rev="{version}" transitive="false"
        conf="default->master">
      <artifact name="cudf" type="jar" {classifier}/>
    </dependency>
  </dependencies>
</ivy-module>"""


def major() -> int:
    """Returns 13, unless this machine's driver or libraries are for CUDA 12 alone."""
    chosen = os.environ.get(_CHOICE, "")
    if chosen not in ("", "12", "13"):
        raise CollectiveError(f'Invalid value "{chosen}" for {_CHOICE}: use 12 or 13.')
    if chosen:
        return int(chosen)
    return 12 if 0 < _driver() < 13000 or (_has_runtime(12) and not _has_runtime(13)) else 13


def bundle(cuda: int) -> Path | None:
    ending = "*-bundle.jar" if cuda == 13 else "*-bundle-cuda12.jar"
    return next(Path(__file__).with_name("jars").glob(ending), None)


def cudf(cuda: int) -> Path:
    """Where :func:`fetch_cudf` puts it."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "spark-nccl", f"cudf-{CUDF_VERSION}-cuda{cuda}.jar").absolute()


def homes() -> list[Path]:
    """The folders under which pip and conda have put NVIDIA's libraries for this Python."""
    packages = [Path(entry) for entry in sys.path if entry and Path(entry, "nvidia").is_dir()]
    return [*packages, Path(sys.prefix)]


def fetch_cudf(ivy_options: list[str]) -> Path:
    """Downloads cuDF with Spark's own Ivy, which checks it, and returns its path."""
    from pyspark.find_spark_home import _find_spark_home

    cuda = major()
    target = cudf(cuda)
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    java = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    jars = Path(_find_spark_home(), "jars", "*")  # type: ignore[no-untyped-call]
    # The build for CUDA 12 is the one without a classifier.
    classifier = 'm:classifier="cuda13"' if cuda == 13 else ""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        module = Path(folder, "ivy.xml")
        module.write_text(_IVY.format(cuda=cuda, version=CUDF_VERSION, classifier=classifier))
        options = ["-ivy", "ivy.xml", "-cache", "cache", *ivy_options]
        options += ["-retrieve", "[artifact].[ext]"]
        done = subprocess.run([java, "-cp", jars, "org.apache.ivy.Main", *options], cwd=folder)
        if done.returncode != 0:
            raise CollectiveError("Cannot fetch cuDF: see Ivy's report above.")
        Path(folder, "cudf.jar").replace(target)
    return target


def _driver() -> int:
    """Returns the newest CUDA that the driver supports, such as 12040, or 0 if there is none."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return 0
    return version.value


def _has_runtime(cuda: int) -> bool:
    name = f"libcudart.so.{cuda}"
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep), *_SYSTEM]
    return any(Path(folder, name).exists() for folder in folders if folder) or any(
        any(home.glob(f"{where}/{name}")) for home in homes() for where in ("lib", "nvidia/*/lib")
    )
