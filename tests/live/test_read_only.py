"""plan --live, explain and status on a real API server."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from controlplane import ControlPlane, program, wait_for
from objects import REQUESTS, node, pod, pod_template, request, resource, shape, verdict

PROVREQ = os.environ["PROVREQ"]


class ReadOnlyTest(unittest.TestCase):
    """A controller has booked 2 of 4 cpus and refused 3 more, and is gone. A pod uses 1."""

    @classmethod
    def setUpClass(cls):
        cls.cluster = cluster = ControlPlane().__enter__()
        cls.addClassCleanup(cluster.__exit__)
        for obj in (resource("v1", "Namespace", "team"), node("n0"), pod("p", shape("1"), "n0"),
                    pod_template("one", shape("1"), "team")):
            cluster.create(obj)
        controller = cluster.spawn("controller", [
            PROVREQ, "serve", "--kubeconfig", cluster.controller_kubeconfig])
        for name, count in (("first", 2), ("second", 3)):
            asked = request(name, {"one": count}, namespace="team")
            cluster.create(asked)
            if not wait_for(lambda asked=asked: verdict(cluster.get(asked)), 60):
                raise AssertionError(cluster.log("controller"))
        cluster.kill(controller)
        cluster.create(request("unseen", {"one": 9}, namespace="team"))
        cls.before = cluster.call("GET", REQUESTS)["items"]

    def tearDown(self):
        self.assertEqual(self.cluster.call("GET", REQUESTS)["items"], self.before)

    def run_program(self, *argv, stdin="", status=0, **environment):
        run = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=120, env={
            **os.environ, "KUBECONFIG": self.cluster.kubeconfig, **environment})
        self.assertEqual(run.returncode, status, run.stderr)
        return run

    def report(self, *arguments, **options):
        run = self.run_program(PROVREQ, *arguments, "-o", "json", **options)
        self.assertEqual(run.stderr, "")
        return json.loads(run.stdout)

    def test_status_shows_the_cluster_as_it_is(self):
        report = self.report("status", "-A")
        self.assertEqual({r["name"]: r["state"] for r in report["requests"]},
                         {"first": "granted", "second": "refused", "unseen": "undecided"})
        cpu = report["resources"][0]
        self.assertEqual((cpu["used"], cpu["booked"], cpu["free"]), (1000, 2000, 1000))
        self.assertEqual(self.report("status")["requests"], [])

    def test_explain_names_the_booking_in_the_way(self):
        analysis = self.report("explain", "second", "-n", "team", "--context", "local")["analysis"]
        self.assertEqual((analysis["fit"], [b["name"] for b in analysis["inTheWay"]]),
                         (1, ["first"]))

    def test_plan_counts_the_clusters_pods_templates_and_bookings(self):
        for count, status in ((1, 0), (2, 1)):
            asked = json.dumps(request("mine", {"one": count}, namespace=None))
            report = self.report("plan", "--live", "-n", "team", "-", stdin=asked, status=status)
            self.assertEqual([(v["name"], v["fit"]) for v in report["plan"]["verdicts"]],
                             [("mine", 1)])

    def test_what_kubectl_exports_gives_the_same_room(self):
        kinds = "nodes,pods,podtemplates,namespaces,priorityclasses,provisioningrequests"
        for form in ("yaml", "json"):
            export = self.run_program(program("kubectl"), "get", kinds, "-A", "-o", form,
                                      "--show-managed-fields").stdout
            self.assertEqual(self.report("status", "-", stdin=export)["resources"],
                             self.report("status")["resources"])

    def test_as_a_kubectl_plugin(self):
        installed = Path(os.environ["PROVREQ_PREFIX"]) / "bin"
        run = self.run_program(program("kubectl"), "provreq", "status", "-n", "team",
                               PATH=f"{installed}{os.pathsep}{os.environ['PATH']}")
        self.assertRegex(run.stdout, r"team/first +granted +2/2 +n0")

    def test_unknown_context(self):
        run = self.run_program(PROVREQ, "status", "--context", "elsewhere", status=2)
        self.assertIn("elsewhere", run.stderr)
