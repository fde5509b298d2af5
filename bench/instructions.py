#!/usr/bin/env python3
"""Counts the instructions, work requests and doorbells that one small message costs on verbs. Needs valgrind.

A driver sends messages of 64 bytes, one at a time, over a verbs library that has no wire. callgrind counts what the
driver's thread runs in braid's libraries, and in the C and C++ runtimes for them, at both ends together. With
--idle-peers it compares that count with the one beside so many idle peers, on TCP too, and after a silence.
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

import report
from launch import Failure, positive, staged_plugin

TARGET = 1500
MOST_GROWTH = 1.2
CASES: dict[str, dict[str, str]] = {"host memory": {}, "GPU memory": {"NULL_VERBS_GPU": "1"}}
# In full, because callgrind loses some of several patterns that begin with a wildcard.
MEASURED = [
    f"braid::cli::(anonymous namespace)::Exchange::{name}"
    for name in ("measure(unsigned long)", "measure_after_silence()")
]
UNCOUNTED = [f"null_verbs::(anonymous namespace)::{name}*" for name in ("post_send", "post_recv", "poll_cq")]
POSTS = ["send_requests", "receive_requests", "send_doorbells", "receive_doorbells"]
NCCL_POSTS = [2, 1, 2, 1]  # See tests/standin/null_verbs/posts.sh.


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


def run_and_profile(command: list[str], settings: dict[str, str]) -> dict[str, float]:
    """Set-up runs before callgrind watches, which for thousands of peers would take many minutes."""
    environment = os.environ | settings | {"SMALL_MESSAGES_PAUSE": "1"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
        assert driver.stdout
        if driver.stdout.readline():
            subprocess.run(["callgrind_control", "--instr=on", str(driver.pid)], capture_output=True, check=True)
        output, _ = driver.communicate(b"\n")
    if driver.returncode != 0:
        raise Failure(f"the driver ended with status {driver.returncode}")
    return dict(json.loads(output))


def measure(options: argparse.Namespace, case: str, idle_peers: int = 0) -> tuple[dict[str, float], list[Counter[str]]]:
    """Returns the driver's counts, and the costs of each function in MEASURED."""
    folder = options.build / "tests/standin/null_verbs"
    driver = folder / "small-messages"
    verbs = {"BRAID_BACKEND": "ib", "NCCL_IBVERBS_LIB": str(folder / ".libs/libnull-verbs.so")}
    settings = {"BRAID_BACKEND": "tcp"} if case == "TCP" else verbs | CASES[case]
    # Under valgrind, thousands of peers answer late. Nobody reads their counters.
    settings |= {"BRAID_PATH_TIMEOUT": "100s", "BRAID_STATS": "0"} if idle_peers else {}
    settings |= {"NCCL_SOCKET_IFNAME": "lo"}
    with tempfile.TemporaryDirectory() as output:
        command = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={output}/profile", "--fair-sched=yes"]
        command += [*(f"--toggle-collect={name}" for name in UNCOUNTED), "--collect-atstart=yes"]
        command += [f"--{when}={name}" for name in MEASURED for when in ("zero-before", "dump-after")]
        command += ["--instr-atstart=no", "--separate-threads=yes", "--compress-strings=no", "--compress-pos=no"]
        command += [str(driver), str(options.plugin), str(options.messages), str(idle_peers)]
        counts = run_and_profile(command, settings)
        # Each dump, of the first thread.
        costs = [own_costs(Path(output, f"profile.{dump}-01"), driver) for dump in (1, 2)]
    if not all(costs) or any(name.startswith("null_verbs::") for name in costs[0]):
        raise Failure("callgrind did not start and stop where it should; the build needs its symbols")
    return counts, costs


def show_profile(title: str, costs: Counter[str], messages: float) -> None:
    shares = ((cost / messages, name) for name, cost in costs.most_common())
    print(title, *(f"{share:7.0f}  {name[:110]}" for share, name in shares if share >= 0.5), "", sep="\n")


def against_nccl(options: argparse.Namespace) -> Iterator[list[str]]:
    yield ["for each message", *(key.replace("_", " ") for key in POSTS), "calls", "instructions", f"< {TARGET}"]
    yield ["NCCL's transport", *(f"{count:.2f}" for count in NCCL_POSTS), "", "", ""]
    for case in CASES:
        counts, (costs, _) = measure(options, case)
        each = sum(costs.values()) / options.messages
        figures = [f"{counts[key]:.2f}" for key in (*POSTS, "calls")]
        yield [case, *figures, f"{each:.0f}", "ok" if each < TARGET else "MISS"]
        if options.profile:
            show_profile(case, costs, options.messages)


def against_one_peer(options: argparse.Namespace) -> Iterator[list[str]]:
    yield ["instructions for each message", "alone", f"beside {options.idle_peers}", "ratio", f"≤ {MOST_GROWTH}"]
    for case in (*CASES, "TCP"):
        (counts, alone), (_, crowded) = (measure(options, case, peers) for peers in (0, options.idle_peers))
        for dump, (name, messages) in enumerate(((case, options.messages), ("  after a silence", counts["silences"]))):
            one, many = (sum(costs[dump].values()) / messages for costs in (alone, crowded))
            verdict = "ok" if many <= MOST_GROWTH * one else "MISS"
            yield [name, f"{one:.0f}", f"{many:.0f}", f"{many / one:.2f}", verdict]
            if options.profile:
                show_profile(f"{name}: beyond one peer", crowded[dump] - alone[dump], messages)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build/plain"), help="where `make check` ran (default: %(default)s)")
    add("--messages", type=positive, default=16384, help="default: %(default)s")
    add("--profile", action="store_true", help="list the instructions by function")
    add("--idle-peers", type=positive, help="compare with so many")
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.plugin = staged_plugin(parser, options.build)
    if not shutil.which("valgrind"):
        parser.error("valgrind is not on the PATH")
    try:
        print(report.table(list((against_one_peer if options.idle_peers else against_nccl)(options))))
    except (subprocess.CalledProcessError, FileNotFoundError, Failure) as failure:
        print(f"FAILED: {failure}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
