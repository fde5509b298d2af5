"""Cases on the RDMA back ends. Their NICs are emulated, and reach GPU memory in the cases that say `direct`."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import emulated
import failover
import transports
from checks import Setting, Skip
from emulated import built
from launch import Environment, Launch, combine

OUTAGE_SECONDS = 1


@dataclass(frozen=True)
class Nics:
    environment: Environment
    set_cut: Callable[[bool], object]  # The first of each host's two, which tells nobody.


# Sets the NICs up for as long as the `with` block lasts. It gets the environment of the GPU's bus, or an empty one.
Fabric = Callable[[Setting, Environment], AbstractContextManager[Nics]]


@contextmanager
def _verbs(setting: Setting, bus: Environment, backend: Environment) -> Iterator[Nics]:
    library = built(setting.programs, "verbs/.libs/libverbs.so")
    with tempfile.TemporaryDirectory(prefix="braid-") as folder:
        cut = Path(folder, "cut")
        # They are the ports of one card, or else braid would rule LL128 out.
        card = "pci=pci0000:f0/0000:f0:00.0/0000:f1:00"
        environment = {
            "NCCL_IBVERBS_LIB": str(library),
            "LD_LIBRARY_PATH": str(library.parent),
            "STANDIN_NICS": f"a {card}.0 cut={cut}; b {card}.1",
            "STANDIN_ALL": "delay=20 peermem=1 dmabuf=1" if bus else "delay=20",
            "STANDIN_SYSFS": f"{folder}/sysfs",
            "BRAID_NICS": "a+b",
        }
        yield Nics(combine(bus, environment, backend), lambda down: cut.touch() if down else cut.unlink())


def ib(setting: Setting, bus: Environment) -> AbstractContextManager[Nics]:
    return _verbs(setting, bus, {"BRAID_BACKEND": "ib"})


def mrc(setting: Setting, bus: Environment) -> AbstractContextManager[Nics]:
    library = built(setting.programs, "verbs/.libs/libmrc.so")
    return _verbs(setting, bus, {"BRAID_BACKEND": "mrc", "BRAID_MRC_LIBRARY": str(library)})


@contextmanager
def cxi(setting: Setting, bus: Environment) -> Iterator[Nics]:
    """The real provider on an emulated NIC if there is one, or else the stand-in provider."""
    if not setting.cxi_libfabric:
        if bus:
            raise Skip("needs --cxi-libfabric")
        folder = str(built(setting.programs, "ofi/.libs"))
        nics = {"STANDIN_CXI": "cxi0 hmem=0 dmabuf=0 delay=20", "FI_PROVIDER_PATH": folder, "LD_LIBRARY_PATH": folder}
        yield Nics(nics | {"BRAID_BACKEND": "cxi"}, lambda _: None)
        return
    # A provider that is built with CUDA offers GPU memory, whether or not the NIC reaches it.
    settings = (bus or {"NCCL_NET_GDR_LEVEL": "LOC"}) | {"BRAID_NICS": "cxi0+cxi1"}
    with emulated.cxi(setting.programs, setting.cxi_libfabric, settings) as environment:
        with Path(environment["CXI_DEVICE_FOLDER"], "links").open("r+b", buffering=0) as links:
            yield Nics(environment, lambda down: (links.seek(0), links.write(b"d" if down else b"u")))


def efa(generation: str) -> Fabric:
    @contextmanager
    def start(setting: Setting, bus: Environment) -> Iterator[Nics]:
        if not setting.efa_libfabric:
            raise Skip("needs --efa-libfabric")
        settings = bus | {"EFA_DEVICE_GENERATION": generation, "BRAID_NICS": "efa_0+efa_1"}
        with emulated.efa(setting.programs, setting.efa_libfabric, settings) as environment:

            def set_cut(down: bool) -> None:
                call = f"import ctypes; ctypes.CDLL(None).efa_device_set_health(0, {int(down)}, 0)"
                subprocess.run([sys.executable, "-c", call], env=environment, check=True)

            yield Nics(environment, set_cut)

    return start


@contextmanager
def _on(fabric: Fabric, setting: Setting, direct: bool) -> Iterator[tuple[Setting, Nics]]:
    if setting.transport.family != "braid":
        raise Skip("only for braid")
    if direct and not setting.machine.service:
        raise Skip("needs MPS")
    with ExitStack() as stack:
        try:
            bus = stack.enter_context(emulated.gpu_bus(setting.programs, setting.machine)) if direct else {}
            nics = stack.enter_context(fabric(setting, bus))
        except emulated.NotBuilt as reason:
            raise Skip(str(reason)) from reason
        yield replace(setting, transport=transports.variant("braid", setting.transport, nics.environment)), nics


def over(fabric: Fabric, check: Callable[[Setting], None], setting: Setting, direct: bool = False) -> None:
    with _on(fabric, setting, direct) as (on_nics, _):
        check(on_nics)


def _require_logged(ranks: Launch, *patterns: str) -> None:
    """Every rank's connections are direct too, in both directions."""
    direct = [rf"\[{way}\] via NET/braid/\d+/GDRDMA" for way in ("send", "receive")]
    for rank, log in enumerate(ranks.logs()):
        for pattern in direct + list(patterns if rank == 0 else ()):
            if not re.search(pattern, log):
                raise ranks.failure(f"on rank {rank}, NCCL did not log '{pattern}'")


def direct_sweep(fabric: Fabric, arguments: str, setting: Setting) -> None:
    """With the flush, which NCCL would leave out from Hopper on."""
    with _on(fabric, setting, direct=True) as (on_nics, _):
        command = [str(setting.verifier), "sweep", *arguments.split()]
        with on_nics.launch(command, {"NCCL_NET_FORCE_FLUSH": "1"}) as ranks:
            ranks.finish(setting.seconds)
            _require_logged(ranks)


def direct_outage(fabric: Fabric, protocol: str, registered: bool, setting: Setting) -> None:
    """Checked all-reduces go on while a NIC is cut and repaired."""
    choice = {"NCCL_ALGO": "Ring", "NCCL_PROTO": protocol, "NCCL_DEBUG_SUBSYS": "INIT,NET,TUNING,REG"}
    size = failover.CALL_BYTES if protocol == "Simple" else 2**20 + 4
    command = [str(setting.verifier), "loop", "--largest", str(size), "--operations", "all-reduce"]
    command += ["--registered"] if registered else []
    with _on(fabric, setting, direct=True) as (on_nics, nics), on_nics.launch(command, choice) as ranks:
        ranks.collect("calls", setting.seconds)
        _require_logged(ranks, rf"(?i)Algo Ring proto {protocol}\b", *["NET register userbuff"] * registered)
        loop = failover.Loop(ranks)
        loop.await_calls("before the cut")
        if loop.logged("is down"):
            raise ranks.failure("braid logged 'is down' before the cut")
        nics.set_cut(True)
        loop.await_log("is down", "during the cut")
        repair_at = time.monotonic() + OUTAGE_SECONDS
        while time.monotonic() < repair_at:
            loop.await_calls("during the cut")
        nics.set_cut(False)
        loop.await_log("is back", "since the repair")
        loop.await_calls("since the repair")
        ranks.finish(setting.seconds)
