#!/usr/bin/env python3
"""Draws results of `compare.py --json FILE`: braid's time against the best peer's, with a panel for each rank count."""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt  # type: ignore

from report import Results, size_name

MARKERS = "os^vDPX"
RATIOS = [0.5, 0.7, 1, 1.4, 2]


def draw(axes: Any, runs: list[Results]) -> None:
    curves: dict[str, dict[int, float]] = {}
    for results in runs:
        for operation, size in results.points():
            ours, best = results.quartiles("braid", operation, size), results.best_time("best", operation, size)
            if ours and best:
                curves.setdefault(operation, {})[size] = ours[1] / best
    for index, (operation, curve) in enumerate(sorted(curves.items())):
        sizes = sorted(curve)
        marker = MARKERS[index % len(MARKERS)]
        axes.plot(sizes, [curve[size] for size in sizes], marker=marker, markersize=4, linewidth=1, label=operation)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    ticks = [8 << step for step in range(0, 27, 5)]
    axes.set_xticks(ticks, [size_name(size) for size in ticks])
    axes.set_yticks(RATIOS, [f"{ratio}×" for ratio in RATIOS])
    axes.minorticks_off()
    axes.set_title(f"{runs[0].ranks} ranks on {runs[0].cpus} CPUs", loc="left", fontsize="medium")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("picture", type=Path, help="its ending chooses the format, as in curve.svg")
    options = parser.parse_args()
    runs = [Results.load(file) for file in options.results]
    counts = sorted({results.ranks for results in runs if results.samples})
    if not counts:
        parser.error("the files hold no samples")

    # Text stays text and ids stay fixed, which keeps the file small and its changes readable.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "braid"})
    rows = (len(counts) + 1) // 2
    figure, panels = plt.subplots(rows, 2, figsize=(11, 1 + 3.2 * rows), sharey=True, layout="constrained")
    for ranks, axes in zip(counts, panels.flat):
        draw(axes, [results for results in runs if results.ranks == ranks])
    panels.flat[0].legend(frameon=False, ncol=2, fontsize="small")
    figure.suptitle("braid's time against the best peer's, over TCP (lower is better)")
    figure.supxlabel("Buffer size. Each point is a ratio of medians.", fontsize="medium")
    figure.savefig(options.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
