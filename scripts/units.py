"""Reads a build's translation units, and the source files that a unity build merged into each."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Unit:
    file: Path
    sources: list[Path]
    directory: str
    flags: list[str]
    compiler: str = "cc"


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        names = [entry["file"]]
        if file.parent.name == "Unity":
            names = re.findall(r'^#include "(.+)"$', file.read_text(), re.MULTILINE)
        compiler, *words = shlex.split(entry["command"])
        sources = [Path(name).resolve() for name in names]
        units.append(Unit(file, sources, entry["directory"], words[: words.index("-o")], compiler))
    return units
