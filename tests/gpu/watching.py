"""The profiler's events, the trace and `braid why` under real NCCL."""

import json
import re
import shutil
import subprocess
import time
from collections import Counter

from checks import FIRST_NCCL, Setting, Skip
from launch import Failure

COMMAND = "sweep --operations all-to-all --largest 4194304".split()
LATE = [("late", "rank", 1)]
NAMED_WITHIN_SECONDS = 10


def profile_and_trace(setting: Setting) -> None:
    """Each is the other's witness."""
    if setting.transport.family != "braid" or not setting.prefix:
        raise Skip("only for braid, with --prefix")
    if setting.nccl_version < FIRST_NCCL[11]:
        raise Skip(f"NCCL {setting.nccl_version} gets no events from braid")
    folder = setting.machine.folder / f"{setting.name.replace('/', '-')}-traces"
    profiler = setting.verifier.with_name("profiler.so")
    environment = {"NCCL_PROFILER_PLUGIN": str(profiler), "BRAID_TRACE": str(folder)}
    with setting.launch([str(setting.verifier), *COMMAND], environment) as ranks:
        ranks.finish(setting.seconds)
        summary = re.compile(r"profiler: started (\d+) stopped (\d+) bytes (\d+) peers (\d+)")
        sums = [summary.findall(log) for log in ranks.logs()]
        if not all(sums):
            raise ranks.failure("NCCL did not load the profiler")

    merge = subprocess.run([setting.prefix / "bin/braid", "trace", folder], check=True, capture_output=True)
    events = json.loads(merge.stdout)["traceEvents"]
    rank_of = {event["pid"]: int(event["args"]["name"].split()[1]) for event in events if event["ph"] == "M"}
    moved: Counter[tuple[int, str]] = Counter()
    for event in events:
        if event["ph"] == "b" and event["cat"] == "message":
            moved[rank_of[event["pid"]], event["name"]] += event["args"]["bytes"]

    for rank in range(setting.ranks):
        peers = [peer for peer in range(setting.ranks) if peer != rank]
        sent = [moved[rank, f"send to rank {peer}"] for peer in peers]
        received = [moved[peer, f"receive from rank {rank}"] for peer in peers]
        if not all(sent) or sent != received:
            raise Failure(f"in the trace rank {rank} sends {sent} bytes, and its peers receive {received}")
        started, stopped, total, seen = map(int, sums[rank][-1])
        if (stopped, total, seen) != (started, sum(sent), sum(1 << peer for peer in peers)):
            raise Failure(f"rank {rank} sent {sum(sent)} bytes, but its profiler says {sums[rank][-1]}")


def _braid(setting: Setting, *arguments: str, text: str = "") -> str:
    assert setting.prefix
    result = subprocess.run([setting.prefix / "bin/braid", *arguments], input=text, capture_output=True, text=True)
    if not result.stdout or (arguments[0] == "stats" and result.returncode != 0):
        raise Failure(f"`braid {arguments[0]}` exited with {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def _faults(account: str) -> list[tuple[str, str, int]]:
    return [(fault["kind"], fault["scope"], fault["rank"]) for fault in json.loads(account)["faults"]]


def hung_rank(setting: Setting, size: int) -> None:
    """Rank 1 hangs in its own code before an all-reduce of that size, and at last goes on."""
    if setting.transport.family != "braid" or not setting.prefix:
        raise Skip("only for braid, with --prefix")
    folder = setting.machine.folder / f"{setting.name.replace('/', '-')}-traces"
    shutil.rmtree(folder, ignore_errors=True)
    command = [str(setting.verifier), "hang", "--operations", "all-reduce", "--largest", str(size)]
    with setting.launch(command, {"BRAID_TRACE": str(folder)}) as ranks:
        # Other cases run beside this one, with the same ranks.
        pids = ",".join(ranks.collect("hung", setting.seconds))
        began = time.monotonic()
        while True:
            report = _braid(setting, "stats", "--json", "--interval", "0.5", "--pid", pids)
            account = _braid(setting, "why", "--json", text=report)
            seconds = time.monotonic() - began
            if _faults(account) or seconds > NAMED_WITHIN_SECONDS:
                break
        if _faults(account) != LATE or seconds > NAMED_WITHIN_SECONDS:
            table = _braid(setting, "stats", "--pid", pids)
            raise ranks.failure(f"after {seconds:.1f} s `braid why` says {account}{table}")
        print(f"{setting.name}, after {seconds:.1f} s: {json.loads(account)['faults'][0]['message']}", flush=True)

        # A trace learns twice a second that a wait goes on.
        time.sleep(1.5)
        if _faults(account := _braid(setting, "why", "--json", str(folder))) != LATE:
            raise ranks.failure(f"of the traces `braid why` says {account}")
        ranks.finish(setting.seconds)
    if _faults(account := _braid(setting, "why", "--json", str(folder))):
        raise Failure(f"the job ended well, but of its traces `braid why` says {account}")
