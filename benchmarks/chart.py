"""A chart of the benchmark's results. It needs Matplotlib."""

from importlib import import_module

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
