"""Cases on the RDMA back ends. Their NICs are emulated, and reach only host memory."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import transports
from checks import Setting, Skip
from launch import Environment, Failure

STANDINS = Path(__file__).resolve().parents[1] / "standin"

# Sets the NICs up for as long as the `with` block lasts, and gives the ranks' environment.
Fabric = Callable[[Setting], AbstractContextManager[Environment]]


def _built(setting: Setting, file: str) -> Path:
    path = (setting.programs / "tests/standin" / file).resolve()
    if not path.exists():
        raise Skip(f"{path} is not built; `make check TESTS=` builds it where its headers are found")
    return path


def _verbs(setting: Setting) -> Environment:
    library = _built(setting, "verbs/.libs/libverbs.so")
    return {
        "NCCL_IBVERBS_LIB": str(library),
        "LD_LIBRARY_PATH": str(library.parent),
        "STANDIN_NICS": "a; b",
        "STANDIN_ALL": "delay=20",
        "STANDIN_SYSFS": str(setting.machine.folder / "sysfs"),
        "BRAID_NICS": "a+b",
    }


def ib(setting: Setting) -> AbstractContextManager[Environment]:
    return nullcontext(_verbs(setting) | {"BRAID_BACKEND": "ib"})


def mrc(setting: Setting) -> AbstractContextManager[Environment]:
    library = _built(setting, "verbs/.libs/libmrc.so")
    return nullcontext(_verbs(setting) | {"BRAID_BACKEND": "mrc", "BRAID_MRC_LIBRARY": str(library)})


@contextmanager
def _device(launcher: list[str], settings: Environment) -> Iterator[Environment]:
    """A launcher's NICs last until its command ends. This command only tells their environment, and waits."""
    hold = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
    command = [*launcher, sys.executable, "-c", hold]
    with subprocess.Popen(command, env=os.environ | settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        told = holder.stdout.readline() if holder.stdout else b""
        if not told:
            raise Failure(f"{launcher[0]} did not start")
        yield json.loads(told)


def cxi(setting: Setting) -> AbstractContextManager[Environment]:
    """The real provider on an emulated NIC if there is one, or else the stand-in provider."""
    if setting.cxi_libfabric:
        library = _built(setting, "cxi/.libs/libcxi.so.1")
        nics = {"CXI_DEVICE_LIBRARY": str(library), "CXI_DEVICE_LIBFABRIC": str(setting.cxi_libfabric.resolve())}
        return _device([str(STANDINS / "cxi/with-device")], nics | {"BRAID_NICS": "cxi0+cxi1"})
    folder = str(_built(setting, "ofi/.libs"))
    nics = {"STANDIN_CXI": "cxi0 hmem=0 dmabuf=0 delay=20", "FI_PROVIDER_PATH": folder, "LD_LIBRARY_PATH": folder}
    return nullcontext(nics | {"BRAID_BACKEND": "cxi"})


def efa(generation: str) -> Fabric:
    def start(setting: Setting) -> AbstractContextManager[Environment]:
        if not setting.efa_libfabric:
            raise Skip("needs --efa-libfabric")
        library = _built(setting, "efa/.libs/libefa-device.so")
        nics = {"EFA_DEVICE_LIBRARY": str(library), "EFA_DEVICE_GENERATION": generation, "BRAID_NICS": "efa_0+efa_1"}
        return _device([str(STANDINS / "efa/with-device"), str(setting.efa_libfabric)], nics)

    return start


def over(fabric: Fabric, check: Callable[[Setting], None], setting: Setting) -> None:
    if setting.transport.family != "braid":
        raise Skip("only for braid")
    with fabric(setting) as environment:
        check(replace(setting, transport=transports.variant("braid", setting.transport, environment)))
