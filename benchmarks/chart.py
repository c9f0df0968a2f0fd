"""Charts of the benchmarks' results. They need Matplotlib."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from .measure import Result

_COLOURS = {"ours": "#0b6e4f", "MLX": "#c8553d", "best other library": "#8d99ae"}


def draw_chart(results: list[Result], title: str, path: str) -> None:
    figure = import_module("matplotlib.figure").Figure((9, 1.2 + 0.28 * len(results)))
    axes = figure.subplots()
    for row, result in enumerate(results):
        times = dict(result.kernel or result.wall)
        marks: dict[str, float] = {
            name: times.pop(name) for name in ("ours", "MLX") if name in times
        }
        if times:
            marks["best other library"] = min(times.values())
        axes.hlines(row, min(marks.values()), max(marks.values()), color="#d9dde3", zorder=1)
        for name, time in marks.items():
            axes.scatter(time, row, color=_COLOURS[name], label=None if row else name, zorder=2)
    clock = "Kernel" if results[0].kernel else "Wall"
    axes.set(xscale="log", xlabel=f"{clock} time of one call in microseconds", title=title)
    axes.set_yticks(range(len(results)), [str(result.case) for result in results], fontsize=8)
    axes.set_ylim(len(results) - 0.3, -0.7)
    axes.grid(axis="x", color="#eef0f3")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, bbox_inches="tight", dpi=110)


def draw_map(times: Mapping[Any, float], path: str) -> None:
    """The times of `cliffs.py`: top-k for three numbers of rows, and the sampler for two."""
    figure = import_module("matplotlib.figure").Figure((12, 7.2), layout="constrained")
    counts = sorted({point.rows for point in times if point.top_p is None})
    panels = [(counts[i], "length") for i in (0, len(counts) * 2 // 5, len(counts) * 4 // 5)]
    panels += [(1, "top_p"), (64, "top_p")]
    grid = figure.subplot_mosaic([[0, 0, 1, 1, 2, 2], [3, 3, 3, 4, 4, 4]], height_ratios=[3, 1.3])
    scale = import_module("matplotlib.colors").LogNorm(min(times.values()), max(times.values()))
    for axes, (rows, field) in zip(grid.values(), panels, strict=True):
        cells = {
            (getattr(point, field), point.k): time
            for point, time in times.items()
            if point.rows == rows and (point.top_p is None) == (field == "length")
        }
        ys, ks = (sorted(set(values)) for values in zip(*cells, strict=True))
        matrix = [[cells.get((y, k), float("nan")) for k in ks] for y in ys]
        axes.imshow(matrix, norm=scale, cmap="YlGnBu", origin="lower", aspect="auto", alpha=0.7)
        for (y, k), time in cells.items():
            axes.text(
                ks.index(k), ys.index(y), f"{time:.0f}", ha="center", va="center", fontsize=5.5
            )
        axes.set_xticks(range(len(ks)), ks, fontsize=7, rotation=90)
        axes.set_yticks(range(len(ys)), ys, fontsize=7)
        op, k_name = ("argtopk", "k") if field == "length" else ("sample", "top_k")
        axes.set(title=f"{op}, batch {rows}: microseconds", xlabel=k_name, ylabel=field)
    figure.savefig(path, dpi=110)
