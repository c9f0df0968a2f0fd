"""Markdown tables, printed a row at a time."""

from collections.abc import Iterable


class Table:
    def __init__(self) -> None:
        self._has_heading = False

    def add(self, cells: dict[str, str]) -> None:
        if not self._has_heading:
            print(_row(cells), _row("---" for _ in cells), sep="\n")
            self._has_heading = True
        print(_row(cells.values()), flush=True)


def format_time(time: float | None) -> str:
    return "" if time is None else f"{time:.{1 if time < 100 else 0}f}"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
