"""provreq plan: verdicts, the clock, and what it prints."""

import itertools
import json
import os
import pty
import select
import subprocess

from offline import (
    DEMO,
    PROVREQ,
    RESERVATIONS,
    OfflineTest,
    created,
    four_cpus,
    manifest,
    node,
    pod,
    pod_template,
    request,
    reservation,
    resource,
    shape,
    verdict,
)


def on_terminal(**environment):
    ours, theirs = pty.openpty()
    inherited = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    subprocess.run([PROVREQ, "plan", DEMO], stdout=theirs, timeout=300,
                   env={**inherited, "TERM": "xterm", **environment})
    output = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return output


class VerdictTest(OfflineTest):
    def test_all_granted_exits_0(self):
        report = self.report("plan", objects=four_cpus(request("a", {"one": 4})), status=0)
        self.assertEqual((report["kind"], verdict(report["items"][0])), ("List", "granted"))
        self.assertEqual(report["plan"]["verdicts"][0]["nodes"], [{"name": "n0", "pods": 4}])

    def test_table_has_verdict_fit_nodes_and_cause(self):
        objects = four_cpus(request("a", {"one": 2}), request("b", {"one": 3}))
        table = self.provreq("plan", objects=objects, status=1).stdout
        self.assertRegex(table, r"default/a +granted +2/2 +n0 ")
        self.assertRegex(table, r"default/b +refused +2/3 +- .*insufficient cpu")
        self.assertIn("1 of 2 granted.", table)

    def test_a_quota_limits_what_a_namespace_books(self):
        quota = resource("v1", "ResourceQuota", "team", "default", spec={"hard": {"pods": 3}})
        objects = four_cpus(quota, request("a", {"one": 2}), request("b", {"one": 2}))
        report = self.report("plan", objects=objects, status=1)
        self.assertEqual([verdict(item) for item in report["items"]], ["granted", "refused"])
        self.assertIn("team limits pods to 3, with 0 used, 2 booked", json.dumps(report))

    def test_conditions_written_by_hand_need_no_reason_or_time(self):
        for kind, value, pods, state in (("Accepted", "True", 1, "granted"),
                                         ("Other", "True", 1, "granted"),
                                         ("Provisioned", "False", 5, "refused")):
            with self.subTest(kind):
                asked = request("a", {"one": pods})
                asked["status"] = {"conditions": [{"type": kind, "status": value}]}
                run = self.provreq("plan", objects=four_cpus(asked))
                self.assertRegex(run.stdout, f"default/a +{state} ")
                self.assertEqual(run.stderr, "")

    def test_a_node_kept_from_scale_down_does_not_stop_the_clock_from_jumping(self):
        objects = four_cpus(request("a", {"one": 1}))
        objects[0]["metadata"]["annotations"] = {"provreq.x-k8s.io/kept": "true"}
        self.assertEqual(self.states("--for", "876000h", objects=objects), {"a": "ended"})

    def test_a_log_line_erases_the_progress_line(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        with subprocess.Popen([PROVREQ, "plan", "--log-level", "info", "-"], stdin=subprocess.PIPE,
                              stdout=subprocess.DEVNULL, stderr=theirs, text=True,
                              env={**os.environ, "TERM": "xterm"}) as plan:
            names = (f"filler-{serial}" for serial in itertools.count())
            while not select.select([ours], [], [], 0.1)[0]:
                plan.stdin.write(manifest([node(next(names)) for _ in range(300)]))
            plan.stdin.write(manifest(four_cpus(request("a", {"one": 1}))))
        shown = ""
        while select.select([ours], [], [], 0.2)[0]:
            shown += os.read(ours, 65536).decode()
        self.assertRegex(shown, r"Read \d+ objects.*\r\x1b\[K[-\d]+T\S+ info ")

    def test_ties_go_by_input_order(self):
        objects = four_cpus(*(request(name, {"one": 2}) for name in "zma"))
        self.assertEqual(self.states(objects=objects),
                         {"z": "granted", "m": "granted", "a": "refused"})

    def test_older_goes_first_and_later_dates_count_as_present(self):
        objects = four_cpus(created(request("a", {"one": 3}), "2030-06-01T00:00:00Z"),
                            created(request("b", {"one": 3}), "2030-05-01T00:00:00Z"))
        self.assertEqual(self.states(objects=objects), {"a": "refused", "b": "granted"})

    def test_missing_template_is_final_and_changes_no_other_verdict(self):
        objects = four_cpus(request("short", {"one": 4}, bookingTime="10s"),
                            request("next", {"one": 4}), request("lost", {"absent": 1}))
        short, following, lost = self.report("plan", objects=objects, status=1)["plan"]["verdicts"]
        self.assertEqual((short["state"], following["state"]), ("granted", "refused"))
        self.assertEqual((lost["state"], lost["reason"]), ("failed", "FailedToCreatePods"))
        self.assertIn('"absent"', lost["message"])

    def test_class_that_is_not_enabled(self):
        objects = four_cpus(request("a", {"one": 1}, "queued.example.com"))
        self.assertRegex(self.provreq("plan", objects=objects, status=1).stdout,
                         r'unserved .*"queued.example.com" is not enabled.*check-capacity')

    def test_reservations_share_the_room_once_enabled(self):
        objects = four_cpus(reservation("held", "3"), request("a", {"one": 2}))
        objects[-2] = created(objects[-2], "2029-12-31T23:59:00Z")
        self.assertEqual(self.states(objects=objects), {"held": "unserved", "a": "granted"})
        self.assertEqual(self.states(objects=objects, config=RESERVATIONS),
                         {"held": "granted", "a": "refused"})

    def test_written_pods_get_their_admission_defaults(self):
        limits = resource("v1", "LimitRange", "limits", spec={
            "limits": [{"type": "Container", "defaultRequest": {"cpu": "3"}}]})
        bare = pod("p", shape(containers=[{"name": "c"}]), "n0")
        report = self.report("plan", objects=four_cpus(limits, bare, request("a", {"one": 2})))
        self.assertEqual(report["plan"]["verdicts"][0]["fit"], 1)

    def test_namespace_option_is_for_objects_without_one(self):
        objects = [node("n0"), pod_template("one", shape(), None),
                   request("a", {"one": 1}, namespace=None)]
        report = self.report("plan", "-n", "team", objects=objects, status=0)
        self.assertEqual(report["items"][0]["metadata"]["namespace"], "team")


class ClockTest(OfflineTest):
    def steps(self, *arguments, **options):
        transitions = self.report("plan", *arguments, **options)["plan"]["transitions"]
        return [(t["time"][11:19], t["name"], f"{t['type']}={t['status']}")
                for t in transitions if t["type"] != "Accepted"]

    def test_demo(self):
        self.assertEqual(self.steps("--for", "15m", DEMO, status=0), [
            ("00:00:00", "pretrain", "Provisioned=True"),
            ("00:00:00", "fine-tune", "Provisioned=False"),
            ("00:10:00", "pretrain", "BookingExpired=True"),
            ("00:10:00", "fine-tune", "Provisioned=True")])
        self.assertRegex(self.provreq("plan", "--for", "15m", DEMO).stdout,
                         r"\+10m +default/fine-tune +Provisioned=True")

    def test_objects_arrive_at_their_time(self):
        objects = four_cpus(created(node("n1"), "2030-01-01T00:03:00Z"),
                            created(request("a", {"one": 8}), "2030-01-01T00:01:00Z"),
                            created(request("late", {"one": 1}), "2031-01-01T00:00:00Z"))
        self.assertEqual(self.steps("--for", "5m", objects=objects, status=1), [
            ("00:01:00", "a", "Provisioned=False"), ("00:03:00", "a", "Provisioned=True")])

    def test_requests_stay_in_the_report_after_they_are_collected(self):
        objects = four_cpus(request("a", {"one": 1}), request("b", {"one": 5}))
        self.assertEqual(self.states("--for", "8760h", objects=objects),
                         {"a": "ended", "b": "failed"})

    def test_without_for_it_waits_for_what_it_buys(self):
        config = """
            classes = ( { prefix = "atomic"; plugin = "atomic-scale-up"; } );
            node_groups = { provider = "simulated"; groups = (
              { name = "small"; max = 9; price = 0.5; boot_time = "40s";
                cpu = "4"; memory = "8Gi"; }
            ); };"""
        objects = four_cpus(request("a", {"one": 13}, "atomic"))
        plan = self.report("plan", objects=objects, config=config, status=0)["plan"]
        self.assertEqual(plan["nodeGroups"], [{"group": "small", "from": 0, "to": 3, "price": 0.5}])
        self.assertEqual(plan["end"], "2030-01-01T00:00:40Z")
        self.assertRegex(self.provreq("plan", objects=objects, config=config).stdout,
                         r"small +3 +0 -> 3 +1.5\n")

    def test_it_does_not_guess_what_an_autoscaler_buys(self):
        config = """
            classes = ( { prefix = "atomic"; plugin = "atomic-scale-up"; } );
            node_groups = { provider = "pods"; };"""
        run = self.provreq("plan", objects=four_cpus(request("a", {"one": 13}, "atomic")),
                           config=config, status=1)
        self.assertIn("autoscaler would be asked for the rest", run.stdout)
        self.assertIn("only the nodes that exist are counted", run.stderr)

    def test_check_capacity_says_what_would_buy_where_nodes_have_pools(self):
        objects = four_cpus(request("a", {"one": 13}))
        self.assertNotIn("atomic-scale-up", self.provreq("plan", objects=objects, status=1).stdout)
        for made in objects:
            if made["kind"] == "Node":
                made["metadata"].setdefault("labels", {})["karpenter.sh/nodepool"] = "default"
        self.assertIn('atomic-scale-up would, with node_groups.provider = "pods"',
                      self.provreq("plan", objects=objects, status=1).stdout)


class OutputTest(OfflineTest):
    def test_output_reads_back_with_its_bookings(self):
        for form in ("json", "yaml"):
            first = self.provreq("plan", "-o", form, objects=four_cpus(request("a", {"one": 3})))
            early = created(request("b", {"one": 2}), "2029-12-31T00:00:00Z")
            self.assertEqual(self.states(self.write("out", first.stdout), objects=four_cpus(early)),
                             {"a": "granted", "b": "refused"})

    def test_same_input_same_output(self):
        self.assertEqual(self.report("plan", DEMO), self.report("plan", DEMO))

    def test_colour_is_for_terminals_that_want_it(self):
        self.assertIn("\033[32mgranted", on_terminal())
        self.assertNotIn("\033", on_terminal(NO_COLOR="1"))
        self.assertNotIn("\033", self.provreq("plan", DEMO).stdout)

    def test_text_from_the_input_cannot_steer_the_terminal(self):
        failed = {**request("a", {"one": 1}), "status": {"conditions": [
            {"type": "Failed", "status": "True", "message": "\033[2J\x9bx\nforged"}]}}
        self.assertIn(r"\x1b[2J\u009bx\x0aforged",
                      self.provreq("plan", objects=four_cpus(failed)).stdout)
        text = self.provreq("plan", "-o", "json", objects=four_cpus(failed)).stdout
        self.assertTrue(text.isascii() and json.loads(text))

    def test_bad_usage(self):
        for arguments, want in [((), "name a file"), (("--for", "soon", DEMO), "--for"),
                                (("--now", "noon", DEMO), "--now"), (("-o", "xml", DEMO), "xml")]:
            self.assertIn(want, self.provreq("plan", *arguments, status=2).stderr)
