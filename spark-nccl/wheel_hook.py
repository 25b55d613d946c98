"""Puts the bundle jar in the wheel, building it with Maven if it is missing or out of date."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        jar = root / "spark-nccl" / "target" / f"spark-nccl-{self.metadata.version}-bundle.jar"
        sources = [*root.glob("pom.xml"), *root.glob("*/pom.xml"), *root.glob("*/src/main/**/*")]
        newest = max(
            path.stat().st_mtime for path in sources if path.is_file() and path.suffix != ".pyc"
        )
        if not jar.exists() or jar.stat().st_mtime < newest:
            maven = shutil.which("mvn")
            if maven is None:
                raise RuntimeError("Cannot build the jar: install JDK 17 and Maven.")
            options = ["--batch-mode", "--quiet", "-Dmaven.test.skip", "-pl", "spark-nccl", "-am"]
            subprocess.run([maven, *options, "package"], cwd=root, check=True)
        build_data["force_include"][str(jar)] = f"spark_nccl/jars/{jar.name}"
