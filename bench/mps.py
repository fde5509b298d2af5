"""CUDA's Multi-Process Service. Without it, ranks take turns on the GPU and every operation costs milliseconds."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

CONTROL = "nvidia-cuda-mps-control"
PATIENCE_SECONDS = 10


def installed() -> bool:
    return shutil.which(CONTROL) is not None


class Mps:
    """A private service, which serves the processes that are given its `environment`."""

    def __init__(self, sockets: Path, logs: Path) -> None:
        self.environment = {"CUDA_MPS_PIPE_DIRECTORY": str(sockets), "CUDA_MPS_LOG_DIRECTORY": str(logs)}
        # The daemon would hold a pipe open for ever, so its output goes to a file.
        with (logs / "mps-start.log").open("w+") as log:
            started = subprocess.run(
                [CONTROL, "-d"],
                env=os.environ | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=PATIENCE_SECONDS,
            )
            if started.returncode != 0:
                log.seek(0)
                raise OSError(f"{CONTROL} did not start: {log.read().strip()}")

    def detach(self, pids: list[int]) -> None:
        """Ends these clients' kernels. A client killed while one runs can hang or corrupt all the others."""
        with suppress(subprocess.TimeoutExpired):
            for server in filter(str.isdigit, self._ask("get_server_list").split()):
                clients = self._ask(f"get_client_list {server}").split()
                for pid in pids:
                    if str(pid) in clients:
                        self._ask(f"terminate_client {server} {pid}")

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._ask("quit")

    def _ask(self, request: str) -> str:
        return subprocess.run(
            [CONTROL],
            input=request + "\n",
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        ).stdout
