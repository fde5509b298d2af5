#!/usr/bin/env python3
"""Counts the work requests, doorbells, completions and instructions that one message costs on verbs. Needs valgrind.

A driver sends messages, one at a time, over a verbs library that has no wire. callgrind counts what the driver's
thread runs in the plugin, and in the C and C++ runtimes for it, at both ends together. With --peer the same driver
runs another net plugin too, whose figure follows each slash. braid must take fewer instructions, and no more of the
rest. With --idle-peers it compares a small message's count with the one beside so many idle peers, on TCP too, and
after a silence.
Exit status: 0 if every run worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import null_verbs
import report
from launch import Failure, positive, staged_plugin

MOST_GROWTH = 1.2
CASES: dict[str, dict[str, str]] = {"host memory": {}, "GPU memory": {"NULL_VERBS_GPU": "1"}}
KIB, MIB = 1 << 10, 1 << 20
# A message and its receive. NCCL's proxy posts whole steps of its ring, whatever will be sent: one step of 512 KiB, or
# two for the ring collectives.
SMALL = (64, 512 * KIB)
SIZES = [SMALL, (512 * KIB, 512 * KIB), (512 * KIB, MIB), (4 * MIB, 4 * MIB), (4 * MIB, 8 * MIB)]
MEASURED = "braid::cli::(anonymous namespace)::Exchange::measure(unsigned long)"
UNCOUNTED = [f"null_verbs::(anonymous namespace)::{name}*" for name in ("post_send", "post_recv", "poll_cq")]
COUNTED = {
    "work requests": ["send_requests", "receive_requests"],
    "doorbells": ["send_doorbells", "receive_doorbells"],
    "completions": ["completions"],
}


class Run(NamedTuple):
    """One of the driver's measurements. tests/standin/null_verbs/driver.cpp describes the kinds."""

    kind: str
    size: int
    receive: int

    def title(self) -> str:
        if self.kind == "empty":
            return "a test that finds nothing"
        if self.kind == "round":
            return "the same, among 16 connections"
        return f"{size_text(self.size)} into {size_text(self.receive)}" + (", flush" if self.kind == "flushed" else "")


class Result(NamedTuple):
    """For one message."""

    counts: dict[str, float]
    costs: dict[str, float]

    def instructions(self) -> float:
        return sum(self.costs.values())


def size_text(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB" if size >= KIB else f"{size} B"


def own_costs(profile: Path, driver: Path) -> Counter[str]:
    """The instructions in each function itself, but for the driver's functions."""
    costs: Counter[str] = Counter()
    place = {"ob": "", "fn": ""}
    lines = iter(profile.read_text().splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key in place:
            place[key] = value
        elif key == "calls":
            next(lines)  # The callee's cost, which comes again under its own name.
        elif line[:1].isdigit() and Path(place["ob"]).name != driver.name:
            costs[place["fn"]] += sum(map(int, line.split()[1:2]))
    return costs


def run_and_profile(command: list[str], settings: dict[str, str]) -> list[dict[str, float]]:
    """Set-up runs before callgrind watches, which for thousands of peers would take many minutes."""
    environment = settings | {"MESSAGES_PAUSE": "1"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
        assert driver.stdout
        if driver.stdout.readline():
            subprocess.run(["callgrind_control", "--instr=on", str(driver.pid)], capture_output=True, check=True)
        output, _ = driver.communicate(b"\n")
    if driver.returncode != 0:
        raise Failure(f"the driver ended with status {driver.returncode}")
    return list(json.loads(output))


def measure(options: argparse.Namespace, plugin: Path, case: str, runs: list[Run], idle_peers: int = 0) -> list[Result]:
    driver = null_verbs.folder(options.build) / "messages"
    if case == "TCP":
        settings = os.environ | {"BRAID_BACKEND": "tcp", "NCCL_SOCKET_IFNAME": "lo"}
    else:
        settings = null_verbs.environment(options.build, options.nics, options.roce) | CASES[case]
    # Under valgrind, thousands of peers answer late. Nobody reads their counters.
    settings |= {"BRAID_PATH_TIMEOUT": "100s", "BRAID_STATS": "0"} if idle_peers else {}
    with tempfile.TemporaryDirectory() as output:
        command = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={output}/profile", "--fair-sched=yes"]
        command += [*(f"--toggle-collect={name}" for name in UNCOUNTED), "--collect-atstart=yes"]
        # Not --zero-before, which keeps what the warm-up ran in the procedure linkage table.
        command += [f"--dump-{when}={MEASURED}" for when in ("before", "after")]
        command += ["--instr-atstart=no", "--separate-threads=yes", "--compress-strings=no", "--compress-pos=no"]
        command += [str(driver), str(plugin), str(options.messages), str(idle_peers)]
        command += [":".join(map(str, run)) for run in runs]
        counts = run_and_profile(command, settings)
        # Every second dump, of the first thread.
        costs = [own_costs(Path(output, f"profile.{2 * run + 2}-01"), driver) for run in range(len(runs))]
    if not all(costs) or any(name.startswith("null_verbs::") for name in costs[0]):
        raise Failure("callgrind did not start and stop where it should; the build needs its symbols")
    return [
        Result(counted, {name: cost / counted["repeats"] for name, cost in dump.items()})
        for counted, dump in zip(counts, costs)
    ]


def show_profile(title: str, costs: dict[str, float]) -> None:
    shares = sorted(((cost, name) for name, cost in costs.items() if cost >= 0.5), reverse=True)
    print(title, *(f"{share:7.0f}  {name[:110]}" for share, name in shares), "", sep="\n")


def side_by_side(results: tuple[Result, ...]) -> Iterator[str]:
    """The cells of one row. braid's result is the first."""

    def cell(figures: list[float], digits: int, met: bool | None = None) -> str:
        verdict = "" if met is None or len(figures) == 1 else "   ok" if met else " MISS"
        return " / ".join(f"{figure:.{digits}f}" for figure in figures) + verdict

    for keys in COUNTED.values():
        sums = [round(sum(result.counts[key] for key in keys), 3) for result in results]
        yield cell(sums, 3, sums[0] <= sums[-1])
    instructions = [result.instructions() for result in results]
    yield cell(instructions, 0, instructions[0] < instructions[-1])
    for key in ("calls", "polls"):
        yield cell([result.counts[key] for result in results], 1)


def by_size(options: argparse.Namespace) -> Iterator[list[str]]:
    plugins = [options.plugin, *([options.peer.resolve()] if options.peer else [])]
    on_gpu = [Run(kind, *sizes) for sizes in SIZES for kind in ("plain", "flushed")]
    on_gpu += [Run("empty", *SMALL), Run("round", *SMALL)]
    yield ["braid / peer" if options.peer else "braid", *COUNTED, "instructions", "calls", "polls"]
    for case, runs in (("GPU memory", on_gpu), ("host memory", [Run("plain", *SMALL)])):
        yield [case, *[""] * (len(COUNTED) + 3)]
        for run, results in zip(runs, zip(*(measure(options, plugin, case, runs) for plugin in plugins))):
            yield [f"  {run.title()}", *side_by_side(results)]
            if options.profile:
                for plugin, result in zip(plugins, results):
                    show_profile(f"{plugin.name}, {case}, {run.title()}", result.costs)


def against_one_peer(options: argparse.Namespace) -> Iterator[list[str]]:
    yield ["instructions for each message", "alone", f"beside {options.idle_peers}", "ratio", f"≤ {MOST_GROWTH}"]
    runs = [Run("plain", *SMALL), Run("silent", *SMALL)]
    for case in (*CASES, "TCP"):
        both = (measure(options, options.plugin, case, runs, peers) for peers in (0, options.idle_peers))
        for name, alone, crowded in zip((case, "  after a silence"), *both):
            one, many = alone.instructions(), crowded.instructions()
            verdict = "ok" if many <= MOST_GROWTH * one else "MISS"
            yield [name, f"{one:.0f}", f"{many:.0f}", f"{many / one:.2f}", verdict]
            if options.profile:
                beyond = {function: cost - alone.costs.get(function, 0) for function, cost in crowded.costs.items()}
                show_profile(f"{name}: beyond one peer", beyond)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build/plain"), help="where `make check` ran (default: %(default)s)")
    add("--messages", type=positive, default=1024, help="default: %(default)s")
    add("--profile", action="store_true", help="list the instructions by function")
    add("--roce", action="store_true", help="the ports are RoCE, and not InfiniBand")
    add("--nics", type=positive, default=1, help="joined into one device (default: %(default)s)")
    comparison = parser.add_mutually_exclusive_group()
    comparison.add_argument("--peer", type=Path, metavar="LIBRARY", help="compare with this net plugin")
    comparison.add_argument("--idle-peers", type=positive, help="compare with so many")
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.plugin = staged_plugin(parser, options.build)
    if not shutil.which("valgrind"):
        parser.error("valgrind is not on the PATH")
    try:
        print(report.table(list((against_one_peer if options.idle_peers else by_size)(options))))
    except (subprocess.CalledProcessError, FileNotFoundError, Failure) as failure:
        print(f"FAILED: {failure}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
