#!/usr/bin/env python3
"""Times a PyTorch FSDP step that communication bounds, over braid and over NCCL's sockets, with ranks on one GPU.

The ranks of all transports start together and take turns. Exit status: 1 if the losses disagree or a launch fails.
"""

import argparse
import json
import math
import os
import statistics
import sys
import time
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

import launch
import report
import transports
from compare import tuning_list

WIDTH, LAYERS, BATCH, STEPS = 4096, 12, 8, 5  # 200 million parameters
PATIENCE_SECONDS = 120


def run_rank() -> None:
    """For each line of its input, it publishes the median time of some steps, and their losses."""
    # By name, as a machine that only checks the types has no PyTorch.
    torch, fsdp = import_module("torch"), import_module("torch.distributed.fsdp")
    rank, ranks, folder = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), Path(os.environ["RENDEZVOUS"])
    torch.set_num_threads(1)
    torch.cuda.set_device(0)
    torch.distributed.init_process_group("nccl", init_method=f"file://{folder}/store", rank=rank, world_size=ranks)
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH, device="cuda") for _ in range(LAYERS)))
    for module in [*model, model]:
        fsdp.fully_shard(module)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    torch.manual_seed(rank)
    inputs = torch.randn(BATCH, WIDTH, device="cuda")
    for line in sys.stdin:
        times, losses = [], []
        for _ in range(STEPS):
            began = time.perf_counter()
            optimiser.zero_grad()
            loss = torch.nn.functional.mse_loss(model(inputs), inputs.flip(1))
            loss.backward()
            optimiser.step()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - began)
            losses.append(loss.item())
        draft = folder / f"draft.{rank}"
        draft.write_text(json.dumps([statistics.median(times), losses]))
        draft.rename(folder / f"{line.strip()}.{rank}")
    torch.distributed.destroy_process_group()


def compare(options: argparse.Namespace) -> int:
    chosen = [transports.braid(options.prefix), transports.sockets(), *options.tunings]
    times: dict[str, list[float]] = {each.name: [] for each in chosen}
    losses: dict[str, list[float]] = {each.name: [] for each in chosen}
    command = [sys.executable, str(Path(__file__).resolve()), "--as-rank"]
    with ExitStack() as stack:
        machine = stack.enter_context(launch.open_machine(options.logs, options.deadline))
        jobs = {
            each.name: stack.enter_context(launch.Launch(machine, each.name, command, options.ranks, each.environment))
            for each in chosen
        }
        names = list(jobs)
        # The first round only warms up. The order rotates.
        for round_ in range(options.rounds + 1):
            for name in names[round_ % len(names):] + names[:round_ % len(names)]:
                jobs[name].tell(f"round{round_}")
                results = [json.loads(text) for text in jobs[name].collect(f"round{round_}", PATIENCE_SECONDS)]
                losses[name] += [loss for _, its in results for loss in its]
                times[name] += [max(seconds for seconds, _ in results)] if round_ else []
        for job in jobs.values():
            job.finish(PATIENCE_SECONDS)

    close = partial(math.isclose, rel_tol=1e-5)
    agree = {name: all(map(close, losses[name], losses["sockets"])) for name in names}
    rows = [["", "ms, median (range)", "against braid", "losses"]]
    for name, its in times.items():
        spread = f"{statistics.median(its) * 1e3:.1f} ({min(its) * 1e3:.1f} to {max(its) * 1e3:.1f})"
        ratio = statistics.median(its) / statistics.median(times["braid"])
        rows.append([name, spread, f"{ratio:.2f}", "agree" if agree[name] else "DIFFER"])
    print(report.table(rows))
    return 0 if all(agree.values()) else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    launch.add_options(parser, gpu=False)
    parser.add_argument("--ranks", type=launch.positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=launch.positive, default=5, help="default: %(default)s")
    parser.add_argument("--tunings", type=tuning_list, default="2x1x4,1x1x8", help="as for compare.py")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        run_rank()
        return 0
    try:
        return compare(options)
    except launch.Failure as failure:
        print(f"FAILED: {failure}")
        return 1


if __name__ == "__main__":
    sys.exit(main())
