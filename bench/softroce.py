#!/usr/bin/env python3
"""Compares `braid bench` with perftest's ib_write_bw on one Soft-RoCE rail, in an emulated guest. Needs no root.

Both stream messages of 1 MiB, 8 at a time, and take turns. ib_write_bw runs on one queue pair and on as many as braid
uses. Its receiver sleeps while braid's must poll, so it also runs beside a busy loop, which shows what that costs on
this machine. The speeds are the emulator's: only the ratios mean anything.
Exit status: 0 if every run worked, whatever the figures, 1 if one failed, 2 for bad usage.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import report
from launch import Failure, find_braid, positive

TARGET = 0.9
SIZE = report.MIB
DEPTH = 8
SENDER, RECEIVER = "rxe0a", "rxe0b"
PORT = 18515
PATIENCE_SECONDS = 300
ACK_TIMEOUT = 19  # The defaults of both expire in a slow guest, and the repeats spoil the run.


def is_listening() -> bool:
    tables = (Path("/proc/net", name).read_text() for name in ("tcp", "tcp6"))
    sockets = (line.split() for table in tables for line in table.splitlines())
    return any(fields[1].endswith(f":{PORT:04X}") and fields[3] == "0A" for fields in sockets)


def run_pair(server: list[str], client: list[str]) -> str:
    """Returns the client's output."""
    with subprocess.Popen(server, stdout=subprocess.DEVNULL) as listener:
        try:
            while listener.poll() is None and not is_listening():
                time.sleep(0.2)
            run = subprocess.run(client, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
            if run.returncode != 0 or listener.wait(PATIENCE_SECONDS) != 0:
                raise Failure(f"`{' '.join(client)}` or its server failed: {run.stderr.strip()}")
            return run.stdout
        finally:
            listener.kill()


def braid_rate(program: str, paths: int, seconds: int) -> float:
    """In bytes a second."""

    def bench(nic: str, *flags: str) -> list[str]:
        settings = ["BRAID_BACKEND=ib", "NCCL_SOCKET_IFNAME=lo", f"BRAID_NICS={nic}", f"BRAID_PATHS={paths}"]
        settings += [f"NCCL_IB_TIMEOUT={ACK_TIMEOUT}"]
        return ["env", *settings, program, "bench", "--json", f"--timeout={PATIENCE_SECONDS}", *flags]

    plan = [f"--sizes={SIZE}", f"--depth={DEPTH}", f"--time={seconds}", "--rounds=1"]
    rendezvous = f"127.0.0.1:{PORT}"
    output = run_pair(bench(SENDER, "--listen", rendezvous), bench(RECEIVER, "--connect", rendezvous, *plan))
    return float(json.loads(output)["plugins"][0]["sizes"][0]["gigabytes_per_second"]["median"]) * 1e9


def perftest_rate(queue_pairs: int, messages: int) -> float:
    """In bytes a second. The depth and the iterations are for each queue pair."""
    plan = ["ib_write_bw", f"--size={SIZE}", f"--qp={queue_pairs}", f"--tx-depth={max(DEPTH // queue_pairs, 1)}"]
    plan += [f"--iters={max(messages // queue_pairs, 5)}", f"--port={PORT}", "--gid-index=1", "--cq-mod=1"]
    plan += ["--noPeak", "--CPU-freq", "--output=bandwidth", f"--qp-timeout={ACK_TIMEOUT}"]
    output = run_pair([*plan, f"--ib-dev={RECEIVER}"], [*plan, f"--ib-dev={SENDER}", "127.0.0.1"])
    return float(output.split()[-1]) * report.MIB


def beside_busy_loop(measure: Callable[[], float]) -> float:
    with subprocess.Popen([sys.executable, "-c", "import os\nwhile True: os.sched_yield()"]) as loop:
        try:
            return measure()
        finally:
            loop.kill()


def compare(program: str, options: argparse.Namespace) -> str:
    # As many messages as fill the time, so that both programs time a whole batch.
    messages = round(perftest_rate(1, 4 * DEPTH) * options.time / SIZE)
    rivals = {f"ib_write_bw, {n} QP": partial(perftest_rate, n, messages) for n in sorted({1, options.paths})}
    name, spread = list(rivals.items())[-1]
    rivals[f"{name}, busy loop"] = partial(beside_busy_loop, spread)
    contenders = {"braid": partial(braid_rate, program, options.paths, options.time), **rivals}
    names = list(contenders)
    rates: dict[str, list[float]] = {name: [] for name in names}
    for round_ in range(options.rounds):
        first = round_ % len(names)
        for name in names[first:] + names[:first]:
            rates[name].append(contenders[name]() / 1e6)
            print(f"round {round_ + 1}, {name}: {rates[name][-1]:.1f} MB/s", flush=True)

    medians = {name: statistics.median(each) for name, each in rates.items()}
    rows = [["MB/s", "median", "least", "most", "braid has", f">= {TARGET:.0%}"]]
    for name, each in rates.items():
        ratio = medians["braid"] / medians[name]
        verdict = [f"{ratio:.0%}", "ok" if ratio >= TARGET else "MISS"] if name in rivals else ["", ""]
        rows.append([name, *(f"{rate:.1f}" for rate in (medians[name], min(each), max(each))), *verdict])
    return f"\n{report.table(rows)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--prefix", type=Path, metavar="DIR", help="where braid is installed (default: on the PATH)")
    add("--rounds", type=positive, default=7, help="default: %(default)s")
    add("--time", type=positive, default=3, metavar="S", help="of a measurement (default: %(default)s)")
    add("--paths", type=positive, default=4, help="braid's queue pairs (default: %(default)s, as on any RoCE NIC)")
    add("--in-guest", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    program = find_braid(parser, options.prefix)
    if not shutil.which("ib_write_bw"):
        parser.error("ib_write_bw is not on the PATH; install perftest")

    if not options.in_guest:
        script = Path(__file__).resolve()
        guest = script.parents[1] / "tests/functional/softroce/vm"
        command = [str(guest), "--rails", "1", sys.executable, "-B", str(script)]
        limit = {"SOFTROCE_TIMEOUT": str(PATIENCE_SECONDS * (options.rounds + 1))}
        return min(subprocess.run([*command, *sys.argv[1:], "--in-guest"], env=limit | os.environ).returncode, 1)
    try:
        print(compare(str(program), options))
    except (Failure, subprocess.TimeoutExpired) as failure:
        print(f"FAILED: {failure}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
