"""Runs an unchanged PySpark script, with MLlib's estimators and tuners fitted on the ranks."""

import argparse
import os
import sys
from pathlib import Path
from types import ModuleType

from spark_nccl import CollectiveError, _cuda, replace_mllib


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m spark_nccl", description=__doc__)
    parser.add_argument(
        "--fetch-cudf",
        action="store_true",
        help="download the cuDF jar that a GPU needs, and run no script",
    )
    parser.add_argument("--ivy-settings", metavar="FILE", help="names a mirror to download from")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="and then its own arguments")
    arguments = parser.parse_args()
    if arguments.fetch_cudf:
        settings = arguments.ivy_settings
        try:
            print(_cuda.fetch_cudf(["-settings", os.path.abspath(settings)] if settings else []))
        except (CollectiveError, OSError) as error:
            sys.exit(str(error))
    elif not arguments.script:
        parser.error("name a script")
    elif not os.path.isfile(arguments.script[0]):
        parser.error(f"cannot open {arguments.script[0]}")
    else:
        replace_mllib()
        run(arguments.script)


def run(command: list[str]) -> None:
    """Runs a script as ``python`` itself would."""
    sys.argv = command
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
    # runpy would put this module back at the script's end, while its threads still need their own.
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__ = path = os.path.abspath(command[0])
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(script))


if __name__ == "__main__":
    main()
