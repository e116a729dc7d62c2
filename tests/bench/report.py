#!/usr/bin/env python3
"""Turns what tests/live/load.py prints into the table and the plot of docs/performance.md."""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple

Run = dict[str, float]
SIZES = ("trace", "large")
OURS, PEERS, BAR_START, BAR_WIDTH = "#1f6fb2", "#9aa0a6", 104, 500


class Figure(NamedTuple):
    title: str
    of: Callable[[Run], float]
    targets: tuple[float, float]
    peer: tuple[float | None, float | None]  # its best
    digits: int
    higher_is_better: bool = False
    bursts: tuple[int, int] = (1500, 500)  # of the runs that count, by size


FIGURES = [
    Figure("Burst verdicts a second, over the server's write rate",
           lambda run: run["burst_verdicts_per_s"] / run["api_status_writes_per_s"],
           (0.9, 0.9), (0.49, 0.12), 2, higher_is_better=True),
    Figure("Median latency of one request, over one write",
           lambda run: run["latency_median_ms"] / run["api_write_ms"], (4, 4), (16, None), 1),
    Figure("CPU a verdict, over the server's time for a write",
           lambda run: run["burst_cpu_ms_per_verdict"] * run["api_status_writes_per_s"] / 1000,
           (0.2, 0.2), (1.4, 11), 2),
    Figure("Start to first verdict, over listing the pods",
           lambda run: run["first_verdict_s"] / run["api_pod_list_s"], (2.5, 1.5), (3.7, 1.7), 2),
    Figure("Peak memory, MiB", lambda run: run["peak_rss_mib"], (24, 64), (341, 2650), 0),
    Figure("Requests granted, of 500", lambda run: run["burst_granted"], (400, 400), (417, 420), 0,
           higher_is_better=True, bursts=(500, 500)),
]


def read_runs(paths: list[Path]) -> dict[str, list[Run]]:
    """Each controller's line, joined with the server's line before it."""
    runs: dict[str, list[Run]] = {size: [] for size in SIZES}
    for path in paths:
        server = {}
        for number, line in enumerate(path.read_text().splitlines(), 1):
            try:
                figures = json.loads(line)
                if "size" in figures:
                    server = figures
                else:
                    runs[server["size"]].append({**server, **figures})
            except (ValueError, KeyError, TypeError):
                raise SystemExit(f"{path}:{number}: this is not what load.py prints") from None
    for size in SIZES:
        if not runs[size]:
            raise SystemExit(f"there is no run of the size {size}")
    return runs


def values_of(figure: Figure, runs: dict[str, list[Run]], size: str, holds: bool) -> list[float]:
    burst = figure.bursts[SIZES.index(size)]
    return sorted(figure.of(run) for run in runs[size]
                  if run["burst"] == burst and bool(run.get("holds")) == holds)


def cell(figure: Figure, values: list[float], target: float | None) -> str:
    if not values:
        return ""
    median = statistics.median(values)
    low, middle, high = (f"{value:.{figure.digits}f}" for value in (values[0], median, values[-1]))
    missed = target and (median < target if figure.higher_is_better else median > target)
    return (f"**{middle}**" if missed else middle) + (f" ({low} to {high})" if low != high else "")


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style}>{escape(words, quote=False)}</text>'


def box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{color}"/>'


def panel(figure: Figure, runs: dict[str, list[Run]], top: int) -> Iterator[str]:
    medians = [statistics.median(values_of(figure, runs, size, False)) for size in SIZES]
    scale = BAR_WIDTH / max(*medians, *figure.targets, *filter(None, figure.peer))
    better = "higher" if figure.higher_is_better else "lower"
    yield text(16, top, f"{figure.title} ({better} is better)", ' font-weight="bold"')
    for row, size in enumerate(SIZES):
        y, target = top + 8 + 28 * row, BAR_START + figure.targets[row] * scale
        yield text(16, y + 16, size)
        for value, offset, color in ((medians[row], 0, OURS), (figure.peer[row], 12, PEERS)):
            if value:
                label = f"{value:.{figure.digits}f}" if color == OURS else f"{value:,}"
                yield box(BAR_START, y + offset, value * scale, 11, color)
                yield text(BAR_START - 6, y + offset + 10, label,
                           ' font-size="11" text-anchor="end"')
        yield box(target - 1, y - 1, 2, 13, "#000")


def plot(runs: dict[str, list[Run]]) -> Iterator[str]:
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{38 + 86 * len(FIGURES)}"'
           ' font-family="sans-serif" font-size="13">')
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    for x, width, color, name in ((16, 12, OURS, "provreq"), (106, 2, "#000", "target"),
                                  (176, 12, PEERS, "Cluster Autoscaler 1.36.1 at its best")):
        yield box(x, 14, width, 12, color)
        yield text(x + width + 5, 25, name)
    for index, figure in enumerate(FIGURES):
        yield from panel(figure, runs, 54 + 86 * index)
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="FILE", help="what load.py printed")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="where to write the plot")
    args = parser.parse_args()
    runs = read_runs(args.runs)
    for figure in FIGURES:
        cells = (cell(figure, values_of(figure, runs, size, holds), None if holds else target)
                 for holds in (False, True)
                 for size, target in zip(SIZES, figure.targets, strict=True))
        print(f"| {figure.title} | {' | '.join(cells)} |")
    if args.plot:
        args.plot.write_text("\n".join(plot(runs)) + "\n")


if __name__ == "__main__":
    main()
