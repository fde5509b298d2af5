"""A simulated job, which writes the reports of `braid stats --json`. It starts healthy, with each rank sending to the
rank in the same place on the next host, as NCCL's rings do where each GPU has a NIC."""

import json

NOW = 1_900_000_000.0
SPEED = 2.4e10


def counts(*directions):
    return {f"{way}_bytes{rate}": 123456789012 for way in directions for rate in ("", "_per_second")}


class Job:
    def __init__(self, hosts, per_host=1, nics=("eth0", "eth1"), strides=(1,), job="4711", first_host=0):
        self.size = hosts * per_host
        self.per_host, self.nics, self.job, self.first_host = per_host, nics, job, first_host
        self.stations = {}
        self.silent = set()
        for rank in range(self.size):
            for stride in strides:
                self.connect(rank, (rank + stride * per_host) % self.size)

    def host(self, rank):
        return f"h{self.first_host + rank // self.per_host}"

    def who(self, rank):
        return {"host": self.host(rank), "pid": 100 + rank % self.per_host, "rank": rank, "device": "+".join(self.nics)}

    def nics_of(self, rank):
        return [nic.format(rank % self.per_host) for nic in self.nics]

    def station(self, rank, communicator="0xa"):
        if (rank, communicator) not in self.stations:
            nic = {"standby": False, "state": "up", "failovers": 0, "link": True, **counts("sent", "received")}
            self.stations[rank, communicator] = self.who(rank) | {
                "own_pid": self.who(rank)["pid"],
                "station": 0,
                "job": self.job,
                "communicator": communicator,
                "backend": "ib",
                "age_seconds": 0.1,
                "idle_seconds": 0.001,
                "oldest_request": None,
                "nics": [{"name": name, **nic} for name in self.nics_of(rank)],
                "peers": [],
            }
        return self.stations[rank, communicator]

    def peer(self, rank, other, communicator="0xa"):
        peers = self.station(rank, communicator)["peers"]
        if not (found := [peer for peer in peers if peer["rank"] == other]):
            rail = {"standby": False, "state": "up", "failovers": 0, "silent_seconds": 0.0, "megabits": 200_000}
            rail |= {"speed_bytes_per_second": None, **counts("sent")}
            pairs = zip(self.nics_of(rank), self.nics_of(other))
            peer = {"peer": len(peers), "state": "up", "cause": None, "connections": 4, "failed_connections": 0}
            peer |= {"idle_seconds": 0.001, "failovers": 0, "sent_messages": 1234567, "received_messages": 1234567}
            peer |= {**counts("sent", "received"), "oldest_request": None}
            peers.append(self.who(other) | peer | {"rails": [{"nic": a, "peer_nic": b, **rail} for a, b in pairs]})
        return found[0] if found else peers[-1]

    def connect(self, sender, receiver, communicator="0xa"):
        self.peer(receiver, sender, communicator)
        for rail in self.peer(sender, receiver, communicator)["rails"]:
            rail["speed_bytes_per_second"] = SPEED

    def views(self):
        return ((station, peer) for station in self.stations.values() for peer in station["peers"])

    def rails(self, host, nic=None, to=None):
        """Both ends' views of the rails of a NIC, or of those to one other host."""
        for station, peer in self.views():
            for rail in peer["rails"]:
                ends = (station["host"], rail["nic"]), (peer["host"], rail["peer_nic"])
                if any(a[0] == host and nic in (None, a[1]) and to in (None, b[0]) for a, b in (ends, ends[::-1])):
                    yield rail

    def wait(self, rank, other, seconds=8.0, communicator="0xa"):
        request = {"kind": "receive", "seconds": seconds, "bytes": 1 << 20, "tag": other, "waits_for": self.who(other)}
        self.station(rank, communicator).update(oldest_request=request, idle_seconds=seconds)
        self.peer(rank, other, communicator).update(oldest_request=request, idle_seconds=seconds)

    def stall(self, seconds=8.0):
        """Every rank waits for all its peers."""
        for station, peer in self.views():
            self.wait(station["rank"], peer["rank"], seconds, station["communicator"])
        return self

    def rest(self, rank, seconds=8.1):
        self.station(rank).update(oldest_request=None, idle_seconds=seconds)
        for peer in self.station(rank)["peers"]:
            peer.update(oldest_request=None, idle_seconds=seconds)
        return self

    def seen_as(self, rank, cause):
        failed = cause in ("gone", "closed")
        for _, peer in self.views():
            if peer["rank"] == rank:
                peer.update(state="failed" if failed else "stalled", cause=cause, failed_connections=int(failed))
                peer.update({"oldest_request": None, "rails": []} if failed else {})
        return self

    def end(self, rank, cause):
        self.stations = {key: station for key, station in self.stations.items() if key[0] != rank}
        return self.seen_as(rank, cause)

    def stop(self, rank):
        self.station(rank)["age_seconds"] = 8.0
        return self.seen_as(rank, "stopped")

    def cut(self, host, nic=None, to=None, state="down", seconds=8.0):
        for rail in self.rails(host, nic, to):
            rail.update(state=state, silent_seconds=seconds)
        return self

    def isolate(self, host, answers):
        self.silent |= set() if answers else {host}
        for station, peer in self.views():
            if host in (station["host"], peer["host"]):
                peer.update(state="stalled", cause="unreachable")
        return self.cut(host)

    def slow(self, share, host, nic=None, to=None):
        for rail in self.rails(host, nic, to):
            rail["speed_bytes_per_second"] = rail["speed_bytes_per_second"] and share * SPEED
        return self

    def reports(self, indent=2):
        hosts = {self.host(rank): [] for rank in range(self.size)}
        for station in self.stations.values():
            hosts[station["host"]].append(station)
        return {
            host: json.dumps({"version": "1", "host": host, "time": NOW, "stations": stations}, indent=indent) + "\n"
            for host, stations in hosts.items()
            if host not in self.silent
        }

    def text(self):
        return "".join(self.reports(None).values())
