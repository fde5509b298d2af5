"""Hosts made of namespaces, each with its own name, processes and sysfs, and the NICs rail0 and rail1 on a bridge each.
Every host runs one rank of ring-job. It expects to be root in namespaces of its own, which outages.sh sees to."""

import itertools
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from verdicts import BRAID

RING_JOB = os.environ["TEST_BUILDDIR"] + "/tests/functional/watching/ring-job"
SOUND = "8mbit"  # So low that a busy CPU keeps up.
RAILS = ("rail0", "rail1")
NUMBERS = itertools.count()


def eventually(what, holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def batch(*command, lines):
    subprocess.run([*command, "-batch", "-"], input="\n".join(lines) + "\n", text=True, check=True)


class Host:
    def __init__(self, rank, switch):
        self.name = f"h{rank}"
        self.ports = {rail: f"{switch}{self.name}{rail}" for rail in RAILS}
        self.alive = True
        self.rank = None
        spaces = "unshare --net --uts --pid --fork --kill-child --mount-proc".split()
        start = f"mount -t sysfs none /sys; echo {self.name} >/proc/sys/kernel/hostname; echo; exec sleep infinity"
        self.keeper = subprocess.Popen([*spaces, "sh", "-ec", start], stdout=subprocess.PIPE)
        assert self.keeper.stdout.readline(), "a host did not start"
        self.init = children(self.keeper.pid)[0]
        self.enter = ["nsenter", "--target", str(self.init), "--net", "--uts", "--pid", "--mount"]
        link = "link add {port} up master {switch}{rail} type veth peer name {rail} netns {init}"
        batch("ip", lines=[link.format(port=self.ports[r], switch=switch, rail=r, init=self.init) for r in RAILS])
        addresses = [f"address add 198.18.{i}.{rank + 1}/24 dev {rail}" for i, rail in enumerate(RAILS)]
        batch(*self.enter, "ip", lines=addresses + [f"link set {nic} up" for nic in ("lo", *RAILS)])
        for rail in RAILS:
            self.shape(rail, SOUND)

    def shape(self, rail, rate):
        queue = f"root tbf rate {rate} burst 4k limit 1m"
        batch(*self.enter, "tc", lines=[f"qdisc replace dev {rail} {queue}"])
        batch("tc", lines=[f"qdisc replace dev {self.ports[rail]} {queue}"])

    def unplug(self, rail):
        batch("ip", lines=[f"link set {self.ports[rail]} down"])

    def cut(self, *rails):
        """Loses every packet, and keeps the link."""
        batch("ip", lines=[f"link set {self.ports[rail]} nomaster" for rail in rails])

    def repair(self, switch):
        batch("ip", lines=[f"link set {self.ports[rail]} master {switch}{rail}" for rail in RAILS])

    def signal(self, number):
        os.kill(children(self.rank.pid)[0], number)

    def power_off(self):
        self.cut(*RAILS)
        self.end()

    def end(self):
        self.alive = False
        self.keeper.kill()
        if self.rank:
            self.rank.send_signal(signal.SIGCONT)  # nsenter stops with its child.
            self.rank.wait()
        self.keeper.wait()


class Cluster:
    def __init__(self, size, rounds=1_000_000):
        self.switch = f"c{next(NUMBERS)}"
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self.traces = self.folder / "traces"
        batch("ip", lines=[f"link add {self.switch}{rail} up type bridge" for rail in RAILS])
        self.hosts = [Host(rank, self.switch) for rank in range(size)]
        for host, rail in itertools.product(self.hosts, RAILS):
            state = Path(f"/proc/{host.init}/root/sys/class/net/{rail}/operstate")
            eventually("a link", lambda: state.read_text() == "up\n")
        settings = {"BRAID_BACKEND": "tcp", "BRAID_CHUNK_SIZE": "16K", "BRAID_PATHS": "1", "BRAID_WORKERS": "0"}
        settings |= {"BRAID_TRACE": str(self.traces), "SLURM_JOB_ID": "4711"}
        with (self.folder / "log").open("a") as log:
            for rank, host in enumerate(self.hosts):
                command = [*host.enter, RING_JOB, self.folder, str(size), str(rounds)]
                environment = os.environ | settings | {"RANK": str(rank)}
                host.rank = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.end()
        if kind:
            print((self.folder / "log").read_text())
        self._scratch.cleanup()

    def end(self):
        """As a scheduler ends a job."""
        for host in self.hosts:
            host.keeper.kill()
        for host in self.hosts:
            host.end()

    def await_round(self):
        marks = [self.folder / f"running.{rank}" for rank in range(len(self.hosts))]
        for mark in marks:
            mark.unlink(missing_ok=True)
        eventually("a round", lambda: all(mark.exists() for mark in marks))

    def order(self, order, rank):
        (self.folder / f"{order}.{rank}").touch()
        eventually("a rank to obey", (self.folder / f"obeyed.{rank}").exists)

    def stats(self, *flags):
        """What `braid stats` prints on each host that is alive."""
        command = [BRAID, "stats", *flags]
        running = {
            host.name: subprocess.Popen([*host.enter, *command], stdout=subprocess.PIPE, text=True)
            for host in self.hosts
            if host.alive
        }
        return {name: process.communicate()[0] for name, process in running.items()}
