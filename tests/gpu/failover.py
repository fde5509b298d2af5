"""A loop of checked calls between two hosts goes on while one of their two rails is cut and repaired."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

import rails
from checks import Setting, Skip
from launch import Environment, Launch

# Slow enough that the rails set the pace on a busy machine too, so that data is in flight when one is cut.
RATES = [2e9, 2e9]
CUT, KEPT = 0, 1  # The first rail also has the control link and the notes.
CALL_BYTES = 4 * 2**20 + 4
# A step counts as shown after this many calls, with a rail carrying this much: far more than probes and notes would.
CALLS = 20
TRAFFIC_BYTES = 16 * 2**20
OUTAGE_SECONDS = 3
# For each step. The promised times are measured without a GPU; this only tells slow from stuck.
PATIENCE_SECONDS = 15


@dataclass(frozen=True)
class Layout:
    environment: Environment
    standby: bool


JOINED = Layout({"BRAID_NICS": "rail0+rail1"}, standby=False)
# NCCL neither merges the two devices nor uses any but the first.
WITH_STANDBY = Layout(
    {"BRAID_NICS": "rail0,rail1", "NCCL_NET_MERGE_LEVEL": "LOC", "NCCL_NETDEVS_POLICY": "MAX:1"}, standby=True
)
FIRST_NCCL_WITH_POLICY = 22803


class Loop:
    """Watches the ranks from outside."""

    def __init__(self, ranks: Launch) -> None:
        self._ranks = ranks

    def await_calls(self, when: str) -> None:
        wanted = self._calls() + CALLS
        self._await(lambda: self._calls() >= wanted, f"{when}, fewer than {CALLS} calls had completed")

    def await_traffic(self, network: rails.Network, rail: int, when: str) -> None:
        """In both directions, as each fails over and back by itself."""
        for host, before in [(host, network.sent(host)[rail]) for host in rails.HOSTS]:
            self._await(
                lambda: network.sent(host)[rail] - before >= TRAFFIC_BYTES,
                f"{when}, rank {host} had sent less than {TRAFFIC_BYTES} bytes on {network.nics[rail]}",
            )

    def await_log(self, words: str, when: str) -> None:
        self._await(lambda: self.logged(words), f"{when}, braid had not logged '{words}'")

    def logged(self, words: str) -> bool:
        return any(re.search(f"(?i)braid.*{words}", log) for log in self._ranks.logs())

    def _calls(self) -> int:
        return min(map(int, self._ranks.collect("calls", 0)))

    def _await(self, done: Callable[[], bool], otherwise: str) -> None:
        self._ranks.wait(done, PATIENCE_SECONDS, otherwise)


def survive_cut(ranks: Launch, network: rails.Network, cut: int, kept: int, standby: bool) -> None:
    loop = Loop(ranks)
    loop.await_traffic(network, cut, "before the cut")
    if standby and network.carried()[kept] > TRAFFIC_BYTES:
        raise ranks.failure("the standby carried traffic before the cut")
    if loop.logged("is down"):
        raise ranks.failure("braid logged 'is down' before the cut")

    network.cut(cut)
    repair_at = time.monotonic() + OUTAGE_SECONDS
    loop.await_calls("during the cut")
    loop.await_traffic(network, kept, "during the cut")
    loop.await_log("is down", "during the cut")
    while time.monotonic() < repair_at:
        loop.await_calls("later in the cut")
    if loop.logged("is back"):
        raise ranks.failure("braid logged 'is back' during the cut")

    network.repair(cut)
    loop.await_log("is back", "since the repair")
    loop.await_traffic(network, cut, "since the repair")
    loop.await_calls("since the repair")


def lay_rails(setting: Setting, nics: list[str] | None = None) -> rails.Network:
    if setting.transport.family != "braid":
        raise Skip("only for braid")
    if setting.ranks != len(rails.HOSTS):
        raise Skip(f"only for {len(rails.HOSTS)} ranks")
    try:
        return rails.Network(RATES, nics)
    except rails.Unavailable as reason:
        raise Skip(str(reason)) from reason


def start_loop(setting: Setting, network: rails.Network, operation: str, environment: Environment) -> Launch:
    command = [str(setting.verifier), "loop", "--largest", str(CALL_BYTES), "--operations", operation]
    return setting.launch(command, environment, 0, network.wrappers())


def cut_and_repair(setting: Setting, layout: Layout, protocol: str | None, environment: Environment) -> None:
    """All-reduces in that protocol, or with none, all-to-alls that start in a kernel."""
    if layout.standby and setting.nccl_version < FIRST_NCCL_WITH_POLICY:
        raise Skip(f"NCCL {setting.nccl_version} cannot be held to one device")
    network = lay_rails(setting)
    choice = {
        "NCCL_SOCKET_IFNAME": f"={network.nics[KEPT]}",  # For NCCL's bootstrap, which has no failover.
        "NCCL_ALGO": "Ring",
        "NCCL_PROTO": protocol or "Simple",
        "NCCL_DEBUG": "INFO",
        "NCCL_DEBUG_SUBSYS": "INIT,NET,TUNING",
    }
    operation = "all-reduce" if protocol else "device-all-to-all"
    with network, start_loop(setting, network, operation, environment | layout.environment | choice) as ranks:
        ranks.collect("calls", setting.seconds)
        if protocol and not re.search(rf"(?i)Algo Ring proto {protocol}\b", ranks.logs()[0]):
            raise ranks.failure(f"NCCL did not log that it used {protocol}")
        survive_cut(ranks, network, CUT, KEPT, layout.standby)
        ranks.finish(setting.seconds)
