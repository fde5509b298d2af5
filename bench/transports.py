"""The environment that makes NCCL use each network. All set NCCL_NET, so that none can fall back on another."""

import os
from dataclasses import dataclass
from pathlib import Path

from launch import Environment, combine


@dataclass(frozen=True)
class Transport:
    name: str
    family: str  # braid, sockets, tuned or aws: the report compares braid's with the best of each other family.
    environment: Environment


def braid(prefix: Path | None) -> Transport:
    """With no prefix, the library has to be on the loader's path."""
    path = {"LD_LIBRARY_PATH": str(prefix.resolve() / "lib")} if prefix else {}
    # The peers use TCP, so braid must not pick a host's RDMA devices.
    return Transport("braid", "braid", {"NCCL_NET": "braid", "NCCL_NET_PLUGIN": "braid", "BRAID_BACKEND": "tcp"} | path)


def variant(name: str, base: Transport, settings: Environment) -> Transport:
    return Transport(name, base.family, combine(base.environment, settings))


def arrangements(base: Transport, nics: list[str]) -> list[Transport]:
    """Beside the default, in which NCCL may merge devices: one device of all the NICs, and one for each, kept apart."""
    return [
        variant(f"{base.name}-joined", base, {"BRAID_NICS": "+".join(nics)}),
        variant(f"{base.name}-apart", base, {"NCCL_NET_MERGE_LEVEL": "LOC"}),
    ]


def on_nics(base: Transport, nics: list[str]) -> Transport:
    """NCCL's bootstrap takes the first of them."""
    chosen = {"NCCL_SOCKET_IFNAME": "=" + ",".join(nics)}
    return variant(base.name, base, chosen | ({"FI_TCP_IFACE": nics[0]} if base.family == "aws" else {}))


def sockets() -> Transport:
    return Transport("sockets", "sockets", {"NCCL_NET": "Socket", "NCCL_NET_PLUGIN": "none"})


def tuned_sockets(threads: int, sockets_each: int, channels: int = 0) -> Transport:
    name = f"sockets-{threads}x{sockets_each}"
    tuning = {"NCCL_SOCKET_NTHREADS": str(threads), "NCCL_NSOCKS_PERTHREAD": str(sockets_each)}
    if channels:
        name += f"x{channels}"
        tuning |= {"NCCL_MIN_NCHANNELS": str(channels), "NCCL_NCHANNELS_PER_NET_PEER": str(channels)}
        tuning |= {"NCCL_P2P_NET_CHUNKSIZE": str(512 << 10)}
    return Transport(name, "tuned", sockets().environment | tuning)


def aws_ofi_nccl(library: Path) -> Transport:
    environment = {
        "NCCL_NET": "Libfabric",
        "NCCL_NET_PLUGIN": str(library.resolve()),
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": os.environ.get("NCCL_SOCKET_IFNAME", "lo"),
        "OFI_NCCL_EXCLUDE_TCP_IF": "docker0",
    }
    return Transport("aws-ofi-nccl", "aws", environment)
