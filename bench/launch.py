"""Starts ranks on one GPU. Each claims a host of its own, so NCCL sends every byte between them over the network."""

import argparse
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import mps

Environment = dict[str, str]

# The user's environment overrides these.
DEFAULTS = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_DEBUG": "INFO",
    "NCCL_DEBUG_SUBSYS": "INIT,NET",
    "NCCL_RAS_ENABLE": "0",  # All ranks would ask for the same port.
}
# For nccl-tests under Open MPI.
NCCL_TESTS = {
    "NCCL_TESTS_DEVICE": "0",
    "NCCL_DEBUG": "WARN",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    # MPI only introduces the ranks, and is kept away from libfabric and the NICs.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
}
POLL_SECONDS = 0.02


class Failure(Exception):
    """A launch went wrong. Others can go on."""


class OutOfTime(Failure):
    """The deadline of the whole run has passed."""


def add_options(parser: argparse.ArgumentParser, gpu: bool = True) -> None:
    source = Path(__file__).resolve().parent.parent
    parser.add_argument(
        "--prefix", type=Path, default=os.environ.get("TEST_PREFIX"), metavar="DIR", help="where braid is installed"
    )
    if gpu:
        parser.add_argument(
            "--programs",
            type=Path,
            default=os.environ.get("TEST_BUILDDIR", source / "build" if (source / "build").is_dir() else source),
            metavar="DIR",
            help="the build folder, or one with copies of its GPU programs (default: %(default)s)",
        )
    parser.add_argument("--logs", type=Path, metavar="DIR", help="keep the logs of all ranks here")
    parser.add_argument("--deadline", type=float, default=math.inf, metavar="S", help="seconds for the whole run")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def staged_plugin(parser: argparse.ArgumentParser, build: Path) -> Path:
    plugin = next(build.glob("stage/**/libnccl-net-braid.so"), None)
    return plugin or parser.error(f"{build} has no staged plugin; run `make check` there")


def find_program(programs: Path, name: str) -> Path | None:
    places = (programs / folder / name for folder in (".", "bench", "tests/gpu"))
    return next((place.resolve() for place in places if place.is_file()), None)


def find_braid(parser: argparse.ArgumentParser, prefix: Path | None) -> str:
    program = shutil.which(f"{prefix.resolve()}/bin/braid" if prefix else "braid")
    return program or parser.error("braid is not found; give --prefix the folder that it is installed in")


def combine(*layers: Environment) -> Environment:
    """Later layers win, except that library paths add up, with the later in front."""
    combined: Environment = {}
    for layer in layers:
        libraries = ":".join(filter(None, (part.get("LD_LIBRARY_PATH") for part in (layer, combined))))
        combined |= layer | ({"LD_LIBRARY_PATH": libraries} if libraries else {})
    return combined


def host_of(rank: int) -> str:
    return f"host{rank}"


def mpirun(program: list[str], ranks: int) -> list[str]:
    parts = (["-n", "1", "env", f"NCCL_HOSTID={host_of(rank)}", *program, ":"] for rank in range(ranks))
    return ["mpirun", *(word for part in parts for word in part)][:-1]


@dataclass
class Machine:
    folder: Path
    service: mps.Mps | None
    deadline: float  # On the monotonic clock. Moving it ends the launches that are being waited for.


@contextmanager
def open_machine(logs: Path | None, seconds: float, gpu: bool = True) -> Iterator[Machine]:
    """Sets up what all launches share, with MPS where it is installed and they use the GPU."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        # The path of a socket has to be short, so MPS's cannot be under `logs`.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="braid-", ignore_cleanup_errors=True)))
        folder = (logs or scratch).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        service = mps.Mps(scratch, folder) if gpu and mps.installed() else None
        if service:
            stack.callback(service.close)
        yield Machine(folder, service, deadline)


class Launch:
    """The processes of one job. Leaving the `with` block ends those that still run."""

    def __init__(
        self,
        machine: Machine,
        name: str,
        command: list[str],
        ranks: int,
        environment: Environment,
        wrappers: Sequence[list[str]] = (),
    ) -> None:
        """`wrappers` has words to put before each rank's command. They must exec it: MPS knows a rank by its pid."""
        self._machine = machine
        self._processes: list[subprocess.Popen[bytes]] = []
        self._folder = machine.folder / re.sub(r"[^\w-]", "-", name)
        # What an earlier run published there would be taken for this one's.
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        job = {"WORLD_SIZE": str(ranks), "RENDEZVOUS": str(self._folder)}
        shared = combine(
            DEFAULTS, dict(os.environ), machine.service.environment if machine.service else {}, environment, job
        )
        try:
            for rank in range(ranks):
                with self.log_file(rank).open("wb") as log:
                    own = shared | {"RANK": str(rank), "NCCL_HOSTID": host_of(rank)}
                    words = wrappers[rank] + command if wrappers else command
                    self._processes.append(
                        subprocess.Popen(words, bufsize=0, env=own, stdin=subprocess.PIPE, stdout=log, stderr=log)
                    )
        except OSError as error:
            self.stop()
            raise Failure(f"cannot start {command[0]}: {error.strerror}") from error

    def __enter__(self) -> "Launch":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def tell(self, line: str) -> None:
        for process in self._processes:
            assert process.stdin
            with suppress(BrokenPipeError):  # The next wait says how it died.
                process.stdin.write(f"{line}\n".encode())

    def end_input(self) -> None:
        for process in self._processes:
            assert process.stdin
            process.stdin.close()

    def collect(self, topic: str, seconds: float) -> list[str]:
        """What each rank has published under this topic."""
        self.wait(lambda: bool(self.published(topic)), seconds)
        return self.published(topic)

    def published(self, topic: str) -> list[str]:
        """The same without waiting. Empty until all have."""
        files = [self._folder / f"{topic}.{rank}" for rank in range(len(self._processes))]
        return [file.read_text() for file in files] if all(file.exists() for file in files) else []

    def finish(self, seconds: float) -> None:
        """Waits for every rank to succeed."""
        self.end_input()
        self.wait(lambda: all(process.poll() == 0 for process in self._processes), seconds)

    def wait(self, done: Callable[[], bool], seconds: float, otherwise: str = "not done") -> None:
        """Fails as soon as a rank does."""
        limit = time.monotonic() + seconds
        while not done():
            for rank, process in enumerate(self._processes):
                if status := process.poll():
                    how = f"exited with {status}" if status > 0 else f"was killed: {signal.strsignal(-status)}"
                    raise self.failure(f"rank {rank} {how}")
            if time.monotonic() > self._machine.deadline:
                raise OutOfTime(self.failure("the deadline passed"))
            if time.monotonic() > limit:
                raise self.failure(f"{otherwise} after {seconds:g} s")
            time.sleep(POLL_SECONDS)

    def logs(self) -> list[str]:
        return [self.log_file(rank).read_text(errors="replace") for rank in range(len(self._processes))]

    def failure(self, reason: str) -> Failure:
        """The reason, with each rank's first complaints and last lines."""
        report = [reason]
        for rank, log in enumerate(self.logs()):
            lines = [re.sub(r"^.*?NCCL (?=INFO|WARN)", "", line)[:200] for line in log.splitlines() if line.strip()]
            complaints = [line for line in lines[:-4] if re.search("^WARN|^error|failure", line)]
            report += [f"    rank {rank}: {line}" for line in complaints[:2] + lines[-4:]]
        return Failure("\n".join(report))

    def stop(self) -> None:
        running = [process for process in self._processes if process.poll() is None]
        if running and self._machine.service:
            self._machine.service.detach([process.pid for process in running])
        self.end_input()
        # Asking first lets an mpirun take its ranks with it.
        for end in (subprocess.Popen.terminate, subprocess.Popen.kill):
            for process in running:
                end(process)
            for process in running:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(3)

    def log_file(self, rank: int) -> Path:
        return self._folder / f"rank{rank}.log"
