#!/usr/bin/env python3
"""Plots latency against message size from the output of `hcomm-bench --format json`.

Each engine is a line, and so is MPI if it was timed. The same input gives the same file.
"""

import argparse
import importlib.util
import io
import json
import math
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_OUTPUT = Path(__file__).resolve().parent.parent / "docs" / "latency.svg"


class PlotError(Exception):
    """An error in the input or the setup, which the user can correct."""


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    marker_size: float
    dashes: str | tuple[float, tuple[float, ...]]
    filled: bool = False


# Okabe and Ito's colours, which the colour-blind can tell apart. Where lines coincide, their hollow
# markers nest and their dashes alternate. The order is the legend's.
STYLES = {
    "AUTO": Style("#0072b2", "o", 5.5, "solid", filled=True),
    "HOST": Style("#e69f00", "s", 8, (0, (5, 3))),
    "AICPU_TS": Style("#56b4e9", "o", 9.5, "solid"),
    "AICPU_CacheDisable": Style("#009e73", "D", 7, (0, (1, 2))),
    "CCU_SCHED": Style("#cc79a7", "^", 8, (0, (6, 2, 1, 2))),
    "CCU_MS": Style("#d55e00", "v", 8, (3, (3, 3))),
    "MPI": Style("#000000", "X", 8, "solid", filled=True),
}

COLLECTIVES = {
    name.lower(): name
    for name in (
        *("AllReduce", "AllGather", "ReduceScatter", "AlltoAll", "Broadcast", "Reduce", "Gather"),
        *("Scatter", "AllGatherv", "ReduceScatterv", "AlltoAllv", "BatchAlltoAllv"),
    )
}

SETTINGS = {
    "figure.constrained_layout.h_pad": 0.15,
    "figure.constrained_layout.w_pad": 0.15,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # The layout fits the widest.
    "font.size": 11,
    "legend.columnspacing": 1.2,
    "savefig.facecolor": "white",  # An opaque background keeps the text visible on a dark page.
    "svg.fonttype": "none",  # Text, not outlines.
    "svg.hashsalt": "hcomm",  # The ids are otherwise random.
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Sweep:
    title: str
    mpi: str
    # Microseconds by backend and size. NaN leaves a gap in the line.
    times: dict[str, dict[int, float]]


def field(record: object, key: str, *kinds: type) -> Any:
    if not isinstance(record, dict) or key not in record:
        raise PlotError(f'"{key}" is missing, so this is not from hcomm-bench --format json')
    if type(record[key]) not in kinds:
        raise PlotError(f'"{key}" cannot be {json.dumps(record[key])[:60]}')
    return record[key]


def printable(text: str) -> str:
    """Escapes what an SVG file may not hold."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def common_value(results: list[object], key: str) -> str:
    values = sorted({printable(field(result, key, str)) for result in results})
    if len(values) > 1:
        raise PlotError(f'a plot shows one "{key}", but the results have {", ".join(values)}')
    return values[0]


def title_of(document: dict[str, object], results: list[object]) -> str:
    collective, element, op = (common_value(results, key) for key in ("collective", "type", "op"))
    ranks = field(document, "nranks", int)
    name = COLLECTIVES.get(collective, collective)
    title = f"hcomm: {name} of {element}" + (f" ({op})" if op not in ("sum", "none", "") else "")
    title += f" on {ranks} rank" + ("" if ranks == 1 else "s")
    title += ", in a window" if field(document, "window", bool) else ""
    title += ", in place" if field(document, "in_place", bool) else ""
    title += ", misaligned" if field(document, "offset", int) else ""
    title += ", varying sizes" if document.get("vary") else ""
    return title + (", on a stream" if field(document, "stream", bool) else "")


def times_of(results: list[object]) -> dict[str, dict[int, float]]:
    times: dict[str, dict[int, float]] = {}
    for result in results:
        name = field(result, "requested", str)
        size = field(result, "size", int)
        time = field(result, "time_us", float, int)
        if name not in STYLES:
            raise PlotError(f"{name!r} is not one of {', '.join(STYLES)}")
        if not 0 < size < 2**64:
            raise PlotError(f"{name} has a size of {size}, for which the axis has no place")
        where = f"{name} at {size_label(size)}"
        if not -1e12 < time < 1e12:
            raise PlotError(f"{where} has a time of {time}")
        if field(result, "wrong", int, type(None)):
            raise PlotError(f"{where} gave wrong elements, so its time means nothing")
        if field(result, "submission", str, type(None)):
            raise PlotError("a run with --calls has two times for each engine; leave it out")
        if field(result, "requested_algorithm", str, type(None)):
            raise PlotError("a line stands for an engine's own choice; leave --algorithm out")
        if size in times.setdefault(name, {}):
            raise PlotError(f"{where} appears twice")

        if field(result, "fallback", bool):
            warn(f"leaving out {where}, because another engine ran it")
            time = math.nan
        elif time <= 0:
            warn(f"leaving out {where}, because its time was lost in the noise")
            time = math.nan
        times[name][size] = time

    timed = {name: line for name, line in times.items() if any(t > 0 for t in line.values())}
    if not timed:
        raise PlotError("no time is left to plot")
    return timed


def read(source: str) -> Sweep:
    text = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    if not text:
        raise PlotError("the input is empty; did hcomm-bench fail?")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise PlotError(f"the input is not JSON, as from --format json: {error}") from error
    results = field(document, "results", list)
    if not results:
        raise PlotError('"results" is empty')
    mpi = printable(field(document, "mpi", str, type(None)) or "MPI")
    return Sweep(title_of(document, results), mpi, times_of(results))


def size_label(size: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB")
    power = min((size.bit_length() - 1) // 10, len(units) - 1)
    return f"{size / 1024**power:.4g} {units[power]}"


def time_label(microseconds: float, _position: object) -> str:
    return f"{microseconds:,.0f}" if microseconds >= 10 else f"{microseconds:g}"


def size_ticks(sizes: list[int]) -> list[int]:
    """As many of the sizes as have room for a label."""
    gap = math.log2(sizes[-1] / sizes[0]) / 8
    ticks = sizes[:1]
    for size in sizes[1:]:
        if math.log2(size / ticks[-1]) >= gap:
            ticks.append(size)
    return ticks


def require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise PlotError(
            f"{sys.executable} needs matplotlib 3.6 or later, from pip or python3-matplotlib"
        )


def draw(sweep: Sweep, file_format: str) -> bytes:
    require_matplotlib()
    from matplotlib import figure, style, ticker

    with style.context(["default", SETTINGS]):
        picture = figure.Figure(figsize=(8, 5.4), dpi=100, layout="constrained")
        axes = picture.add_subplot(xscale="log", yscale="log")
        for name, look in STYLES.items():
            if name not in sweep.times:
                continue
            axes.plot(
                *zip(*sorted(sweep.times[name].items()), strict=True),
                label=name,
                color=look.colour,
                linestyle=look.dashes,
                linewidth=1.4,
                marker=look.marker,
                markersize=look.marker_size,
                markerfacecolor=look.colour if look.filled else "none",
                markeredgewidth=0 if look.filled else 1.2,
                zorder=3 if look.filled else 2,
            )

        ticks = size_ticks(sorted({size for line in sweep.times.values() for size in line}))
        axes.set_xticks(ticks, [size_label(size) for size in ticks])
        low, high = axes.get_ylim()
        if high / low < 100:
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5)))
        axes.yaxis.set_major_formatter(time_label)
        axes.minorticks_off()
        axes.grid(color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
        axes.set(xlabel="Message size", ylabel="Microseconds per call (lower is better)")
        axes.set_title(sweep.title, loc="left", fontweight="bold", pad=10)
        legend = axes.legend(
            loc="upper center", bbox_to_anchor=(0.45, -0.16), ncols=4, handlelength=3, frameon=False
        )
        # The text is set afterwards, as the legend drops a label that starts with an underscore.
        if "MPI" in sweep.times:
            legend.get_texts()[-1].set_text(textwrap.fill(sweep.mpi, 16, max_lines=2))

        output = io.BytesIO()
        picture.savefig(output, format=file_format, metadata={"Date": None})
        return output.getvalue()


def warn(message: str) -> None:
    print(f"plot.py: {message}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", help="hcomm-bench's output, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=DEFAULT_OUTPUT,
        help="a .svg or .png file (default: the README's picture, docs/latency.svg)",
    )
    arguments = parser.parse_args()
    file_format = arguments.output.suffix.lower().removeprefix(".")
    if file_format not in ("svg", "png"):
        parser.error(f"the output must end in .svg or .png, but is {str(arguments.output)!r}")
    try:
        arguments.output.write_bytes(draw(read(arguments.json), file_format))
    except (PlotError, OSError) as error:
        warn(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
