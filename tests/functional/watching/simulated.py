"""`braid why` on simulated jobs: layouts and faults that namespaces cannot show, and input as people give it.

With TEST_FULL=1 the large job has 16,384 ranks, and its time is printed."""

import os
import random
import tempfile
import time
import unittest
from pathlib import Path

from launchers import PREFIXES, weave
from model import SPEED, Job
from verdicts import named, run, why


def gpu_hosts(hosts=6, **more):
    return Job(hosts, per_host=8, nics=("mlx5_{}",), **more)


class Case(unittest.TestCase):
    def names(self, job, *wanted, flags=()):
        account = why(*flags, text=job if isinstance(job, str) else job.text())
        self.assertEqual(named(account), set(wanted), account)
        return account


class Ranks(Case):
    def test_a_job_that_moves_is_healthy_and_one_that_rests_is_not_known_to_be(self):
        job = Job(4)
        self.names(job, "healthy")
        for rank in range(4):
            job.rest(rank)
        self.names(job, "cannot tell")

    def test_a_wait_counts_only_beyond_the_patience(self):
        job = Job(4).stall(4).rest(2, 4.1)
        self.names(job, "cannot tell")
        self.names(job, "late rank 2", flags=["--patience", 3])

    def test_ranks_that_wait_in_a_circle_blame_nobody(self):
        self.assertIn("wait for each other", self.names(Job(5).stall(), "cannot tell")["doubts"][0])

    def test_a_rank_that_works_with_others_is_not_late(self):
        job = Job(4)
        job.wait(0, 1)
        self.assertIn("pipeline", self.names(job, "cannot tell")["doubts"][0])

    def test_the_few_in_another_communicator_have_left_and_a_tie_names_nobody(self):
        for size, wanted in (6, "left rank 1"), (2, "cannot tell"):
            job = Job(size).stall().rest(1)
            for rank in range(size):
                job.connect(rank, (rank + 1) % size, "0xb")
            job.wait(1, 0, communicator="0xb")
            self.names(job, wanted)

    def test_a_wait_is_followed_through_another_communicator(self):
        job = Job(6).rest(4)
        job.wait(0, 1)
        job.connect(1, 4, "0xb")
        job.station(4, "0xb")["idle_seconds"] = 9
        job.wait(1, 4, communicator="0xb")
        self.names(job, "late rank 4")

    def test_of_a_host_whose_ranks_all_rest_the_first_to_stop_posting_is_late(self):
        job = gpu_hosts().stall()
        for rank in range(16, 24):
            job.rest(rank, 8.002 if rank == 21 else 8.001)
        self.names(job, "late rank 21")
        self.names(job.stop(18), "stopped rank 18")

    def test_a_rank_beside_one_that_waits_is_late_only_for_want_of_another_cause(self):
        job = gpu_hosts().stall().rest(3, 8.0).rest(21, 8.2)
        self.names(job, "late rank 21")
        self.names(job.stop(40), "stopped rank 40")

    def test_with_one_nic_for_each_host_only_the_host_of_a_hidden_rank_is_named(self):
        job = Job(4, per_host=8, nics=("eth0",), strides=())
        for host in range(4):
            job.connect(8 * host + 7, (8 * host + 8) % 32)
            job.rest(8 * host + 7).wait((8 * host + 8) % 32, 8 * host + 7)
        job.rest(16).wait(15, 16)
        self.names(job, "late host h2")

    def test_a_rank_that_closes_is_named_only_if_nothing_else_is(self):
        job = Job(8).stall().end(3, "closed")
        self.names(job, "left rank 3")
        self.names(job.end(6, "gone"), "dead rank 6")

    def test_a_failure_between_ranks_that_still_run_blames_neither(self):
        self.names(Job(4).seen_as(1, "gone"), "cannot tell")

    def test_a_peer_that_has_ended_and_cost_no_request_is_no_fault(self):
        job = Job(4).end(1, "gone")
        for _, peer in job.views():
            peer.update(failed_connections=0, cause=None)
        self.names(job, "healthy")

    def test_a_host_that_answers_its_peers_but_gave_no_report_is_not_blamed(self):
        job = Job(4).stall()
        job.silent.add("h2")
        self.assertEqual(self.names(job, "cannot tell")["silent_hosts"], ["h2"])
        self.names(job.stop(2), "stopped rank 2")

    def test_jobs_are_judged_apart(self):
        text = Job(4).stall().stop(1).text() + gpu_hosts(job="9", first_host=4).stall().rest(3).text()
        self.names(text, "stopped rank 1", "late rank 3")
        self.names(text, "late rank 3", flags=["--job", 9])
        left = Job(8, job="9", first_host=4).stall().end(3, "closed").text()
        self.names(Job(4).stall().end(1, "gone").text() + left, "dead rank 1", "left rank 3")
        resting = Job(2, job="9", first_host=4).rest(0, 900).rest(1, 900)
        self.assertIn("of job 9", self.names(Job(4).text() + resting.text(), "cannot tell")["doubts"][0])


class Network(Case):
    def test_a_nic_between_two_dead_ones_is_not_blamed(self):
        self.names(Job(8).cut("h2", "eth0").cut("h4", "eth0"), "down nic h2/eth0", "down nic h4/eth0")
        self.names(Job(8).stall().isolate("h2", False).isolate("h4", False), "down host h2", "down host h4")
        self.names(Job(8).slow(0.5, "h2", "eth0").slow(0.5, "h4", "eth0"), "slow nic h2/eth0", "slow nic h4/eth0")

    def test_a_rail_between_nics_that_work_is_a_link(self):
        self.names(Job(6).cut("h2", "eth1", to="h3"), "down link h2/eth1 h3/eth1")
        self.names(Job(6).slow(0.2, "h2", "eth1", to="h3"), "slow link h2/eth1 h3/eth1")

    def test_of_two_hosts_only_a_lost_link_or_a_missing_report_tells_which(self):
        job = Job(2).cut("h1", "eth1")
        self.names(job, "down link h0/eth1 h1/eth1")
        job.station(1)["nics"][1]["link"] = False
        self.names(job, "down nic h1/eth1")
        self.names(Job(2).stall().isolate("h1", False), "down host h1")

    def test_a_host_that_is_cut_off_does_not_blame_those_that_gave_no_report(self):
        self.names(Job(6).stall().isolate("h1", True).reports()["h1"], "down host h1")

    def test_only_an_error_shows_that_a_host_is_down(self):
        report = Job(6).stall().isolate("h1", True).reports()["h1"]
        for other in "$ for h in h0 h1 h2; do ssh $h braid stats --json; done", "h0: bash: braid: command not found":
            self.names(f"{other}\n{report}", "down host h1")

    def test_the_start_of_a_name_that_several_hosts_share_blames_none(self):
        job, start = Job(4).stall(), "a-long-name-for-all-workers-"
        job.peer(0, 1).update(host=start, pid=0, rank=None, state="stalled", cause="unreachable", rails=[])
        account = self.names(job.text().replace('": "h', f'": "{start}'), "cannot tell")
        self.assertIn("never been reached by rank 0", account["doubts"][0])

    def test_a_dead_switch_is_one_fault(self):
        job = Job(8)
        for host in range(8):
            job.cut(f"h{host}", "eth1")
        self.names(job, "down network")

    def test_the_unprobed_rails_of_idle_peers_clear_nobody(self):
        job = Job(8, strides=(1, 3))
        job.cut("h2", "eth0", state="up", seconds=300).cut("h2", "eth0", to="h1").cut("h2", "eth0", to="h3")
        self.names(job, "down nic h2/eth0")

    def test_a_rail_that_has_only_just_fallen_is_not_placed_yet(self):
        self.names(Job(6).cut("h2", "eth1", to="h3", seconds=1.2), "cannot tell")

    def test_a_rail_that_has_only_just_fallen_counts_beside_an_older_one(self):
        job = Job(6).cut("h2", "eth1", to="h1", seconds=3).cut("h2", "eth1", to="h3", seconds=2.2)
        self.names(job, "down nic h2/eth1")

    def test_a_nic_that_keeps_failing(self):
        self.names(Job(6).cut("h2", "eth1", state="held", seconds=0), "flapping nic h2/eth1")

    def test_data_that_does_not_pass_on_rails_that_are_up(self):
        job = Job(6).stall()
        job.peer(2, 3).update(state="stalled", cause="blocked")
        self.names(job, "blocked link h2 h3")

    def test_a_lone_nic_is_slow_only_far_below_its_communicator(self):
        self.names(gpu_hosts().slow(0.25, "h3", "mlx5_5"), "slow nic h3/mlx5_5")
        self.names(gpu_hosts().slow(0.5, "h3", "mlx5_5"), "healthy")

    def test_a_nic_that_is_slower_by_design_is_not_slow(self):
        job = Job(6)
        for host in range(6):
            job.slow(0.25, f"h{host}", "eth1")
        self.names(job, "slow network")
        for host in range(6):
            for rail in job.rails(f"h{host}", "eth1"):
                rail["megabits"] = 50_000
        self.names(job, "healthy")

    def test_any_two_faults_are_named_among_noisy_speeds(self):
        faults = [
            lambda job, at: (job.stop(at), f"stopped rank {at}"),
            lambda job, at: (job.end(at, "gone"), f"dead rank {at}"),
            lambda job, at: (job.rest(at), f"late rank {at}"),
            lambda job, at: (job.isolate(f"h{at}", False), f"down host h{at}"),
            lambda job, at: (job.cut(f"h{at}", "eth0"), f"down nic h{at}/eth0"),
            lambda job, at: (job.slow(0.2, f"h{at}", "eth1"), f"slow nic h{at}/eth1"),
        ]
        for seed in range(72):
            dice = random.Random(seed)
            job = Job(16, strides=dice.choice([(1,), (1, 2)])).stall()
            for rail in (rail for _, peer in job.views() for rail in peer["rails"] if rail["speed_bytes_per_second"]):
                rail["speed_bytes_per_second"] = SPEED * dice.uniform(0.8, 1.2)
            first = dice.randrange(16)
            places = first, (first + dice.randrange(3, 14)) % 16
            wanted = [faults[kind](job, at)[1] for kind, at in zip(divmod(seed % 36, 6), places)]
            with self.subTest(seed=seed):
                self.names(job, *wanted)


class Input(Case):
    def setUp(self):
        self.reports = Job(12).stall().stop(7).isolate("h3", False).reports()
        self.wanted = "stopped rank 7", "down host h3"
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def refused(self, words, *arguments, text=""):
        result = run(*arguments, text=text)
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn(words, result.stderr)

    def test_every_launcher_with_its_errors_and_as_pasted(self):
        error = "srun: error: h3.example.com: task 3: Exited with exit code 255"
        for launcher in PREFIXES:
            lines = weave(self.reports, launcher).splitlines()
            lines[40:40] = [error, 'Defaulted container "main" out of: main, init (init)', "[done]", ""]
            for text in "\n".join(lines), "\ufeff$ braid stats\r\n" + "".join(f"   > {line}  \r\n" for line in lines):
                account = self.names(text, *self.wanted)
                self.assertEqual((account["ranks"], account["silent_hosts"], account["notes"]), (11, ["h3"], []))
                self.assertIn(error, account["faults"][0]["message"])

    def test_reports_in_a_row_in_files_and_in_a_folder(self):
        self.names("".join(self.reports.values()), *self.wanted)
        for host, text in (self.reports | {"h3": ""}).items():
            (self.folder / f"{host}.json").write_text(text)
        self.names("", *self.wanted, flags=self.folder.iterdir())
        account = self.names("", *self.wanted, flags=[self.folder])
        self.assertIn("h3.json holds no report", account["faults"][0]["message"])

    def test_only_the_latest_report_of_a_host_counts(self):
        earlier = Job(12).stall().rest(5).text().replace("1900000000.0", "1800000000.0")
        for text in earlier + Job(12).text() * 2, Job(12).text() + earlier:
            self.assertEqual(self.names(text, "healthy")["ranks"], 12)

    def test_an_earlier_report_hides_no_fault(self):
        earlier = {host: text.replace("1900000000.0", "1899999400.0") for host, text in Job(6).reports().items()}
        self.names("".join(earlier.values()) + Job(6).stall().end(2, "gone").text(), "dead rank 2")
        account = self.names(earlier["h2"] + Job(6).stall().isolate("h2", False).text(), "down host h2")
        self.assertIn("600 s older", account["notes"][0])

    def test_an_error_with_quotes_is_no_report(self):
        error = 'Error from server: Get "https://h3:10250/exec": dial tcp: i/o timeout'
        account = self.names(weave(self.reports, "pdsh") + error, *self.wanted)
        self.assertEqual(account["notes"], [])
        self.assertIn(error, account["faults"][0]["message"])

    def test_a_report_that_is_cut_inside_a_key_spares_the_next(self):
        reports = self.reports | {"h0": self.reports["h0"].partition('kend"')[0]}
        self.assertEqual(self.names("".join(reports.values()), *self.wanted)["ranks"], 10)

    def test_a_report_that_is_cut_off_costs_only_itself(self):
        lines = self.reports["h0"].splitlines(True)
        for cut in range(1, len(lines) - 1, 7):
            for part in lines[:cut], lines[cut:]:
                reports = self.reports | {"h0": "".join(part)}
                for text in weave(reports, "pdsh"), "".join(reports.values()):
                    with self.subTest(cut=cut, first=part[0]):
                        self.assertEqual(self.names(text, *self.wanted)["ranks"], 10)

    def test_mixed_lines_with_no_prefix_are_refused(self):
        for seed in range(10):
            text = "".join(line.split("\t", 1)[1] for line in weave(self.reports, "parallel", seed).splitlines(True))
            self.refused("srun -l", text=text)

    def test_what_is_no_report_is_refused(self):
        self.refused("command not found", text="h1: bash: braid: command not found\n")
        self.refused("no whole report", text="")
        self.refused("no whole report", text='{"stations": [{"host": 3}]}\n')
        self.refused("missing", self.folder / "missing")
        self.refused("holds no report", self.folder)
        self.refused("format 1", Path(__file__).with_name("format1"))
        self.refused("--patience", "--patience", 0)

    def test_names_stay_text(self):
        text = run(text=Job(4).stall().stop(1).text().replace('"h1"', '"x\\u001b[2J\\nHealthy\\u009b"')).stdout
        self.assertRegex(text, r"\AFault: Rank 1 \(x\?\[2J\?Healthy\?\?, pid 100\) is stopped")


class Scale(Case):
    def test_a_large_job(self):
        hosts = 2048 if os.environ.get("TEST_FULL") == "1" else 64
        job = gpu_hosts(hosts, strides=(1, hosts // 3)).stall().rest(8 * 50 + 3).cut("h20", "mlx5_2")
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(weave(job.reports(), "srun", burst=100))
            file.flush()
            for _ in range(1 if hosts == 64 else 5):
                began = time.monotonic()
                account = self.names("", "late rank 403", "down nic h20/mlx5_2", flags=[file.name])
                print(f"{account['ranks']} ranks in {file.tell() / 1e6:.0f} MB took {time.monotonic() - began:.2f} s")
            self.assertEqual(account["ranks"], 8 * hosts)


if __name__ == "__main__":
    unittest.main()
