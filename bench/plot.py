#!/usr/bin/env python3
"""Draws the results of `compare.py --sizes curve --json FILE`: time and bandwidth by size, for each operation."""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt  # type: ignore

from report import KIB, Results, size_name

COLOURS = {"braid": "#0072b2", "sockets": "#666666", "tuned": "#009e73", "aws": "#d55e00"}
MARKERS = "os^vDP"


def draw(axes: Any, results: Results, operation: str, sizes: list[int], as_bandwidth: bool) -> None:
    for index, (name, family) in enumerate(results.families.items()):
        measured = {size: found for size in sizes if (found := results.quartiles(name, operation, size))}
        low, median, high = (
            [size / times[which] / 1e9 if as_bandwidth else times[which] * 1e6 for size, times in measured.items()]
            for which in range(3)
        )
        marker = MARKERS[index % len(MARKERS)]
        axes.plot(list(measured), median, color=COLOURS[family], marker=marker, markersize=4, label=name)
        axes.fill_between(list(measured), low, high, color=COLOURS[family], alpha=0.15, linewidth=0)
    axes.set_xscale("log", base=2)
    ticks = [size for step in range(0, 64, 3) if (size := sizes[-1] >> step) >= sizes[0]] if sizes else []
    axes.set_xticks(ticks, [size_name(size) for size in ticks])
    axes.set_ylim(bottom=0)
    axes.set_ylabel("GB/s (higher is better)" if as_bandwidth else "µs (lower is better)")
    axes.set_title(f"{operation}: {'bandwidth' if as_bandwidth else 'time'}", loc="left", fontsize="medium")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path, help="its ending chooses the format, as in curve.svg")
    options = parser.parse_args()
    results = Results.load(options.results)
    points = results.points()
    if not points:
        parser.error(f"{options.results} holds no samples")

    # Text stays text and ids stay fixed, which keeps the file small and its changes readable.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "braid"})
    operations = sorted({operation for operation, _ in points})
    figure, rows = plt.subplots(
        len(operations), 2, figsize=(10, 0.8 + 3 * len(operations)), squeeze=False, layout="constrained"
    )
    for operation, (left, right) in zip(operations, rows):
        sizes = [size for its, size in points if its == operation]
        draw(left, results, operation, [size for size in sizes if size <= 128 * KIB], as_bandwidth=False)
        draw(right, results, operation, [size for size in sizes if size >= 32 * KIB], as_bandwidth=True)
    rows[0][0].legend(frameon=False)
    figure.suptitle(f"{results.ranks} ranks on one {results.platform['gpu']}, {results.cpus} CPUs, over TCP")
    figure.supxlabel("Buffer size. Lines are medians of the rounds; bands span their middle half.", fontsize="medium")
    figure.savefig(options.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
