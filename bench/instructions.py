#!/usr/bin/env python3
"""Counts the instructions, work requests and doorbells that one small message costs on verbs. Needs valgrind.

A driver sends messages of 64 bytes, one at a time, over a verbs library that has no wire. callgrind counts what the
driver's thread runs in braid's libraries, and in the C and C++ runtimes for them, at both ends together.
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
from pathlib import Path

import report
from launch import positive

TARGET = 1500
CASES: dict[str, dict[str, str]] = {"host memory": {}, "GPU memory": {"NULL_VERBS_GPU": "1"}}
# In full, because callgrind loses some of several patterns that begin with a wildcard.
MEASURED = "braid::cli::(anonymous namespace)::Exchange::measure(unsigned long)"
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


def measure(build: Path, plugin: Path, messages: int, case: str) -> tuple[dict[str, float], Counter[str]]:
    folder = build / "tests/standin/null_verbs"
    driver = folder / "small-messages"
    library = folder / ".libs/libnull-verbs.so"
    settings = {"BRAID_BACKEND": "ib", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IBVERBS_LIB": str(library)}
    with tempfile.TemporaryDirectory() as output:
        command = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={output}/profile", "--fair-sched=yes"]
        command += [*(f"--toggle-collect={name}" for name in UNCOUNTED), "--collect-atstart=yes"]
        command += [f"--zero-before={MEASURED}", f"--dump-after={MEASURED}", "--separate-threads=yes"]
        command += ["--compress-strings=no", "--compress-pos=no", str(driver), str(plugin), str(messages)]
        run = subprocess.run(command, env=os.environ | settings | CASES[case], stdout=subprocess.PIPE, check=True)
        # The first dump, of the first thread.
        return json.loads(run.stdout), own_costs(Path(output, "profile.1-01"), driver)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build/plain"), help="where `make check` ran (default: %(default)s)")
    add("--messages", type=positive, default=16384, help="default: %(default)s")
    add("--profile", action="store_true", help="list the instructions by function")
    options = parser.parse_args()
    build = options.build.resolve()
    plugin = next(build.glob("stage/**/libnccl-net-braid.so"), None)
    if not plugin:
        parser.error(f"{build} has no staged plugin; run `make check` there")
    if not shutil.which("valgrind"):
        parser.error("valgrind is not on the PATH")

    rows = [["for each message", *(key.replace("_", " ") for key in POSTS), "calls", "instructions", f"< {TARGET}"]]
    rows.append(["NCCL's transport", *(f"{count:.2f}" for count in NCCL_POSTS), "", "", ""])
    for case in CASES:
        try:
            counts, costs = measure(build, plugin, options.messages, case)
        except (subprocess.CalledProcessError, FileNotFoundError) as failure:
            print(f"{case} FAILED: {failure}")
            return 1
        if not costs or any(name.startswith("null_verbs::") for name in costs):
            print(f"{case} FAILED: callgrind did not start and stop where it should; the build needs its symbols")
            return 1
        each = sum(costs.values()) / options.messages
        figures = [f"{counts[key]:.2f}" for key in (*POSTS, "calls")]
        rows.append([case, *figures, f"{each:.0f}", "ok" if each < TARGET else "MISS"])
        if options.profile:
            shares = ((cost / options.messages, name) for name, cost in costs.most_common())
            print(case, *(f"{share:7.0f}  {name[:110]}" for share, name in shares if share >= 0.5), "", sep="\n")
    print(report.table(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
