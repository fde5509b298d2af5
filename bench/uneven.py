#!/usr/bin/env python3
"""Measures braid's bandwidth over uneven rails, as a share of their sum. Needs root and no GPU.

Each run is `braid bench`, which verifies the data, between two fresh network namespaces, with all rails joined into one
device. Cases and movers take turns. The share is payload over the shaped rate: headers count against braid.
Exit status: 0 if every run worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import math
import os
import re
import statistics
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import launch
import rails
import report
from launch import Failure, Launch, Machine, OutOfTime, find_braid, positive

TARGET = 0.9
MOVERS = ["write", "tagged"]
RENDEZVOUS = f"{rails.address(0, 0)}:18515"
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Case:
    gigabits: list[float]  # The rails while they are measured.
    at_first: list[float] | None = None  # The rails that the same connection has learnt before.


CASES = {
    "four-to-one": Case([8, 2]),
    "one-at-a-tenth": Case([3, 3, 3, 0.3]),
    "slowed": Case([5, 1], at_first=[5, 5]),
}


@dataclass(frozen=True)
class Run:
    case: str
    mover: str
    rates: list[float]
    gigabytes_per_second: float
    rail_bytes: list[int]  # With the ping-pong that `braid bench` plays before it streams.

    @property
    def share(self) -> float:
        return self.gigabytes_per_second * 8e9 / sum(self.rates)


def above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    rates = (f"{name}: {rails.describe(scaled(case.gigabits, 1))}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="\n".join(rates), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    launch.add_options(parser, gpu=False)
    add = parser.add_argument
    add("--scale", type=above_zero, default=1, help="multiplies every rate (default: %(default)s)")
    add("--cases", nargs="+", choices=CASES, default=list(CASES), help="default: all")
    add("--movers", nargs="+", choices=MOVERS, default=MOVERS, help="default: both")
    add("--rounds", type=positive, default=5, help="default: %(default)s")
    add("--time", type=above_zero, default=1, metavar="S", help="least time for a measurement (default: %(default)s)")
    add("--size", default="1M", help="of a message (default: %(default)s)")
    add("--depth", type=positive, default=8, help="messages in flight (default: %(default)s, as under NCCL)")
    add("--json", type=Path, metavar="FILE", help="write every run here")
    return parser


def scaled(gigabits: list[float], scale: float) -> list[float]:
    return [rate * scale * 1e9 for rate in gigabits]


def measure(machine: Machine, options: argparse.Namespace, program: str, name: str, mover: str, round_: int) -> Run:
    case = CASES[name]
    rates = scaled(case.gigabits, options.scale)
    # One connection serves all sizes, so the rails can change between two measurements of the same size.
    sizes = ",".join([options.size] * (2 if case.at_first else 1))
    plan = f"--rounds 1 --sizes {sizes} --time {options.time} --depth {options.depth}".split()
    label = f"{name}-{mover}-round{round_ + 1}"
    output = machine.folder / f"{label}.json"
    # The figures go to a file of their own, apart from the log.
    script = f"""
        output=$1; program=$2; shift 2
        if [ "$RANK" = 0 ]; then exec "$program" bench --listen {RENDEZVOUS}; fi
        exec "$program" bench --connect {RENDEZVOUS} --json "$@" >"$output"
    """
    command = ["sh", "-c", script, "sh", str(output), program, *plan]
    patience = PATIENCE_SECONDS + 10 * options.time

    with rails.Network(scaled(case.at_first or case.gigabits, options.scale)) as network:
        environment = {"BRAID_NICS": "+".join(network.nics), "BRAID_MOVER": mover}
        with Launch(machine, label, command, len(rails.HOSTS), environment, network.wrappers()) as ends:
            if case.at_first:
                ends.wait(lambda: bool(re.search("(?m)^round 1/1 ", ends.logs()[1])), patience)
                for rail, rate in enumerate(rates):
                    network.shape(rail, rate)
            before = network.carried()
            ends.finish(patience)
        carried = [now - then for now, then in zip(network.carried(), before)]
    last = json.loads(output.read_text())["plugins"][0]["sizes"][-1]
    return Run(name, mover, rates, last["gigabytes_per_second"]["median"], carried)


def summary(runs: list[Run]) -> str:
    rows = [["case", "mover", "rails", "runs", "GB/s", "share", "least", "most", "% on each rail", f"≥ {TARGET:.0%}"]]
    for case, mover in dict.fromkeys((run.case, run.mover) for run in runs):
        alike = [run for run in runs if (run.case, run.mover) == (case, mover)]
        shares = [run.share for run in alike]
        median = statistics.median(shares)
        speed = statistics.median(run.gigabytes_per_second for run in alike)
        rows.append(
            [case, mover, rails.describe(alike[0].rates), str(len(alike)), f"{speed:.3f}"]
            + [f"{share:.1%}" for share in (median, min(shares), max(shares))]
            + [report.split([sum(rail) for rail in zip(*(run.rail_bytes for run in alike))])]
            + ["ok" if median >= TARGET else "MISS"]
        )
    return report.table(rows)


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    program = find_braid(parser, options.prefix)

    turns = [(case, mover) for case in options.cases for mover in options.movers]
    schedule = [(*turn, round_) for round_ in range(options.rounds) for turn in turns]
    runs: list[Run] = []
    failed = False
    with launch.open_machine(options.logs, options.deadline, gpu=False) as machine:
        for case, mover, round_ in schedule:
            label = f"round {round_ + 1}, {case}, {mover}"
            try:
                runs.append(measure(machine, options, str(program), case, mover, round_))
                print(f"{label}: {runs[-1].share:.1%}", flush=True)
            except rails.Unavailable as reason:
                parser.error(str(reason))
            except OutOfTime:
                print("the deadline passed; reporting what was measured")
                break
            except Failure as failure:
                print(f"{label} FAILED: {failure}", flush=True)
                failed = True
    if options.json:
        options.json.write_text(json.dumps([asdict(run) | {"share": run.share} for run in runs]) + "\n")
    print(f"\n{len(os.sched_getaffinity(0))} CPUs, {options.depth} messages of {options.size} in flight. Medians.")
    print(f"With an MTU of {rails.MTU}, headers leave at most {rails.PAYLOAD_SHARE:.1%}.\n\n{summary(runs)}")
    return 1 if failed or not runs else 0


if __name__ == "__main__":
    sys.exit(main())
