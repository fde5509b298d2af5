"""Has promtool play recorded metrics to the installed alert rules."""

import json
import os
import shutil
import subprocess

RULES = os.environ["TEST_PREFIX"] + "/share/braid/alerts.yml"
BEFORE_MINUTES = 3
AFTER_MINUTES = 7


def samples(scrape):
    lines = (line for text in scrape.values() for line in text.splitlines() if not line.startswith("#"))
    return dict(line.rsplit(" ", 1) for line in lines)


def mismatch(folder, before, after, wanted):
    """Holds each of the two scrapes for some minutes, and returns what is wrong, if anything. `wanted` has each alert
    that fires at any time, with its hosts, as in "h1 h2?". One with a question mark may or may not."""
    if not shutil.which("promtool"):
        print("SKIP: promtool is not on the PATH")
        return None
    parts = [(samples(before), BEFORE_MINUTES), (samples(after), AFTER_MINUTES)]
    series = [
        {"series": name, "values": " ".join(part.get(name, "stale") for part, count in parts for _ in range(count))}
        for name in sorted(set().union(*(part for part, _ in parts)))
    ]
    # A link that a busy machine holds up counts as a failover, so that alert is checked only where it must fire.
    free = [] if "BraidFailover" in wanted else ['alertname="BraidFailover"']
    expected = []
    for alert, hosts in wanted.items():
        for host in hosts.split(" "):
            labels = f'alertname="{alert}"' + (f', host="{host.rstrip("?")}"' if host else "")
            if host.endswith("?"):
                free.append(labels)
            else:
                expected.append({"labels": f"{{{labels}}}", "value": 1})
    alerts = [f'max_over_time(ALERTS{{alertstate="firing", {labels}}}[1h])' for labels in ["", *free]]
    fired = f"group by (alertname, host) ({' unless '.join(alerts)})"
    test = {"expr": fired, "eval_time": f"{BEFORE_MINUTES + AFTER_MINUTES - 1}m", "exp_samples": expected}
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": [test]}]
    (folder / "alerts-test.yml").write_text(json.dumps({"rule_files": [RULES], "tests": tests}))
    result = subprocess.run(["promtool", "test", "rules", folder / "alerts-test.yml"], capture_output=True, text=True)
    return result.returncode and result.stdout + result.stderr
