#!/usr/bin/env python3
"""Measures what one rank costs as its peers grow to thousands, and compares that with the targets.

Each figure is the median of runs of many-peers, with its range. The runs of one comparison take turns. TCP is real,
on loopback. The verbs NIC is a stand-in and the EFA one is emulated, so their CPU time counts as the rank's.
Exit status: 0 if every run worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rails
import report
from launch import Failure, positive, staged_plugin

Figures = dict[str, Any]
Row = list[str]

FEW_PEERS = 64
BUSY_PEERS = 1024
MOST_EFA_PEERS = 512  # All share one emulated NIC, which has 2,048 queue pairs.
SMALL = ["--bytes", "8192"]
# Packets vanish, and neither host sees a link go down. Classic BPF's 2 means "drop".
BLACK_HOLE = "tc qdisc add dev rail0 clsact && tc filter add dev rail0 ingress bpf da bytecode '1,6 0 0 2'"


@dataclass
class Bench:
    """One back end."""

    command: list[str]
    settings: dict[str, str]
    runs: int
    most_peers: int
    on_two_rails: dict[str, str] = field(default_factory=dict)  # Empty if its NICs cannot be cut.

    def run(self, peers: int, *flags: str, settings: dict[str, str] | None = None) -> Figures:
        command = [*self.command, "--peers", str(peers), *flags]
        run = subprocess.run(command, env=os.environ | self.settings | (settings or {}), capture_output=True, text=True)
        if run.returncode != 0:
            raise Failure(f"{peers} peers, {' '.join(flags)}: {run.stderr.strip()}")
        return dict(json.loads(run.stdout))

    def repeat(self, *runs: Callable[[], Figures]) -> list[Sequence[Figures]]:
        return list(zip(*([run() for run in runs] for _ in range(self.runs))))

    def cut(self, *flags: str) -> Figures:
        with rails.Network([100e9, 100e9]) as network:
            hub, peers = (network.namespace(host) for host in rails.HOSTS)
            cut = " && ".join(f'nsenter --net={host} sh -c "{BLACK_HOLE}"' for host in (hub, peers))
            places = ["--hub-network", hub, "--peer-network", peers, "--stream", "5", "--disturb", cut]
            settings = {"BRAID_NICS": "rail0+rail1", "NCCL_SOCKET_IFNAME": "rail"} | self.on_two_rails
            figures = self.run(BUSY_PEERS, *SMALL, *places, *flags, settings=settings)
        if figures["failovers"] == 0:
            raise Failure("the cut caused no failover")
        return figures


def row(name: str, values: Sequence[float], most: float | None = None, digits: int = 2) -> Row:
    median = statistics.median(values)
    verdict = "" if most is None else f"≤ {most:g} {'ok  ' if median <= most else 'MISS'}"
    return [name, f"{median:.{digits}f}", f"{min(values):.{digits}f} to {max(values):.{digits}f}", verdict]


def ratios(over: Sequence[float], under: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(over, under, strict=True)]


def growth(bench: Bench) -> Iterator[Row]:
    counts = (FEW_PEERS, bench.most_peers)
    few, many = bench.repeat(lambda: bench.run(counts[0], *SMALL), lambda: bench.run(counts[1], *SMALL))
    costs = []
    for peers, runs in zip(counts, (few, many)):
        costs.append([1e6 * (run["set_up_cpu_seconds"] + run["close_cpu_seconds"]) / peers for run in runs])
        yield row(f"set-up and close, µs for each of {peers} peers", costs[-1], digits=0)
    yield row("  ratio", ratios(costs[1], costs[0]), 1.5)
    yield row("  false failovers in all runs", [sum(run["false_failovers"] for run in (*few, *many))], 0, 0)


def footprint(bench: Bench) -> Iterator[Row]:
    peers = min(BUSY_PEERS, bench.most_peers)
    (runs,) = bench.repeat(lambda: bench.run(peers, "--idle", "4"))
    # The peers share four processes. In a real job each has its own, and so a control socket.
    descriptors = [run["usage"]["descriptors"] / peers + 1 for run in runs]
    yield row(f"all-to-all of 64 KiB, descriptors for each of {peers} peers", descriptors, 4)
    yield row("  KiB for each", [run["usage"]["resident_bytes"] / peers / report.KIB for run in runs], 256, 0)
    yield row("  idle, % of a core", [100 * run["idle_share"] for run in runs], 0.2)


def communicators(bench: Bench) -> Iterator[Row]:
    flags = [*SMALL, "--processes", "8", "--communicators"]
    one, fifty = bench.repeat(lambda: bench.run(8, *flags, "1"), lambda: bench.run(8, *flags, "50"))
    memory = [[run["usage"]["resident_bytes"] / report.MIB for run in runs] for runs in (one, fifty)]
    yield row("50 communicators over 8 peers, MiB", memory[1], digits=1)
    yield row("  against one", ratios(memory[1], memory[0]), 3, 1)
    yield row("  TCP connections", [run["usage"]["tcp_connections"] for run in fifty], digits=0)
    yield row("  TCP connections of one", [run["usage"]["tcp_connections"] for run in one], digits=0)


def failover(bench: Bench) -> Iterator[Row]:
    if not bench.on_two_rails:
        raise rails.Unavailable("these NICs have no rails to cut")
    plain, probed = bench.repeat(bench.cut, lambda: bench.cut("--probe-lock"))
    pauses = [run["longest_round_seconds"] - run["usual_round_seconds"] for run in plain]
    yield row(f"one of two rails cut, {BUSY_PEERS} peers, pause in s", pauses, 1.5)
    for key, name in (("set_up_holds", "set-up"), ("stream_holds", "failover")):
        yield row(f"longest hold of a data call in {name}, µs", [run[key]["longest_us"] for run in probed], 100, 0)
        yield row("  % of holds over 100 µs", [100 * r[key]["over_100_us"] / max(r[key]["count"], 1) for r in probed])


MEASUREMENTS = {each.__name__: each for each in (growth, footprint, communicators, failover)}


def make_bench(options: argparse.Namespace, plugin: Path, scratch: str) -> Bench:
    command = [str(options.build / "bench/many-peers"), str(plugin)]
    if options.backend == "tcp":
        settings = {"BRAID_BACKEND": "tcp"}
        return Bench(command, settings | {"BRAID_NICS": "lo"}, options.runs, options.peers, settings)
    if options.backend == "ib":
        library = options.build / "tests/standin/verbs/.libs/libverbs.so"
        settings = {"BRAID_BACKEND": "ib", "NCCL_IBVERBS_LIB": str(library), "NCCL_SOCKET_IFNAME": "lo"}
        settings |= {"STANDIN_NICS": "a", "STANDIN_SYSFS": scratch}
        return Bench(command, settings, options.runs, options.peers, {"STANDIN_NICS": "rail0;rail1"})
    with_device = Path(__file__).resolve().parents[1] / "tests/standin/efa/with-device"
    settings = {"TEST_BUILDDIR": str(options.build), "EFA_DEVICE_NICS": "1"}
    # Each peer has an endpoint, whose queues would take most of this machine's memory at their usual size.
    settings |= {"FI_EFA_TX_SIZE": "256", "FI_EFA_RX_SIZE": "256"}
    peers = min(options.peers, MOST_EFA_PEERS)
    return Bench([str(with_device), str(options.libfabric), *command], settings, options.runs, peers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build/plain"), help="where `make check` ran (default: %(default)s)")
    add("--backend", choices=["tcp", "ib", "efa"], default="tcp", help="default: %(default)s")
    add("--libfabric", type=Path, default=Path("build/libfabric-2.6"), help="for efa (default: %(default)s)")
    add("--peers", type=positive, default=4096, help="the most (default: %(default)s)")
    add("--runs", type=positive, default=5, help="default: %(default)s")
    add("--only", choices=MEASUREMENTS, action="append", help="may be repeated (default: all)")
    options = parser.parse_args()
    options.build = options.build.resolve()
    plugin = staged_plugin(parser, options.build)

    status = 0
    rows = [[options.backend, "median", "range", "target"]]
    with tempfile.TemporaryDirectory() as scratch:
        bench = make_bench(options, plugin, scratch)
        for name in options.only or MEASUREMENTS:
            try:
                rows += MEASUREMENTS[name](bench)
            except rails.Unavailable as cause:
                print(f"SKIP {name}: {cause}")
            except Failure as failure:
                print(f"{name} FAILED: {failure}")
                status = 1
    print(report.table(rows))
    return status


if __name__ == "__main__":
    sys.exit(main())
