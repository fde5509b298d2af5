"""The profiler's events and the trace under real NCCL. Each is the other's witness."""

import json
import re
import subprocess
from collections import Counter

from checks import FIRST_NCCL, Setting, Skip
from launch import Failure

COMMAND = "sweep --operations all-to-all --largest 4194304".split()


def profile_and_trace(setting: Setting) -> None:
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
