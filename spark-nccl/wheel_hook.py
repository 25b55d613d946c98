"""Puts the bundle jars in the wheel, building them with Maven if they are missing or stale."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        stem = f"spark-nccl/target/spark-nccl-{self.metadata.version}-bundle"
        jars = [root / f"{stem}.jar", root / f"{stem}-cuda12.jar"]
        sources = [*root.glob("pom.xml"), *root.glob("*/pom.xml"), *root.glob("*/src/main/**/*")]
        newest = max(
            path.stat().st_mtime for path in sources if path.is_file() and path.suffix != ".pyc"
        )
        if any(not jar.exists() or jar.stat().st_mtime < newest for jar in jars):
            maven = shutil.which("mvn")
            if maven is None:
                raise RuntimeError("Cannot build the jar: install JDK 17 and Maven.")
            options = ["--batch-mode", "--quiet", "-Dmaven.test.skip", "-pl", "cuda12", "-am"]
            subprocess.run([maven, *options, "package"], cwd=root, check=True)
        for jar in jars:
            build_data["force_include"][str(jar)] = f"spark_nccl/jars/{jar.name}"
