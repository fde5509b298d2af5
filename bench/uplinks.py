#!/usr/bin/env python3
"""Compares braid with another net plugin on a modelled RoCE network whose flows collide on four uplinks.

Both run the net calls of ring collectives of 128 MiB on four ranks, over the null verbs library and its model of a
wire. Each seed is another hash for the switches. A run gives the median of its collectives, and the runs take turns.
Exit status: 0 if every run worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import null_verbs
import report
from launch import positive, staged_plugin

# The first uplink's share of full speed.
WIRES = {"collisions": 1.0, "one uplink at a quarter": 0.25}
QUEUE_PAIRS = (1, 2, 4, 8, 16)

Variant = tuple[Path, dict[str, str]]


def run(options: argparse.Namespace, variant: Variant, seed: int, slow_share: float) -> float:
    plugin, settings = variant
    wire = {"NULL_VERBS_GPU": "1", "NULL_VERBS_WIRE": f"{seed} {slow_share}"}
    environment = null_verbs.environment(options.build, nics=8, roce=True) | wire | settings
    command = [str(null_verbs.folder(options.build) / "rings"), str(plugin), str(options.time), str(options.channels)]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return float(statistics.median(json.loads(output)))


def cell(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def compare(options: argparse.Namespace) -> Iterator[list[str]]:
    libraries = null_verbs.folder(options.build) / ".libs"
    ours: dict[str, Variant] = {
        "braid on mlx5": (options.plugin, {"LD_PRELOAD": f"{libraries}/libibverbs.so {libraries}/libnull-mlx5.so"}),
        "braid on other NICs": (options.plugin, {}),
    }
    peers: dict[str, Variant] = {
        f"peer, {count} queue pairs": (options.peer, {"NCCL_IB_QPS_PER_CONNECTION": str(count)})
        for count in (QUEUE_PAIRS if options.peer else ())
    }
    variants = ours | peers
    yield ["median and range over seeds", "Gb/s", *(["against the default", "against the best"] if peers else [])]
    for wire, slow_share in WIRES.items():
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        rounds = [[run(options, variant, seed, slow_share) for variant in variants.values()] for seed in seeds]
        rates = {name: [each[place] for each in rounds] for place, name in enumerate(variants)}
        theirs = [rates[name] for name in peers]
        rivals = [theirs[0], max(theirs, key=statistics.fmean)] if theirs else []
        for name, own in rates.items():
            ratios = [cell([a / b for a, b in zip(own, rival)], 2) if name in ours else "" for rival in rivals]
            yield [f"{wire}: {name}", cell(own, 1), *ratios]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build/plain"), help="where `make check` ran (default: %(default)s)")
    add("--peer", type=Path, metavar="LIBRARY", help="a net plugin that follows NCCL_IB_QPS_PER_CONNECTION")
    add("--seeds", type=positive, default=9, help="how many (default: %(default)s)")
    add("--first-seed", type=positive, default=1, help="default: %(default)s")
    add("--channels", type=positive, default=2, help="default: %(default)s")
    add("--time", type=float, default=1, help="seconds for each run (default: %(default)s)")
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.plugin = staged_plugin(parser, options.build)
    try:
        print(report.table(list(compare(options))))
    except (subprocess.CalledProcessError, FileNotFoundError) as failure:
        print(f"FAILED: {failure}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
