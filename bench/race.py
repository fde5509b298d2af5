#!/usr/bin/env python3
"""Races braid against the vendors' transports, under real NCCL on one GPU, over emulated NICs that reach its memory.

  ib       NCCL's own transport, on a clean wire
  uplinks  the same with each of --queue-pairs, on four shared uplinks; each round has another hash
  cut      NCCL's failover, from 2.30 on, while one of two NICs is cut and repaired
  efa      aws-ofi-nccl's RDMA protocol on the real efa provider, with four NICs
  cxi      its SENDRECV protocol on the real cxi provider; this NIC has no model of the wire

Every figure is modelled: tests/standin/track/main.cpp says how. The transports take turns as in compare.py.
Exit status: 0 if every launch worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import compare
import emulated
import launch
import mps
import report
import transports
from emulated import Track
from launch import Environment, Failure, Launch, Machine, combine, positive
from transports import Transport
from uplinks import cell

NCCL_FAILOVER = {"NCCL_IB_RESILIENCY_PORT_FAILOVER": "1", "NCCL_IB_RESILIENCY_PORT_RECOVERY": "1"}
PAYLOAD_BYTES = report.MIB  # More than probes and acknowledgements bring.
RECOVERED = 0.9  # Of the bandwidth before the cut.
RECOVERY_SECONDS = 15


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    launch.add_options(parser)
    add = parser.add_argument
    add("race", choices=["ib", "uplinks", "cut", "efa", "cxi"])
    add("--ranks", type=int, choices=range(2, 9), default=2, metavar="N", help="up to 8 (default: %(default)s)")
    add("--operations", nargs="+", default=["all-reduce", "all-gather", "all-to-all"], metavar="NAME")
    add("--sizes", type=compare.size_list, default="8,64K,4M,128M", help="or curve (default: %(default)s)")
    add("--starts", type=positive, default=1, help="times that the ranks are started afresh (default: %(default)s)")
    add("--rounds", type=positive, default=5, help="rounds, or cuts, after each start (default: %(default)s)")
    add("--box", type=positive, default=20, metavar="MS", help="time for one measurement (default: %(default)s)")
    add("--timeout", type=positive, default=60, metavar="S", help="for a start or a turn (default: %(default)s)")
    add("--gigabits", type=int, choices=[25, 100], default=100, help="of a link (default: %(default)s)")
    add("--slow", type=float, default=1, metavar="SHARE", help="of its speed, for one uplink or one NIC of one host")
    add(
        "--queue-pairs",
        nargs="*",
        default=["4", "4s", "16", "16s"],
        metavar="N",
        help="with an s, NCCL splits each message over them (default: %(default)s)",
    )
    add("--ack-timeouts", nargs="+", default=["20", "14"], metavar="N", help="NCCL's in a cut (default: %(default)s)")
    add("--aws", type=Path, metavar="FILE", help="aws-ofi-nccl's library")
    add("--libfabric", type=Path, metavar="DIR", help="the prefix of one with the provider, CUDA and GDRCopy")
    add("--variant", action="append", nargs="+", default=[], metavar=("NAME", "VARIABLE=VALUE"), help="of braid")
    add("--json", type=Path, metavar="FILE", help="write every sample here, after each round")
    parser.set_defaults(rails=None)  # For Comparison.
    return parser


def ours(options: argparse.Namespace, nics: Environment, settings: Environment) -> list[Transport]:
    braid = transports.variant("braid", transports.braid(options.prefix), combine(nics, settings))
    variants = ((name, dict(word.split("=", 1) for word in words)) for name, *words in options.variant)
    return [braid, *(transports.variant(name, braid, own) for name, own in variants)]


def on_verbs(options: argparse.Namespace, track: Track) -> list[Transport]:
    tunings: dict[str, Environment] = {"nccl": {}}
    if options.race == "uplinks":
        for count in options.queue_pairs:
            split = {"NCCL_IB_SPLIT_DATA_ON_QPS": str(int(count.endswith("s")))}
            tunings[f"nccl-{count}"] = {"NCCL_IB_QPS_PER_CONNECTION": count.rstrip("s")} | split
    elif options.race == "cut":
        tunings = {f"nccl-timeout-{each}": NCCL_FAILOVER | {"NCCL_IB_TIMEOUT": each} for each in options.ack_timeouts}
    # NCCL 2.28.9 crashes as it chooses a GIN for a NIC that is not mlx5.
    nccl = track.verbs | {"NCCL_NET": "IB", "NCCL_NET_PLUGIN": "none", "NCCL_GIN_TYPE": "0"}
    peers = [Transport(name, "peer", nccl | tuning) for name, tuning in tunings.items()]
    return ours(options, track.verbs, {"BRAID_BACKEND": "ib"}) + peers


def aws(options: argparse.Namespace, nics: Environment, settings: Environment) -> Transport:
    plugin = {"NCCL_NET": "Libfabric", "NCCL_NET_PLUGIN": str(options.aws.resolve())}
    return Transport("aws-ofi-nccl", "peer", nics | plugin | settings)


def on_efa(options: argparse.Namespace, track: Track, machine: Machine, stack: ExitStack) -> list[Transport]:
    device = track.wire | {"EFA_DEVICE_NICS": "4", "EFA_DEVICE_GENERATION": "in-order"}
    nics = stack.enter_context(emulated.efa(options.programs, options.libfabric, device))
    no_topology = machine.folder / "no-topology.xml"
    no_topology.write_text('<system version="1">\n</system>\n')
    theirs = {
        "OFI_NCCL_PROTOCOL": "RDMA",
        # It joins the NICs that hwloc shows beside a GPU, and would describe those to NCCL from /sys.
        "HWLOC_XMLFILE": str(Path(__file__).resolve().with_name("efa_host.xml")),
        "NCCL_TOPO_FILE": str(no_topology),
        "OFI_NCCL_NET_LATENCY": "75",  # As its platform layer would say, and as braid does.
    }
    joined = {"BRAID_NICS": "+".join(f"efa_{nic}" for nic in range(4))}
    return [*ours(options, nics, joined), aws(options, nics, theirs)]


def on_cxi(options: argparse.Namespace, bus: Environment, stack: ExitStack) -> list[Transport]:
    device = bus | {"CXI_DEVICE_NICS": "1", "CXI_DEVICE_PERIOD": "0", "NCCL_PROTO": "^LL128"}
    nics = stack.enter_context(emulated.cxi(options.programs, options.libfabric, device))
    theirs = {"OFI_NCCL_PROTOCOL": "SENDRECV", "FI_PROVIDER": "cxi", "FI_CXI_DISABLE_HOST_REGISTER": "1"}
    return [*ours(options, nics, {}), aws(options, nics, theirs)]


def require_direct(ranks: Launch) -> None:
    if not re.search("via NET/.*/GDRDMA", ranks.logs()[0]):
        raise ranks.failure("NCCL does not let it reach GPU memory")


class Race(compare.Comparison):
    def __init__(self, options: argparse.Namespace, program: Path, chosen: list[Transport], track: Track) -> None:
        super().__init__(options, program, chosen, None)
        self._track = track
        self.packets = 0
        self.seconds_late = 0.0

    def _start(self, machine: Machine, start: int, launches: ExitStack) -> None:
        super()._start(machine, start, launches)
        for name, ranks in list(self._live.items()):
            with self._dropping_on_failure(name):
                require_direct(ranks)

    def _round(self, start: int, round_: int) -> None:
        if self._options.race == "uplinks":
            before = self._track.tell(f"uplinks {start * self._options.rounds + round_ + 1} {self._options.slow}")
        else:
            before = self._track.tell(f"slow 0 0 {self._options.slow}")
        super()._round(start, round_)
        after = self._track.tell("count")
        self.packets += after["packets"] - before["packets"]
        self.seconds_late += after["late"] - before["late"]


def ratios(results: report.Results) -> Iterator[list[str]]:
    """Each round's time of braid's over the peer's. The best peer is the one with the least median."""
    peers = [name for name, family in results.families.items() if family == "peer"]
    names = [name for name in results.families if name not in peers]
    rivals = [peers[0], *["the best"] * (len(peers) > 1)]
    yield ["time, median and range", *(f"{name} / {rival}" for name in names for rival in rivals)]
    for operation, size in results.points():
        times: dict[str, dict[tuple[int, int], float]] = {name: {} for name in results.families}
        for sample in results.samples:
            if (sample.operation, sample.bytes) == (operation, size):
                times[sample.transport][sample.start, sample.round] = sample.seconds
        best = min(peers, key=lambda name: statistics.median(times[name].values() or [float("inf")]))
        row = [f"{operation} {report.size_name(size)}"]
        for name in names:
            for rival in [peers[0], best][: len(rivals)]:
                paired = [own / times[rival][turn] for turn, own in times[name].items() if turn in times[rival]]
                row.append(cell(paired, 2) if paired else "-")
        yield row


@dataclass(frozen=True)
class Outage:
    pause: float
    before: float  # GB/s.
    during: float
    after: float
    back_in: float | None  # Seconds from the repair until the bandwidth has recovered.


class Stream:
    """Keeps the ranks busy with rounds of one operation, and watches what arrives at the first host."""

    def __init__(self, ranks: Launch, track: Track, timeout: float) -> None:
        self._ranks = ranks
        self._track = track
        self._timeout = timeout
        self._asked = 0
        self._rates: list[float] = []
        self._moved = (time.monotonic(), self._arrived())
        self._longest_gap = 0.0

    def cut_and_repair(self) -> Outage:
        before = self._measure()
        self._longest_gap = 0
        self._track.tell("cut 0 0")
        during = self._measure()
        pause = self._longest_gap
        self._track.tell("repair 0 0")
        repaired = time.monotonic()
        self._run_until(lambda: self._rates[-1] > RECOVERED * before or time.monotonic() > repaired + RECOVERY_SECONDS)
        back_in = time.monotonic() - repaired if self._rates[-1] > RECOVERED * before else None
        return Outage(pause, before, during, self._measure(), back_in)

    def _arrived(self) -> int:
        return sum(self._track.tell("count")["bytes"][0])

    def _measure(self) -> float:
        """The rounds that were under way, or that a change may still disturb, are left out."""
        first = self._asked + 8
        self._run_until(lambda: len(self._rates) >= first + 5)
        return statistics.median(self._rates[first:])

    def _run_until(self, done: Callable[[], bool]) -> None:
        self._ranks.wait(lambda: self._watch() and done(), self._timeout)

    def _watch(self) -> bool:
        while results := self._ranks.published(f"round{len(self._rates)}"):
            self._rates.append(min(each["bytes"] / each["seconds"] / 1e9 for (each,) in map(json.loads, results)))
        while self._asked < len(self._rates) + 2:
            self._ranks.tell(f"round{self._asked}")
            self._asked += 1
        now, total = time.monotonic(), self._arrived()
        self._longest_gap = max(self._longest_gap, now - self._moved[0])
        if total > self._moved[1] + PAYLOAD_BYTES:
            self._moved = (now, total)
        return True


def cuts(options: argparse.Namespace, program: Path, chosen: list[Transport], track: Track, machine: Machine) -> int:
    """One transport after the other, since a cut would be felt by those that sleep."""
    command = [str(program), "--box", str(options.box / 1000), "--operations", options.operations[0]]
    command += ["--sizes", str(options.sizes[-1])]
    rows = [["median and range", "cuts", "pause, s", "GB/s before", "during", "after", "back in, s"]]
    failed = False
    for transport in chosen:
        seen: list[Outage] = []
        try:
            with Launch(machine, transport.name, command, options.ranks, transport.environment) as ranks:
                ranks.collect("ready", options.timeout)
                require_direct(ranks)
                stream = Stream(ranks, track, options.timeout)
                while len(seen) < options.rounds and all(each.back_in is not None for each in seen):
                    seen.append(stream.cut_and_repair())
                    print(transport.name, seen[-1], flush=True)
                ranks.finish(options.timeout)
        except Failure as failure:
            print(f"{transport.name} FAILED: {failure}", flush=True)
            track.tell("repair 0 0")
            failed = True
        figures = zip(*((each.pause, each.before, each.during, each.after) for each in seen))
        returns = [each.back_in for each in seen if each.back_in is not None]
        back = cell(returns, 2) if returns and len(returns) == len(seen) else f"over {RECOVERY_SECONDS}"
        if seen:
            rows.append([transport.name, str(len(seen)), *(cell(list(each), 2) for each in figures), back])
    print(report.table(rows))
    return int(failed)


def run(options: argparse.Namespace, program: Path, stack: ExitStack) -> int:
    machine = stack.enter_context(launch.open_machine(options.logs, options.deadline))
    bus = stack.enter_context(emulated.gpu_bus(options.programs, machine))
    nics = {"efa": 4, "cut": 2}.get(options.race, 1)
    track = stack.enter_context(Track(options.programs, nics, options.gigabits, bus))
    if options.race == "efa":
        chosen = on_efa(options, track, machine, stack)
    else:
        chosen = on_cxi(options, bus, stack) if options.race == "cxi" else on_verbs(options, track)
    if options.race == "cut":
        return cuts(options, program, chosen, track, machine)
    if len(chosen) * options.ranks >= compare.MOST_MPS_CLIENTS:
        raise Failure(f"MPS serves at most {compare.MOST_MPS_CLIENTS} processes; use fewer transports or ranks")

    race = Race(options, program, chosen, track)
    race.run(machine)
    results = race.results
    print(f"{options.race}, modelled: {results.ranks} ranks, {results.cpus} CPUs, {results.platform}")
    if race.packets:
        print(f"on average a packet was in place {1e6 * race.seconds_late / race.packets:.1f} µs after its arrival")
    print(report.medians(results), report.table(list(ratios(results))), sep="\n\n")
    for failure in results.failures:
        print(f"FAILED {failure}")
    return 1 if results.failures or not results.samples else 0


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    program = launch.find_program(options.programs, "time-collectives")
    if not program:
        parser.error(f"time-collectives is not in {options.programs}; make builds it where CUDA and NCCL are found")
    if not mps.installed():
        parser.error(f"{mps.CONTROL} is not on the PATH, and the emulated NICs reach GPU memory only under MPS")
    if options.race in ("efa", "cxi") and not (options.aws and options.libfabric):
        parser.error(f"{options.race} needs --aws and --libfabric")
    if not 0 < options.slow <= 1:
        parser.error("--slow takes a share above 0, and up to 1")
    if any("=" in name or not all("=" in word for word in words) for name, *words in options.variant):
        parser.error("--variant takes a name and then VARIABLE=VALUE words")
    try:
        with ExitStack() as stack:
            return run(options, program, stack)
    except emulated.NotBuilt as reason:
        parser.error(str(reason))
    except Failure as failure:
        print(f"FAILED: {failure}")
    return 1


if __name__ == "__main__":
    sys.exit(main())
