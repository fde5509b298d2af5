"""Runs `braid why`, and reads its verdict."""

import json
import os
import subprocess

BRAID = os.environ["TEST_PREFIX"] + "/bin/braid"
STATUSES = {"healthy": 0, "fault": 1, "cannot tell": 3}


def run(*arguments, text=""):
    return subprocess.run([BRAID, "why", *map(str, arguments)], input=text, capture_output=True, text=True)


def why(*arguments, text=""):
    result = run("--json", *arguments, text=text)
    assert result.stdout, result.stderr
    account = json.loads(result.stdout)
    assert result.returncode == STATUSES[account["verdict"]], result
    return account


def named(account):
    """The faults, as in {"dead rank 3", "slow nic h2/rail1"}. With none, the verdict."""

    def place(fault):
        if fault["scope"] == "rank":
            return [str(fault["rank"])]
        ends = (fault["host"], fault["nic"]), (fault["peer_host"], fault["peer_nic"])
        return ["/".join(filter(None, end)) for end in ends if end[0]]

    names = [" ".join([fault["kind"], fault["scope"], *place(fault)]) for fault in account["faults"]]
    assert len(names) == len(set(names)), account
    return set(names) or {account["verdict"]}
