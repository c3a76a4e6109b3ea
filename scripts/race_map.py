"""Draws race.py's tables side by side, as heat maps of operation against size."""

import math
from pathlib import Path

from plot import SETTINGS
from race_tables import Table, figure_of

# The colours end at this speed-up and at its inverse, so that those of any two maps are comparable.
LIMIT = 4


def draw_map(tables: list[Table], title: str, output: Path) -> None:
    from matplotlib import colors, figure, style

    labels, columns = list(tables[0].rows), [*tables[0].columns[:-1], "Geom.\nmean"]
    with style.context(["default", SETTINGS]):
        inches = (max(4 + 0.72 * len(columns) * len(tables), 8), 2 + 0.34 * max(len(labels), 4))
        picture = figure.Figure(figsize=inches, dpi=100, layout="constrained")
        picture.suptitle(title, fontweight="bold")
        panels = picture.subplots(ncols=len(tables), sharey=True, squeeze=False)[0]
        for axes, table in zip(panels, tables, strict=True):
            rows = list(table.rows.values())
            norm = colors.LogNorm(1 / LIMIT, LIMIT)
            mesh = axes.pcolormesh(rows, cmap="RdBu", norm=norm, edgecolors="white")
            for y, row in enumerate(rows):
                for x, speedup in enumerate(row):
                    colour = "white" if abs(math.log(speedup, LIMIT)) > 0.65 else "black"
                    text = figure_of(speedup)
                    axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=colour)
            # These lines set the means apart.
            axes.axhline(len(labels) - 1, color="white", linewidth=6)
            axes.axvline(len(columns) - 1, color="white", linewidth=6)
            axes.set_xticks([x + 0.5 for x in range(len(columns))], columns, fontsize=10)
            axes.set_yticks([y + 0.5 for y in range(len(labels))], labels)
            axes.set(title=table.title, ylim=(len(labels), 0), frame_on=False)
            axes.tick_params(length=0)

        scale = picture.colorbar(mesh, ax=panels, extend="both", pad=0.02)
        scale.set_ticks([1 / LIMIT, 0.5, 1, 2, LIMIT], labels=[1 / LIMIT, 0.5, 1, 2, LIMIT])
        scale.set_label("Above 1, hcomm is faster")
        scale.minorticks_off()
        picture.savefig(output, metadata={"Date": None})
