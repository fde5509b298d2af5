"""Starts the emulated NICs of tests/standin. Each lasts for its `with` block, and gives the ranks' environment."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypedDict

from launch import Environment, Failure, Machine, combine

STANDINS = Path(__file__).resolve().parents[1] / "tests/standin"


class NotBuilt(Exception):
    pass


def built(programs: Path, file: str) -> Path:
    path = (programs / "tests/standin" / file).resolve()
    if not path.exists():
        raise NotBuilt(f"{path} is not built; `make check TESTS=` builds it where its headers are found")
    return path


class Server:
    """A program that prints a line when it is ready, and ends with its input."""

    def __init__(self, command: list[str], settings: Environment) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, env=combine(dict(os.environ), settings), stdin=pipe, stdout=pipe)
        self._name = Path(command[0]).name
        self.greeting = self._read()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def ask(self, line: str) -> str:
        assert self._process.stdin
        os.write(self._process.stdin.fileno(), f"{line}\n".encode())
        return self._read()

    def _read(self) -> str:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise Failure(f"{self._name} exited with {self._process.wait()}")
        return line.decode().strip()


class _Bus:
    """All jobs share one, as its kernel takes a quarter of the GPU's multiprocessors."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._running = ExitStack()
        self._path = ""

    @contextmanager
    def __call__(self, programs: Path, machine: Machine) -> Iterator[Environment]:
        program = built(programs, "bus/gpu-bus")
        if not machine.service:
            raise Failure("the emulated NICs reach GPU memory only under MPS")
        with self._lock:
            if self._users == 0:
                self._path = self._running.enter_context(Server([str(program)], machine.service.environment)).greeting
            self._users += 1
        try:
            gdrcopy = str(built(programs, "bus/.libs"))
            # NCCL takes the NICs for far from the GPU, as it finds them nowhere in the PCI tree.
            yield {"STANDIN_BUS": self._path, "NCCL_NET_GDR_LEVEL": "SYS", "LD_LIBRARY_PATH": gdrcopy}
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._running.close()


gpu_bus = _Bus()


class Counts(TypedDict):
    packets: int
    late: float
    bytes: list[list[int]]


class Track(Server):
    """tests/standin/track/main.cpp says what it can be told."""

    def __init__(self, programs: Path, nics: int, gigabits: int, bus: Environment) -> None:
        library = built(programs, "track/.libs/libibverbs.so.1")
        super().__init__([str(built(programs, "track/track")), str(nics), str(gigabits)], bus)
        self.wire = bus | {"TRACK": self.greeting}
        self.verbs = combine(self.wire, {"LD_PRELOAD": str(library), "LD_LIBRARY_PATH": str(library.parent)})

    def __enter__(self) -> "Track":
        return self

    def tell(self, line: str) -> Counts:
        counts: Counts = json.loads(self.ask(line))
        return counts


@contextmanager
def _device(launcher: list[str], settings: Environment) -> Iterator[Environment]:
    """A launcher's NICs last until its command ends. This command only tells their environment, and waits."""
    hold = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
    with Server([*launcher, sys.executable, "-c", hold], settings) as holder:
        yield json.loads(holder.greeting)


def cxi(programs: Path, libfabric: Path, settings: Environment) -> AbstractContextManager[Environment]:
    library = built(programs, "cxi/.libs/libcxi.so.1")
    nics = {"CXI_DEVICE_LIBRARY": str(library), "CXI_DEVICE_LIBFABRIC": str(libfabric.resolve())}
    return _device([str(STANDINS / "cxi/with-device")], settings | nics)


def efa(programs: Path, libfabric: Path, settings: Environment) -> AbstractContextManager[Environment]:
    library = built(programs, "efa/.libs/libefa-device.so")
    return _device([str(STANDINS / "efa/with-device"), str(libfabric)], settings | {"EFA_DEVICE_LIBRARY": str(library)})
