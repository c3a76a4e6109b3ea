"""Compiles alone each file that a unity build merged with others, to show what it borrows.

It stops before generating code, which the unity build has done already.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from units import Unit, read_units


def compile_alone(unit: Unit, source: Path) -> bool:
    command = [unit.compiler, *unit.flags, "-fsyntax-only", str(source)]
    result = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True)
    print(result.stderr, end="", file=sys.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured unity build")
    parser.add_argument("paths", type=Path, nargs="*", help="only these files and folders")
    arguments = parser.parse_args()

    wanted = [path.resolve() for path in arguments.paths]
    jobs = [
        (unit, source)
        for unit in read_units(arguments.build)
        if len(unit.sources) > 1
        for source in unit.sources
        if not wanted or any(map(source.is_relative_to, wanted))
    ]
    if not jobs:
        parser.error(f"{arguments.build} merges none of those files; is it a unity build?")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda job: compile_alone(*job), jobs))
    print(f"{sum(passed)} of {len(jobs)} files compile alone")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
