"""Two hosts, each a private network namespace, joined by veth rails that can be shaped, cut and repaired.

The namespaces have no names. Each is held by a process that reads a pipe from this one, and so ends when this one does.
"""

import json
import math
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from launch import Failure

HOSTS = (0, 1)
MTU = 9000
ETHERNET_HEADER_BYTES = 14
# tbf counts whole frames, which also have 20 bytes of IP, and 32 of TCP with timestamps.
PAYLOAD_SHARE = (MTU - 52) / (MTU + ETHERNET_HEADER_BYTES)
# The bucket covers a late timer and holds two of TCP's largest sends. A larger one would let bursts beat the rate.
BURST_SECONDS = 250e-6
LEAST_BURST_BYTES = 144 << 10
# TCP limits what each socket queues on its own host. This is more than their sum, so a rail delays and never drops.
QUEUE_BYTES = 16 << 20
FLOW_CLASSES = 256
LINK_UP_SECONDS = 5
RATE_UNITS = {"G": 1e9, "M": 1e6}


class Unavailable(Exception):
    """This machine cannot make rails."""


def rate_list(text: str) -> list[float]:
    """8G,500M in bit/s."""
    rates = [float(rate[:-1]) * RATE_UNITS.get(rate[-1:], 0) for rate in text.upper().split(",")]
    if not all(1e6 <= rate < math.inf for rate in rates):
        raise ValueError(text)
    return rates


def describe(rates: list[float]) -> str:
    return "+".join(f"{rate / 1e9:g}" for rate in rates) + " Gbit/s"


def nic_names(count: int) -> list[str]:
    """They are the same on both hosts. aws-ofi-nccl fails to start if one begins with "veth"."""
    return [f"rail{rail}" for rail in range(count)]


def address(host: int, rail: int) -> str:
    """From the range reserved for benchmarks, with a subnet for each rail."""
    return f"198.18.{rail}.{host + 1}"


class Network:
    """One rail for each rate, in bit/s. Leaving the `with` block removes it all."""

    def __init__(self, rates: list[float], nics: list[str] | None = None) -> None:
        for tool in ("ip", "tc", "unshare", "nsenter"):
            if not shutil.which(tool):
                raise Unavailable(f"rails need {tool}, which is not on the PATH")
        self.nics = nics or nic_names(len(rates))
        self._rates = list(rates)
        with ExitStack() as stack:
            try:
                self._holders = [self._hold_namespace(stack) for _ in HOSTS]
                self._lay(rates)
                _run([*self.wrappers()[0], "true"])
            except Failure as failure:
                raise Unavailable(f"rails need root, namespaces, veth and tbf: {failure}") from failure
            self._cleanup = stack.pop_all()

    def __enter__(self) -> "Network":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def wrappers(self) -> list[list[str]]:
        """For each host, the words that make a command run there, with the same pid."""
        return [[*self._enter(host), "sh", str(Path(__file__).resolve().with_name("own_sysfs.sh"))] for host in HOSTS]

    def namespace(self, host: int) -> str:
        return f"/proc/{self._holders[host]}/ns/net"

    def shape(self, rail: int, rate: float) -> None:
        """Sets the rate of each direction. What is queued stays queued."""
        self._rates[rail] = rate
        self._set_bucket(rail, max(rate / 8 * BURST_SECONDS, LEAST_BURST_BYTES))

    def narrow(self, rail: int, mtu: int) -> None:
        """Loses larger packets without a word, as a switch does: tbf drops what its bucket cannot hold.

        The rail must be idle, since such a packet that is already queued would block it.
        """
        self._set_bucket(rail, mtu + ETHERNET_HEADER_BYTES)

    def widen(self, rail: int) -> None:
        self.shape(rail, self._rates[rail])

    def unplug(self, rail: int) -> None:
        """Nothing passes, and the first host's NIC is up but not running, as one without a cable is.

        A veth loses its carrier only when its other end is switched off, which would hide that end from its host.
        """
        self.narrow(rail, 0)
        self._on(0, f"ip link set dev {self.nics[rail]} mode dormant")
        self._on(0, f"ip link set dev {self.nics[rail]} state dormant")

    def plug(self, rail: int) -> None:
        self.widen(rail)
        self._on(0, f"ip link set dev {self.nics[rail]} state up")

    def route(self, rail: int) -> None:
        """Moves the second host's end to another subnet, and makes the rail the default route of both."""
        self._on(1, f"ip address flush dev {self.nics[rail]} scope global")
        self._on(1, f"ip address add 198.19.{rail}.2/24 dev {self.nics[rail]}")
        for host in HOSTS:
            self._on(host, f"ip route add default dev {self.nics[rail]}")

    def cap_flows(self, rail: int, rate: float, cap: float) -> None:
        """Shapes the rail, and each flow on it, as clouds do. Flows are told apart by 8 bits of their source port."""
        nic = f"dev {self.nics[rail]}"
        burst = f"burst {LEAST_BURST_BYTES} cburst {LEAST_BURST_BYTES} quantum {64 << 10}"
        lines = [
            f"qdisc replace {nic} root handle 2: htb",
            f"class add {nic} parent 2: classid 2:1 htb rate {rate:.0f}bit {burst}",
            f"filter add {nic} parent 2: prio 1 handle 9: protocol ip u32 divisor {FLOW_CLASSES}",
            f"filter add {nic} parent 2: prio 1 protocol ip u32 match u32 0 0 hashkey mask 0x01fe0000 at 20 link 9:",
        ]
        for flow in range(FLOW_CLASSES):
            leaf = f"2:{flow + 2:x}"
            lines += [
                f"class add {nic} parent 2:1 classid {leaf} htb rate 1mbit ceil {cap:.0f}bit {burst}",
                f"filter add {nic} parent 2: prio 1 protocol ip u32 ht 9:{flow:x}: match u32 0 0 flowid {leaf}",
            ]
        for host in HOSTS:
            _run([*self._enter(host), "tc", "-batch", "-"], "\n".join(lines))

    def cut(self, rail: int) -> None:
        """The first host's NIC goes down, and the other's loses its carrier."""
        self._on(0, f"ip link set dev {self.nics[rail]} down")

    def repair(self, rail: int) -> None:
        self._on(0, f"ip link set dev {self.nics[rail]} up")

    def sent(self, host: int) -> list[int]:
        """The bytes that this host has put on each rail so far."""
        return [link["stats64"]["tx"]["bytes"] for link in self._links(host)]

    def carried(self) -> list[int]:
        """The bytes that each rail has carried so far, in both directions."""
        return [sum(both) for both in zip(*map(self.sent, HOSTS))]

    @staticmethod
    def _hold_namespace(stack: ExitStack) -> int:
        pipe = subprocess.PIPE
        command = ["unshare", "--net", "sh", "-c", "echo ready; exec cat"]
        holder = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True))
        assert holder.stdout and holder.stderr
        # Until it speaks, its pid leads to the machine's own network.
        if not holder.stdout.readline():
            raise Failure(holder.stderr.read().strip())
        return holder.pid

    def _lay(self, rates: list[float]) -> None:
        for host in HOSTS:
            self._on(host, "ip link set dev lo up")
        for rail, (nic, rate) in enumerate(zip(self.nics, rates)):
            self._on(0, f"ip link add name {nic} type veth peer name {nic} netns {self._holders[1]}")
            for host in HOSTS:
                self._on(host, f"ip address add {address(host, rail)}/24 dev {nic}")
                self._on(host, f"ip link set dev {nic} mtu {MTU} up")
            self.shape(rail, rate)
        # NCCL and libfabric pass over a NIC that is not yet running.
        limit = time.monotonic() + LINK_UP_SECONDS
        while not all(link["operstate"] == "UP" for host in HOSTS for link in self._links(host)):
            if time.monotonic() > limit:
                raise Failure(f"the links were not up after {LINK_UP_SECONDS} s")
            time.sleep(0.05)

    def _set_bucket(self, rail: int, burst: float) -> None:
        bucket = f"rate {self._rates[rail]:.0f}bit burst {burst:.0f} limit {QUEUE_BYTES}"
        for host in HOSTS:
            self._on(host, f"tc qdisc replace dev {self.nics[rail]} root handle 1: tbf {bucket}")

    def _links(self, host: int) -> list[Any]:
        by_name = {link["ifname"]: link for link in json.loads(self._on(host, "ip -json -stats link show"))}
        return [by_name[nic] for nic in self.nics]

    def _enter(self, host: int) -> list[str]:
        return ["nsenter", f"--net={self.namespace(host)}"]

    def _on(self, host: int, command: str) -> str:
        return _run([*self._enter(host), *command.split()])


def _run(command: list[str], lines: str = "") -> str:
    result = subprocess.run(command, input=lines, capture_output=True, text=True)
    if result.returncode != 0:
        raise Failure(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
    return result.stdout
