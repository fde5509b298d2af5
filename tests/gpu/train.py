"""One rank of a short DistributedDataParallel run. It publishes its losses."""

import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

WIDTH, HIDDEN, BATCH, STEPS = 256, 2048, 128, 20


def train(rank, device):
    # The ranks start apart and see different data, so every loss depends on the broadcast and on each all-reduce.
    torch.manual_seed(rank)
    layers = nn.Sequential(
        nn.Linear(WIDTH, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, WIDTH)
    )
    model = nn.parallel.DistributedDataParallel(layers.to(device), bucket_cap_mb=4)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    inputs = torch.randn(BATCH, WIDTH).to(device)
    targets = inputs.flip(1)
    losses = []
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def main():
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    folder = Path(os.environ["RENDEZVOUS"])
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # Makes cuBLAS repeatable.
    torch.set_num_threads(1)
    device = torch.device("cuda", 0)
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", init_method=f"file://{folder}/store", rank=rank, world_size=ranks)
    losses = train(rank, device)
    dist.destroy_process_group()
    (folder / f"losses.{rank}").write_text(json.dumps(losses))


if __name__ == "__main__":
    main()
