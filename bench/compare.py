#!/usr/bin/env python3
"""Compares braid with NCCL's sockets and aws-ofi-nccl, under real NCCL on one GPU.

Starting CUDA and NCCL takes longer than measuring, so the ranks of all transports start together and then take turns,
asleep in between. Exit status: 0 if every launch worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import launch
import mps
import rails
import report
import transports
from launch import Failure, Launch, Machine, OutOfTime, positive
from transports import Transport

MOST_MPS_CLIENTS = 48
FAMILIES = ["braid", "sockets", "tuned", "aws"]


def size_list(text: str) -> list[int]:
    if text == "curve":
        # Closer together where NCCL and braid change protocol.
        return sorted({8 * 4**step for step in range(14)} | {2**power for power in range(12, 21)})
    scales = {unit[0]: scale for unit, scale in report.UNITS.items()}
    return sorted({positive(size.rstrip("KMG")) * scales.get(size[-1], 1) for size in text.upper().split(",")})


def tuning_list(text: str) -> list[Transport]:
    return [transports.tuned_sockets(*map(positive, tuning.split("x"))) for tuning in text.split(",")]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    launch.add_options(parser)
    add = parser.add_argument
    add("--ranks", type=positive, default=2, help="default: %(default)s")
    add("--operations", nargs="+", default=["all-reduce", "all-to-all"], metavar="NAME", help="default: %(default)s")
    add("--sizes", type=size_list, default="64,64K,4M,128M", help="or curve, 8 B to 512 MiB (default: %(default)s)")
    add("--starts", type=positive, default=3, help="times that the ranks are started afresh (default: %(default)s)")
    add("--rounds", type=positive, default=3, help="rounds after each start (default: %(default)s)")
    add("--box", type=positive, default=100, metavar="MS", help="time for one measurement (default: %(default)s)")
    add("--timeout", type=positive, default=60, metavar="S", help="for a start or a turn (default: %(default)s)")
    add("--transports", nargs="*", choices=FAMILIES, default=FAMILIES, help="default: all; aws needs --aws")
    add(
        "--tunings",
        type=tuning_list,
        default="2x2,1x1x8,2x1x4",
        help="threads x sockets each, and perhaps x channels (default: %(default)s)",
    )
    add("--aws", type=Path, metavar="FILE", help="aws-ofi-nccl's library; run under isolate.sh to be fair to it")
    add(
        "--variant",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME", "VARIABLE=VALUE"),
        help="also run braid with these variables; an LD_LIBRARY_PATH goes in front of the usual one",
    )
    add("--rails", type=rails.rate_list, metavar="RATES", help="join 2 ranks by rails of these bit/s, as in 8G,2G")
    add("--flows", type=positive, metavar="N", help="cap each flow at this fraction, 1/N, of its rail")
    add("--json", type=Path, metavar="FILE", help="write every sample here, after each round")
    return parser


def choose_transports(options: argparse.Namespace) -> list[Transport]:
    braid = transports.braid(options.prefix)
    known = [braid, transports.sockets(), *options.tunings]
    if options.rails:
        if options.ranks != 2 or (options.aws and len(options.rails) > 1):
            raise ValueError("--rails takes 2 ranks, and with --aws only one rail")
        if len(options.rails) > 1:
            known[1:1] = transports.arrangements(braid, rails.nic_names(len(options.rails)))
    elif options.flows:
        raise ValueError("--flows needs --rails")
    if options.aws:
        known.append(transports.aws_ofi_nccl(options.aws))
    chosen = [transport for transport in known if transport.family in options.transports]
    for name, *assignments in options.variant:
        if "=" in name or not all("=" in assignment for assignment in assignments):
            raise ValueError("--variant takes a name and then VARIABLE=VALUE words")
        chosen.append(transports.variant(name, braid, dict(each.split("=", 1) for each in assignments)))
    if not chosen or len({transport.name for transport in chosen}) < len(chosen):
        raise ValueError("choose at least one transport, and give each a name of its own")
    if len(chosen) * options.ranks > MOST_MPS_CLIENTS:
        raise ValueError(f"MPS serves at most {MOST_MPS_CLIENTS} processes; use fewer transports or ranks")
    if options.rails:
        return [transports.on_nics(transport, rails.nic_names(len(options.rails))) for transport in chosen]
    return chosen


def settings_of(transport: Transport) -> dict[str, str]:
    """What could affect its speed, without the paths of this machine."""
    environment = launch.combine(dict(os.environ), transport.environment)
    ours = re.compile("(NCCL|BRAID|FI|OFI)_")
    return {name: value for name, value in environment.items() if ours.match(name) and "/" not in value}


class Comparison:
    def __init__(
        self, options: argparse.Namespace, program: Path, chosen: list[Transport], network: rails.Network | None
    ) -> None:
        self._network = network
        self._options = options
        self._chosen = chosen
        self._command = [str(program), "--box", str(options.box / 1000), "--operations", *options.operations]
        self._command += ["--sizes", *map(str, options.sizes)]
        self._live: dict[str, Launch] = {}
        self._rounds_run = 0
        self.results = report.Results(
            ranks=options.ranks,
            cpus=len(os.sched_getaffinity(0)),
            box_seconds=options.box / 1000,
            families={transport.name: transport.family for transport in chosen},
            settings={transport.name: settings_of(transport) for transport in chosen},
            rails=options.rails or [],
        )

    def run(self, machine: Machine) -> None:
        began = time.monotonic()
        try:
            for start in range(self._options.starts):
                with ExitStack() as launches:
                    self._start(machine, start, launches)
                    print(f"{time.monotonic() - began:5.1f} s: start {start + 1} is ready", flush=True)
                    for round_ in range(self._options.rounds):
                        self._round(start, round_)
                    self._finish()
        except OutOfTime:
            print("the deadline passed; reporting what was measured")
        self._save()
        print(f"{time.monotonic() - began:5.1f} s: done\n")

    def _start(self, machine: Machine, start: int, launches: ExitStack) -> None:
        self._live = {}
        wrappers = self._network.wrappers() if self._network else []
        for transport in self._chosen:
            with self._dropping_on_failure(transport.name):
                name = f"{transport.name}-start{start + 1}"
                ranks = Launch(machine, name, self._command, self._options.ranks, transport.environment, wrappers)
                self._live[transport.name] = launches.enter_context(ranks)
        for name, ranks in list(self._live.items()):
            with self._dropping_on_failure(name):
                self.results.platform = json.loads(ranks.collect("ready", self._options.timeout)[0])
                if re.search(r"Selected provider is \S*ofi_rxm", ranks.logs()[0]):
                    raise Failure("it chose the slower tcp;ofi_rxm, which would be unfair; run under isolate.sh")

    def _round(self, start: int, round_: int) -> None:
        names = list(self._live)
        # The order rotates, so that no transport always goes first.
        first = self._rounds_run % max(len(names), 1)
        self._rounds_run += 1
        for name in names[first:] + names[:first]:
            with self._dropping_on_failure(name):
                topic = f"round{round_ + 1}"
                before = self._carried()
                self._live[name].tell(topic)
                by_rank = map(json.loads, self._live[name].collect(topic, self._options.timeout))
                for point in zip(*by_rank):
                    slowest = max(point, key=lambda result: float(result["seconds"]))
                    self.results.samples.append(report.Sample(name, start, round_, **slowest))
                totals = self.results.rail_bytes.setdefault(name, [0] * len(before))
                for rail, after in enumerate(self._carried()):
                    totals[rail] += after - before[rail]
        self._save()

    def _carried(self) -> list[int]:
        return self._network.carried() if self._network else []

    def _finish(self) -> None:
        for ranks in self._live.values():
            ranks.end_input()
        for name, ranks in list(self._live.items()):
            with self._dropping_on_failure(name):
                ranks.finish(self._options.timeout)

    @contextmanager
    def _dropping_on_failure(self, name: str) -> Iterator[None]:
        """A transport that fails sits out until the next start."""
        try:
            yield
        except OutOfTime:
            raise
        except Failure as failure:
            print(f"{name} FAILED: {failure}", flush=True)
            self.results.failures.append(f"{name}: {str(failure).splitlines()[0]}")
            if name in self._live:
                self._live.pop(name).stop()

    def _save(self) -> None:
        if self._options.json:
            self.results.save(self._options.json)


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    try:
        chosen = choose_transports(options)
    except ValueError as error:
        parser.error(str(error))
    program = launch.find_program(options.programs, "time-collectives")
    if not program:
        parser.error(f"time-collectives is not in {options.programs}; make builds it where CUDA and NCCL are found")
    if not mps.installed():
        parser.error(f"{mps.CONTROL} is not on the PATH, and without MPS the figures would mean nothing")

    with ExitStack() as stack:
        try:
            network = stack.enter_context(rails.Network(options.rails)) if options.rails else None
            for rail, rate in enumerate(options.rails if network and options.flows else []):
                assert network
                network.cap_flows(rail, rate, rate / options.flows)
        except (rails.Unavailable, Failure) as reason:
            parser.error(str(reason))
        comparison = Comparison(options, program, chosen, network)
        comparison.run(stack.enter_context(launch.open_machine(options.logs, options.deadline)))
    results = comparison.results
    heading = f"{results.ranks} ranks, {results.cpus} CPUs, {results.platform.get('gpu', 'no GPU reached')}"
    if results.rails:
        heading += f", rails of {rails.describe(results.rails)} ({sum(results.rails) / 8e9:.3g} GB/s each way)"
    failures = "\n".join(f"FAILED {failure}" for failure in results.failures)
    print(*filter(None, [heading, report.medians(results), report.ratios(results), failures]), sep="\n\n")
    return 1 if failures or not results.samples else 0


if __name__ == "__main__":
    sys.exit(main())
