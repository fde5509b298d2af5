#!/usr/bin/env python3
"""Has `braid tune sweep` write rules for all-reduce on one GPU, and then measures afresh with and without them.

Exit status: 0 if every launch worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import launch
import report
import transports
from launch import Environment, Failure, Launch, Machine, positive

SIZES = "-b 256 -e 1M -f 2 -w 10 -n 60".split()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    launch.add_options(parser, gpu=False)
    add = parser.add_argument
    add("--nccl-tests", type=Path, required=True, metavar="DIR", help="the binaries of nccl-tests, built with MPI")
    add("--ranks", type=positive, default=4, help="default: %(default)s")
    add("--rounds", type=positive, default=5, help="of the sweep, and of what follows (default: %(default)s)")
    add("--transport", choices=["sockets", "braid"], default="sockets", help="default: %(default)s")
    options = parser.parse_args()
    if not options.prefix:
        parser.error("--prefix is needed")
    return options


class Trial:
    def __init__(self, options: argparse.Namespace, machine: Machine) -> None:
        self._machine = machine
        self._ranks: int = options.ranks
        self._rounds: int = options.rounds
        self._prefix: Path = options.prefix.resolve()
        self._tune = [str(self._prefix / "bin/braid"), "tune"]
        self._job = launch.mpirun([str(options.nccl_tests.resolve() / "all_reduce_perf"), *SIZES], options.ranks)
        transport = transports.braid(self._prefix) if options.transport == "braid" else transports.sockets()
        self._environment = launch.NCCL_TESTS | transport.environment

    def sweep(self) -> Path:
        rules, state = (self._machine.folder / name for name in ("rules.csv", "sweep.csv"))
        choices = ["--protocols", "ll,simple", "--rounds", str(self._rounds), "--state", str(state), "-o", str(rules)]
        # nccl-tests prints the real host's name, and NCCL counts each rank as a node.
        choices += ["--nodes", str(self._ranks)]
        self._run("sweep", [*self._tune, "sweep", *choices, "--", *self._job], {})
        return rules

    def compare(self, rules: Path) -> list[list[str]]:
        library = self._prefix / "lib/libnccl-tuner-braid.so"
        sides = [
            ("default", {"NCCL_TUNER_PLUGIN": "none"}),
            ("tuned", {"NCCL_TUNER_PLUGIN": str(library), "NCCL_TUNER_CONFIG_FILE": str(rules)}),
        ]
        times: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for round_ in range(self._rounds):
            for name, environment in sides[:: -1 if round_ % 2 else 1]:
                log = self._run(f"{name}{round_ + 1}", self._job, environment)
                shown = subprocess.run([*self._tune, "show", "--json", log], check=True, stdout=subprocess.PIPE)
                for row in json.loads(shown.stdout)["runs"][0]["rows"]:
                    times[row["bytes"]][name].append(row["time_us"])

        rows = [["µs: median (range)", "default", "with the rules", "gain"]]
        for size, both in times.items():
            before, after = both["default"], both["tuned"]
            cells = [f"{statistics.median(one):.0f} ({min(one):.0f} to {max(one):.0f})" for one in (before, after)]
            rows.append([report.size_name(size), *cells, f"{statistics.median(before) / statistics.median(after):.2f}"])
        return rows

    def _run(self, name: str, command: list[str], environment: Environment) -> Path:
        with Launch(self._machine, name, command, 1, self._environment | environment) as job:
            job.finish(float("inf"))
            return job.log_file(0)


def main() -> int:
    options = parse_options()
    with launch.open_machine(options.logs, options.deadline) as machine:
        trial = Trial(options, machine)
        try:
            rules = trial.sweep()
            print(rules.read_text(), flush=True)
            print(report.table(trial.compare(rules)))
        except Failure as failure:
            print(f"FAILED: {failure}")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
