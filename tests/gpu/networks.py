"""A loop of checked all-reduces between two hosts, on networks from doc/networks.md."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import failover
import rails
from checks import Setting
from failover import Loop
from launch import Environment, Launch

# NCCL's bootstrap has no failover. It takes the first interface that passes its filter, so that one stays sound.
SOUND, FAULTY = 0, 1
SWITCH_MTU = 1500

POD_NICS = ["eth0", "net1"]
NOTHING_SET = {"NCCL_SOCKET_IFNAME": ""}
POD_RECIPE = {"NCCL_SOCKET_IFNAME": "eth0", "BRAID_NICS": "eth0+net1"}
BY_FILTER = {"NCCL_SOCKET_IFNAME": "rail"}
# The faulty rail comes first, where braid would put the notes.
BY_NAME = {"NCCL_SOCKET_IFNAME": "=rail0", "BRAID_NICS": "rail1+rail0"}


@contextmanager
def _job(setting: Setting, network: rails.Network, environment: Environment) -> Iterator[Launch]:
    """Yields once a call has completed, and then has the ranks end well."""
    with failover.start_loop(setting, network, "all-reduce", environment) as ranks:
        ranks.collect("calls", setting.seconds)
        yield ranks
        ranks.finish(setting.seconds)


def _go_on_without_it(loop: Loop, network: rails.Network, when: str) -> None:
    end = time.monotonic() + failover.OUTAGE_SECONDS
    loop.await_traffic(network, SOUND, when)
    while time.monotonic() < end:
        loop.await_calls(when)


def pod(setting: Setting, environment: Environment) -> None:
    """Data takes net1, on a shared subnet, and the routed eth0 only while net1 is cut."""
    with failover.lay_rails(setting, POD_NICS) as network:
        network.route(SOUND)
        with _job(setting, network, environment) as ranks:
            failover.survive_cut(ranks, network, FAULTY, SOUND, standby=True)


def narrow_switch(setting: Setting) -> None:
    """The log names the rail and its MTU, and the rail joins once the switch is mended."""
    with failover.lay_rails(setting) as network:
        network.narrow(FAULTY, SWITCH_MTU)
        with _job(setting, network, BY_NAME) as ranks:
            loop = Loop(ranks)
            loop.await_log(f"/{network.nics[FAULTY]} .*its MTU, {rails.MTU} bytes", "with a narrow switch")
            _go_on_without_it(loop, network, "with a narrow switch")
            if loop.logged(f"(/{network.nics[SOUND]} is down|is back)"):
                raise ranks.failure("with a narrow switch, braid gave up the sound rail or took the narrow one")

            network.widen(FAULTY)
            loop.await_log("is back", "since the switch was mended")
            loop.await_traffic(network, FAULTY, "since the switch was mended")
            loop.await_calls("since the switch was mended")


def late_cable(setting: Setting, environment: Environment) -> None:
    """The job starts with one warning, and the NIC joins when its cable is in."""
    with failover.lay_rails(setting) as network:
        network.unplug(FAULTY)
        with _job(setting, network, environment) as ranks:
            loop = Loop(ranks)
            _go_on_without_it(loop, network, "without the cable")

            network.plug(FAULTY)
            loop.await_traffic(network, FAULTY, "since the cable came")
            loop.await_calls("since the cable came")
            warnings = [len(re.findall(f"/{network.nics[FAULTY]} has no link", log)) for log in ranks.logs()]
            if warnings != [1, 0]:
                raise ranks.failure(f"the ranks warned of the cable {warnings} times, and not [1, 0]")
            if loop.logged("is down"):
                raise ranks.failure("braid logged 'is down' beside its warning of the cable")
