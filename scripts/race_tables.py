"""Turns the times from race.py into hcomm's speed-up over the fastest MPI, as tables."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import NamedTuple

from plot import COLLECTIVES, size_label

LABELS = COLLECTIVES | {"ring": "Send and Recv, ring", "pingpong": "Send and Recv, round trip"}


class Sample(NamedTuple):
    """One operation at one size, in one run under one MPI."""

    mpi: str
    vary: bool
    window: bool
    operation: str
    size: int
    hcomm_us: float
    mpi_us: float


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    # The speed-up at each size, and then their geometric mean. NaN stands for no figure.
    rows: dict[str, list[float]]


def speedup_of(samples: list[Sample]) -> float:
    """The smallest over the MPIs of the median over the repeats.

    Times are compared only within a run, because the machine's speed drifts between runs.
    """
    ratios = defaultdict(list)
    for sample in samples:
        if sample.hcomm_us > 0 and sample.mpi_us > 0:
            ratios[sample.mpi].append(sample.mpi_us / sample.hcomm_us)
    if len(ratios) < len({sample.mpi for sample in samples}):
        return math.nan  # The MPI whose time was lost in the noise may be the fastest.
    return min(map(median, ratios.values()))


def mean_of(speedups: list[float]) -> float:
    return math.nan if any(map(math.isnan, speedups)) else geometric_mean(speedups)


def tables_of(samples: list[Sample]) -> list[Table]:
    """One table for fixed sizes and one for varying sizes, if both were timed."""
    sizes = sorted({sample.size for sample in samples})
    tables = []
    for vary in sorted({sample.vary for sample in samples}):
        cells: dict[str, dict[int, list[Sample]]] = defaultdict(lambda: defaultdict(list))
        for sample in samples:
            if sample.vary == vary:
                label = LABELS.get(sample.operation, sample.operation)
                cells[label + (", in windows" if sample.window else "")][sample.size].append(sample)
        rows = {label: [speedup_of(row[size]) for size in sizes] for label, row in cells.items()}
        rows["Geometric mean"] = [mean_of(list(each)) for each in zip(*rows.values(), strict=True)]
        tables.append(
            Table(
                "Varying sizes" if vary else "Fixed sizes",
                [*map(size_label, sizes), "Geometric mean"],
                {label: [*row, mean_of(row)] for label, row in rows.items()},
            )
        )
    return tables


def figure_of(speedup: float) -> str:
    return "N/A" if math.isnan(speedup) else f"{speedup:.2f}"


def markdown(table: Table) -> str:
    """The cells in which hcomm is slower are bold."""
    lines = [
        f"| {table.title} | {' | '.join(table.columns)} |",
        "|---|" + "--:|" * len(table.columns),
    ]
    for label, row in table.rows.items():
        cells = [
            f"**{figure_of(each)}**" if round(each, 2) < 1 else figure_of(each) for each in row
        ]
        lines.append(f"| {label} | {' | '.join(cells)} |")
    return "\n".join(lines)
