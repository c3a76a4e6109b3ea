"""Chooses headers to precompile, so that files which are compiled alone need not all parse them.

A file gets only a header that it includes anyway, so one that lacks an include still fails.
"""

import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from units import Unit

# Precompiling a header takes about as long as parsing it this many times.
COST = 3


@cache
def includes_of(file: Path, folders: tuple[Path, ...]) -> tuple[Path | str, ...]:
    """What `file` includes before any condition: a project header's path, or another's name."""
    unconditional = re.split(r"^#(?:if|define)", file.read_text(), maxsplit=1, flags=re.MULTILINE)
    found: list[Path | str] = []
    for opening, name in re.findall(r'^#include ([<"])(.+?)[>"]', unconditional[0], re.MULTILINE):
        paths = [folder / name for folder in (file.parent, *folders) if opening == '"']
        found.append(next((path.resolve() for path in paths if path.exists()), name))
    return tuple(found)


@cache
def closure_of(file: Path, folders: tuple[Path, ...]) -> frozenset[Path | str]:
    closure: set[Path | str] = {file}
    for header in includes_of(file, folders):
        closure |= closure_of(header, folders) if isinstance(header, Path) else {header}
    return frozenset(closure)


def usable_by(source: Path, folders: tuple[Path, ...]) -> set[Path]:
    """It leaves out those that hold the source's own header, which must compile by itself."""
    own = source.with_suffix(".h")
    headers = {each for each in closure_of(source, folders) if isinstance(each, Path)} - {source}
    return {header for header in headers if own not in closure_of(header, folders)}


def share_headers(units: list[Unit]) -> list[tuple[Unit, Path | None, list[Path]]]:
    """Groups the units' sources by their flags and by the header, if any, to precompile."""
    by_flags = defaultdict(list)
    for unit in units:
        by_flags[(unit.directory, *unit.flags)].append(unit)

    groups: list[tuple[Unit, Path | None, list[Path]]] = []
    for alike in by_flags.values():
        unit = alike[0]
        folders = tuple(Path(flag[2:]) for flag in unit.flags if flag.startswith("-I"))
        left = {source: usable_by(source, folders) for each in alike for source in each.sources}
        while True:
            users = Counter(header for headers in left.values() for header in headers)
            gains = [
                ((count - COST) * len(closure_of(header, folders)) ** 2, header)
                for header, count in users.items()
            ]
            gain, best = max(gains, default=(0, Path()))
            if gain <= 0:
                break
            sources = [source for source, headers in left.items() if best in headers]
            groups.append((unit, best, sources))
            left = {source: headers for source, headers in left.items() if best not in headers}
        groups += [(unit, None, [source]) for source in left]
    return groups
