"""Real processes meet real faults. `braid why` must name each, live and from traces, and the right alerts fire.

With TEST_FULL=1 there are 16 hosts and 20 healthy runs, and each fault must be named within 10 s. TEST_TRIAL picks
the trials whose names contain it."""

import json
import os
import shutil
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import alerts
from cluster import RAILS, Cluster, eventually
from launchers import PREFIXES, weave
from verdicts import named, run, why

FULL = os.environ.get("TEST_FULL") == "1"
HOSTS = 16 if FULL else 5
SECONDS = 10 if FULL else 60
SECOND = HOSTS // 2 + 2  # The place of a second fault. The first is on h1.


def ask(cluster, seed):
    outputs = cluster.stats("--json", "--interval", "0.5", *["--brief"] * (seed % 2))
    text = weave(outputs, list(PREFIXES)[seed % len(PREFIXES)], seed)
    dead = [host.name for host in cluster.hosts if not host.alive]
    text += "".join(f"pdsh@login: {name}: ssh exited with exit code 255\n" for name in dead)
    return why(text=text), text


def scrape(cluster):
    return cluster.stats("--prometheus", "--brief")


def await_verdict(cluster, wanted):
    """Nothing else may be blamed meanwhile, but for one link of a slow NIC.
    Returns the seconds that it took, and the reports."""
    began = time.monotonic()
    meanwhile = {"healthy", "cannot tell"}
    if "slow nic h1/rail1" in wanted:
        meanwhile |= {"slow link h0/rail1 h1/rail1", "slow link h1/rail1 h2/rail1"}
    for seed in range(sys.maxsize):
        account, text = ask(cluster, seed)
        seconds = time.monotonic() - began
        assert named(account) <= wanted | meanwhile, account
        assert seconds <= SECONDS, account
        if named(account) == wanted:
            return seconds, text


def await_alerts(cluster, before, wanted):
    """The neighbours of a fault notice it one by one, and a stall takes a while to go round the ring."""
    deadline = time.monotonic() + 30
    while problem := alerts.mismatch(cluster.folder, before, scrape(cluster), wanted):
        assert time.monotonic() < deadline, problem
        time.sleep(1)


def outage(inject, wanted, fired, then=lambda cluster, before: ""):
    def trial():
        with Cluster(HOSTS) as cluster:
            cluster.await_round()
            await_verdict(cluster, {"healthy"})
            before = scrape(cluster)
            inject(cluster)
            seconds, text = await_verdict(cluster, wanted)
            time.sleep(2)
            await_alerts(cluster, before, fired)
            assert named(account := why(cluster.traces)) == wanted, account
            traced = run(cluster.traces).stdout
            return f"named after {seconds:.1f} s\n{run(text=text).stdout}From traces:\n{traced}{then(cluster, before)}"

    return trial


def stalled_views(cluster):
    """For each host, its stations with a stalled peer, and that peer."""
    reports = {host: json.loads(text) for host, text in cluster.stats("--json", "--interval", "0.5").items()}
    return {
        host: [(one, peer) for one in report["stations"] for peer in one["peers"] if peer["state"] == "stalled"]
        for host, report in reports.items()
    }


def shows_cut_rails_and_recovers(cluster, before):
    views = stalled_views(cluster)
    for host in "h1", "h2":
        assert views[host], views
        for station, peer in views[host]:
            assert (peer["cause"], [rail["state"] for rail in peer["rails"][:2]]) == ("unreachable", ["down"] * 2), peer
            assert all(rail["silent_seconds"] > 2.5 for rail in peer["rails"][:2]), peer
            assert host != "h1" or [nic["state"] for nic in station["nics"]] == ["down"] * 2, station
    text = cluster.stats("--interval", "0.5")["h2"]
    assert "is unreachable" in text, text

    cluster.hosts[1].repair(cluster.switch)
    cluster.await_round()
    eventually("health", lambda: named(ask(cluster, 0)[0]) == {"healthy"})
    # Had no scrape seen the outage, a counter would have kept it.
    await_alerts(cluster, before, {"BraidPeerUnreachable": "h0? h1 h2"})
    return text


def shows_stopped_peer(cluster, _):
    views = stalled_views(cluster)
    assert views["h2"], views
    for _, peer in views["h0"] + views["h2"]:
        assert (peer["cause"], [rail["state"] for rail in peer["rails"][:2]]) == ("stopped", ["up"] * 2), peer
    text = cluster.stats("--interval", "0.5")["h2"]
    assert "is stopped" in text, text
    return text


def outlasts_the_end(cluster, _):
    """A watchdog ends a rank that waits, and its neighbours get errors. The traces still name the first cause.
    Copies of them that were taken at different times blame nobody."""
    copies = Path(cluster.folder, "copies")
    shutil.copytree(cluster.traces, copies)
    time.sleep(3)
    for trace in Path(cluster.traces).glob("h3-*"):
        shutil.copy(trace, copies)
    assert named(account := why(copies)) == {"cannot tell"}, account

    cluster.hosts[2].signal(signal.SIGKILL)
    eventually("the errors", lambda: "dead rank 2" in named(ask(cluster, 0)[0]))
    cluster.end()
    assert named(account := why(cluster.traces)) == {"late rank 1"}, account
    assert "just before the first request failed" in account["notes"][0], account
    return ""


def healthy():
    """From before the first connection until after the last rank has ended."""
    verdicts = []
    with Cluster(HOSTS, rounds=3 if FULL else 12) as cluster:
        while not verdicts or any(host.rank.poll() is None for host in cluster.hosts):
            account = ask(cluster, len(verdicts))[0]
            assert not account["faults"], account
            verdicts.append(account["verdict"])
            if verdicts.count("healthy") == 1:
                before = scrape(cluster)
            if verdicts.count("healthy") == 4:
                after = scrape(cluster)
        assert [host.rank.returncode for host in cluster.hosts] == [0] * HOSTS
        assert named(account := why(cluster.traces)) == {"healthy"}, account
        assert verdicts.count("healthy") >= 4, verdicts
        assert not (problem := alerts.mismatch(cluster.folder, before, after, {})), problem
    return f"healthy in {verdicts.count('healthy')} of {len(verdicts)} looks, and no fault in any\n"


def two_faults(cluster):
    cluster.hosts[SECOND].unplug("rail1")
    cluster.hosts[1].signal(signal.SIGSTOP)


# A neighbour cannot tell that its own NIC works unless another peer answers through it. And h0 may have nothing left to
# send to h1.
STUCK = {"BraidJobStuck": ""}
TRIALS = {
    "both rails cut": outage(
        lambda cluster: cluster.hosts[1].cut(*RAILS),
        {"down host h1"},
        {"BraidPeerUnreachable": "h0? h1 h2", "BraidNicDown": "h0? h1 h2?", **STUCK},
        shows_cut_rails_and_recovers,
    ),
    "stopped rank": outage(
        lambda cluster: cluster.hosts[1].signal(signal.SIGSTOP),
        {"stopped rank 1"},
        {"BraidRankStopped": "h1", **STUCK},
        shows_stopped_peer,
    ),
    "killed rank": outage(
        lambda cluster: cluster.hosts[1].signal(signal.SIGKILL), {"dead rank 1"}, {"BraidPeerLost": "h0? h2", **STUCK}
    ),
    "skipped collective": outage(lambda cluster: cluster.order("skip", 1), {"left rank 1"}, STUCK),
    "hung rank": outage(lambda cluster: cluster.order("hang", 1), {"late rank 1"}, STUCK, outlasts_the_end),
    "dead NIC": outage(
        lambda cluster: cluster.hosts[1].cut("rail0"),
        {"down nic h1/rail0"},
        {"BraidNicDown": "h1", "BraidFailover": "h0 h1 h2"},
    ),
    "slow NIC": outage(
        lambda cluster: cluster.hosts[1].shape("rail1", "2mbit"), {"slow nic h1/rail1"}, {"BraidNicSlow": "h0 h1"}
    ),
    "dead host": outage(
        lambda cluster: cluster.hosts[1].power_off(),
        {"down host h1"},
        {"BraidPeerUnreachable": "h0? h2", "BraidNicDown": "h0? h2?", **STUCK},
    ),
    "two faults": outage(
        two_faults,
        {"stopped rank 1", f"down nic h{SECOND}/rail1"},
        {"BraidRankStopped": "h1", "BraidNicDown": f"h{SECOND - 1}? h{SECOND} h{(SECOND + 1) % HOSTS}?", **STUCK},
    ),
    **{f"healthy {number + 1}": healthy for number in range(20 if FULL else 1)},
}


def passes(name):
    try:
        print(f"PASS {name}: {TRIALS[name]()}", flush=True)
        return True
    except Exception:
        print(f"FAIL {name}: {traceback.format_exc()}", flush=True)
        return False


if __name__ == "__main__":
    chosen = [name for name in TRIALS if os.environ.get("TEST_TRIAL", "") in name]
    with ThreadPoolExecutor(1 if FULL else 5) as pool:
        sys.exit(not all(list(pool.map(passes, chosen))))
