#!/usr/bin/env python3
"""Compares braid with another net plugin on a modelled RoCE network, first clean and then with four shared uplinks.

Both make the net calls of ring collectives over the null verbs library and its model of a wire. On the clean wire one
rank sends one message at a time. On the uplinks four ranks send 128 MiB each, and each seed is another hash for the
switches. A run gives the median of its collectives, and the runs take turns.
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
CLEAN_SIZES = (8, 1000, 16 * report.KIB, 128 * report.KIB, 768 * report.KIB, 4 * report.MIB)
MESSAGES = 128  # In a collective of the driver's.

Variant = tuple[Path, dict[str, str]]


def time_each(options: argparse.Namespace, variant: Variant, wire: str, shape: tuple[int, int, int, int]) -> float:
    """Returns the seconds for one message of a rank. The shape is ranks, channels, bytes and messages in flight."""
    plugin, settings = variant
    environment = null_verbs.environment(options.build, nics=8, roce=True) | settings
    environment |= {"NULL_VERBS_GPU": "1", "NULL_VERBS_WIRE": wire}
    command = [str(part) for part in (null_verbs.folder(options.build) / "rings", plugin, options.time, *shape)]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return float(statistics.median(json.loads(output))) / MESSAGES


def gigabits(options: argparse.Namespace, variant: Variant, seed: int, slow_share: float) -> float:
    return 8e-9 * report.MIB / time_each(options, variant, f"{seed} {slow_share}", (4, options.channels, report.MIB, 4))


def cell(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def on_clean_wire(options: argparse.Namespace) -> Iterator[list[str]]:
    plugins = [options.plugin, *filter(None, [options.peer])]
    yield ["clean, median and range", "braid, µs", *(["peer, µs", "ratio"] if options.peer else [])]
    brief = argparse.Namespace(**vars(options) | {"time": options.time / 5})
    for size in CLEAN_SIZES:
        shape = (1, 1, size, 1)
        rounds = [[1e6 * time_each(brief, (plugin, {}), "1 1", shape) for plugin in plugins] for _ in range(5)]
        ratio = [cell([ours / theirs for ours, theirs in rounds], 3)] if options.peer else []
        yield [report.size_name(size), *(cell(list(times), 2) for times in zip(*rounds)), *ratio]


def on_uplinks(options: argparse.Namespace) -> Iterator[list[str]]:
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
        rounds = [[gigabits(options, variant, seed, slow_share) for variant in variants.values()] for seed in seeds]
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
        for measurement in (on_clean_wire, on_uplinks):
            print(report.table(list(measurement(options))), end="\n\n")
    except (subprocess.CalledProcessError, FileNotFoundError) as failure:
        print(f"FAILED: {failure}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
