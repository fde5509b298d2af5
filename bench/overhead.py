#!/usr/bin/env python3
"""Measures what counters and tracing cost the rate of small messages, on TCP over loopback.

Each round runs `braid bench` once in every variant, in a new order, and divides each rate by the first variant's.
BRAID_STATS=0 still counts, and only shows nobody. For the counting too, give a build that lacks it as --baseline.
Exit status: 0 if every run worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import report
from launch import positive


@dataclass(frozen=True)
class Variant:
    name: str
    plugin: Path
    settings: dict[str, str]
    most_percent: float | None = None
    traced: bool = False


def message_rate(braid: Path, variant: Variant, size: str, seconds: float) -> float:
    command = [str(braid), "bench", "--json", "--plugin", str(variant.plugin), "--rounds", "1"]
    command += ["--sizes", size, "--time", str(seconds)]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"BRAID_NICS": "lo", "BRAID_TRACE": folder if variant.traced else ""} | variant.settings
        run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True)
    return float(json.loads(run.stdout)["plugins"][0]["sizes"][0]["messages_per_second"]["median"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--prefix", type=Path, default=Path("build/plain/stage/usr/local"), help="default: %(default)s")
    add("--baseline", type=Path, help="another build's libnccl-net-braid.so (default: this one, with BRAID_STATS=0)")
    add("--size", default="8", help="of a message (default: %(default)s)")
    add("--rounds", type=positive, default=100, help="default: %(default)s")
    add("--time", type=float, default=0.25, help="seconds for each measurement (default: %(default)s)")
    options = parser.parse_args()
    braid, plugin = (options.prefix.resolve() / name for name in ("bin/braid", "lib/libnccl-net-braid.so"))
    if not braid.is_file():
        parser.error(f"{braid} does not exist; run `scripts/test`, or give --prefix")
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")
    first = (options.baseline.resolve(), {}) if options.baseline else (plugin, {"BRAID_STATS": "0"})
    variants = [
        Variant("baseline", *first),
        Variant("baseline again", *first),
        Variant("counters", plugin, {}, 1),
        Variant("counters and trace", plugin, {}, 5, traced=True),
    ]

    rates: dict[str, list[float]] = {variant.name: [] for variant in variants}
    for number in range(options.rounds):
        for variant in random.Random(number).sample(variants, len(variants)):
            try:
                rates[variant.name].append(message_rate(braid, variant, options.size, options.time))
            except subprocess.CalledProcessError as failure:
                print(f"{variant.name} FAILED: {failure.stderr.strip()}")
                return 1

    rows = [["", "messages/s", "cost", "quartiles", "95% interval of the median", "target"]]
    for variant in variants:
        costs = [100 * (1 - rate / base) for rate, base in zip(rates[variant.name], rates["baseline"], strict=True)]
        low, median, high = statistics.quantiles(costs, method="inclusive")
        margin = 1.58 * (high - low) / len(costs) ** 0.5  # A box plot's notch.
        most = variant.most_percent
        verdict = ""
        if most is not None:
            verdict = "ok" if median + margin < most else "MISS" if median - margin >= most else "unclear"
        figures = [f"{median:.1f}%", f"{low:.1f} to {high:.1f}%", f"{median - margin:.1f} to {median + margin:.1f}%"]
        rate = f"{statistics.median(rates[variant.name]):.0f}"
        rows.append([variant.name, rate, *figures, f"< {most}% {verdict}" if most else ""])
    print(report.table(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
