"""The ways to run a case. Each returns if all is well, and raises Failure or Skip otherwise."""

import importlib.util
import json
import math
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import launch
import transports
from launch import Environment, Failure, Launch, Machine

# The first NCCL that loads each version of the ABI.
FIRST_NCCL = {6: 21304, 7: 21901, 8: 22003, 9: 22403, 10: 22602, 11: 22803, 12: 23003}


class Skip(Exception):
    pass


@dataclass(frozen=True)
class Setting:
    """Where one case runs, and with how many ranks."""

    machine: Machine
    name: str
    ranks: int
    seconds: float
    transport: transports.Transport
    prefix: Path | None
    verifier: Path
    nccl_version: int
    programs: Path
    nccl_tests: Path | None
    efa_libfabric: Path | None
    cxi_libfabric: Path | None

    def launch(
        self, command: list[str], environment: Environment, processes: int = 0, wrappers: Sequence[list[str]] = ()
    ) -> Launch:
        environment = launch.combine(self.transport.environment, environment)
        return Launch(self.machine, self.name, command, processes or self.ranks, environment, wrappers)


def scenario(setting: Setting, arguments: str, environment: Environment, logged: str = "") -> None:
    """Runs a scenario of verify-collectives. `logged` is a pattern that rank 0's log must contain."""
    with setting.launch([str(setting.verifier), *arguments.split()], environment) as ranks:
        ranks.finish(setting.seconds)
        if not re.search(logged, ranks.logs()[0]):
            raise ranks.failure(f"NCCL did not log '{logged}'")


def forced(setting: Setting, algorithm: str, protocol: str, arguments: str, environment: Environment) -> None:
    """A sweep in which NCCL has no choice, unless the plugin overrides it, which the log would show."""
    choice = {
        "NCCL_ALGO": algorithm,
        "NCCL_PROTO": protocol,
        # With more ranks NCCL 2.28 fails an uneven all-to-all that mixes LL and Simple, over its own sockets too.
        "NCCL_ALLOC_P2P_NET_LL_BUFFERS": "1" if protocol == "LL" and setting.ranks == 2 else "0",
        "NCCL_DEBUG": "INFO",
        "NCCL_DEBUG_SUBSYS": "INIT,NET,TUNING",
    }
    scenario(setting, f"sweep {arguments}", environment | choice, f"(?i)Algo {algorithm} proto {protocol}\\b")


def with_kernels(setting: Setting, check: Callable[[Setting], None]) -> None:
    if setting.transport.family != "braid":
        raise Skip("only for braid")
    try:
        check(setting)
    except Failure as failure:
        if reason := re.search("built without kernels.*|NCCL has no symmetric memory.*", str(failure)):
            raise Skip(reason[0]) from failure
        raise


def reloaded(setting: Setting, arguments: str = "") -> None:
    """NCCL 2.28 and 2.29 forget NCCL_NET_PLUGIN when they unload the plugin, and then open the default name."""
    if not setting.prefix:
        raise Skip("needs --prefix")
    default = {"LD_LIBRARY_PATH": str(setting.prefix.resolve() / "lib/braid/default")}
    scenario(setting, f"one-after-another {arguments}", default)


def one_table(setting: Setting, version: int) -> None:
    if setting.transport.family != "braid":
        raise Skip("only for braid")
    if setting.nccl_version < FIRST_NCCL[version]:
        raise Skip(f"NCCL {setting.nccl_version} does not know v{version}")
    environment = {
        "NCCL_NET_PLUGIN": str(setting.verifier.with_name(f"one-table-v{version}.so")),
        "NCCL_DEBUG": "INFO",
        "NCCL_DEBUG_SUBSYS": "INIT,NET",
    }
    scenario(setting, "sweep --largest 8388612", environment, rf"Loaded net plugin braid \(v{version}\)")


def gpu_runtime(setting: Setting) -> None:
    program = setting.verifier.with_name("verify-runtime")
    if not program.is_file():
        raise Skip("verify-runtime was not built; it needs hwloc")
    with setting.launch([str(program)], {}, processes=1) as process:
        process.finish(setting.seconds)


def _losses(setting: Setting, transport: transports.Transport) -> list[list[float]]:
    # Left alone, NCCL picks these by the network's speed and latency, and with them the order of its additions.
    same_order = {"NCCL_ALGO": "Ring", "NCCL_PROTO": "Simple", "NCCL_MIN_NCHANNELS": "2", "NCCL_MAX_NCHANNELS": "2"}
    command = [sys.executable, "-u", str(Path(__file__).with_name("train.py"))]
    name = f"{setting.name}-{transport.name}"
    with Launch(setting.machine, name, command, setting.ranks, transport.environment | same_order) as ranks:
        ranks.finish(setting.seconds)
        return [json.loads(text) for text in ranks.collect("losses", 0)]


def training(setting: Setting) -> None:
    if importlib.util.find_spec("torch") is None:
        raise Skip("PyTorch is not installed")
    found = _losses(setting, setting.transport)
    wanted = _losses(setting, transports.sockets())
    for rank, (ours, theirs) in enumerate(zip(found, wanted, strict=True)):
        if ours != theirs:
            raise Failure(f"rank {rank} had the losses {ours}, but over sockets {theirs}")
        if not (math.isfinite(ours[0]) and ours[-1] < ours[0]):
            raise Failure(f"rank {rank} learnt nothing: {ours}")


def nccl_test(setting: Setting, operation: str, options: str = "", environment: dict[str, str] | None = None) -> None:
    if not setting.nccl_tests:
        raise Skip("needs --nccl-tests")
    if not shutil.which("mpirun"):
        raise Skip("mpirun is not on the PATH")
    arguments = f"-b 8 -e 128M -f 8 -w 1 -n 2 -c 1 {options}".split()
    command = launch.mpirun([str(setting.nccl_tests.resolve() / f"{operation}_perf"), *arguments], setting.ranks)
    with setting.launch(command, launch.NCCL_TESTS | (environment or {}), processes=1) as job:
        job.finish(setting.seconds)
        log = job.logs()[0]
        # Binaries without this MPI would each run alone, and pass.
        if not re.search(rf"# +Rank +{setting.ranks - 1} ", log):
            raise job.failure(f"the ranks did not form one job of {setting.ranks}")
        # The footer is the sum of all #wrong columns.
        if not re.search(r"Out of bounds values *: 0 OK", log):
            raise job.failure("#wrong is not 0")
