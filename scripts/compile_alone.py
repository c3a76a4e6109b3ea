"""Compiles alone each file that a unity build merged with others, to show what it borrows.

It stops before generating code, which the unity build has done already.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from precompile import share_headers
from units import Unit, read_units


def run_compiler(unit: Unit, *arguments: str) -> bool:
    command = [unit.compiler, *unit.flags, *arguments]
    result = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True)
    print(result.stderr, end="", file=sys.stderr, flush=True)
    return result.returncode == 0


def compile_alone(unit: Unit, header: Path | None, sources: list[Path]) -> list[bool]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-fsyntax-only"]
        if header is not None:
            prefix = Path(folder, "prefix.h")
            prefix.write_text(f'#include "{header}"\n')
            if not run_compiler(unit, "-x", "c++-header", str(prefix), "-o", f"{prefix}.gch"):
                return [False] * len(sources)
            flags += ["-include", str(prefix)]
        return [run_compiler(unit, *flags, str(source)) for source in sources]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured unity build")
    parser.add_argument("paths", type=Path, nargs="*", help="only these files and folders")
    arguments = parser.parse_args()

    wanted = [path.resolve() for path in arguments.paths]

    def is_wanted(source: Path) -> bool:
        return not wanted or any(map(source.is_relative_to, wanted))

    groups = share_headers(
        [
            replace(unit, sources=list(filter(is_wanted, unit.sources)))
            for unit in read_units(arguments.build)
            if len(unit.sources) > 1
        ]
    )
    if not groups:
        parser.error(f"{arguments.build} merges none of those files; is it a unity build?")

    # The largest first, so that the cores finish together.
    groups.sort(key=lambda group: -len(group[2]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda group: compile_alone(*group), groups)
        passed = [each for result in results for each in result]
    print(f"{sum(passed)} of {len(passed)} files compile alone")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
