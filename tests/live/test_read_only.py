"""plan --live, explain and status on a real API server."""

import json
import os
import subprocess
import unittest
from datetime import datetime, timedelta, timezone
from pathlib import Path

from controlplane import ControlPlane, program, wait_for
from objects import REQUESTS, node, pod, pod_template, request, resource, shape, verdict

PROVREQ = os.environ["PROVREQ"]


def owned(obj, api_version, kind, name):
    obj["metadata"]["ownerReferences"] = [
        {"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}]
    return obj


class ReadOnlyTest(unittest.TestCase):
    """A controller has booked 2 of 4 cpus and refused 3 more, and is gone. A pod uses 1."""

    @classmethod
    def setUpClass(cls):
        cls.cluster = cluster = ControlPlane().__enter__()
        cls.addClassCleanup(cluster.__exit__)
        for obj in (resource("v1", "Namespace", "team"), node("n0"),
                    owned(pod("p", shape("1"), "n0"), "apps/v1", "StatefulSet", "db"),
                    pod_template("one", shape("1"), "team")):
            cluster.create(obj)
        controller = cluster.spawn("controller", [
            PROVREQ, "serve", "--kubeconfig", cluster.controller_kubeconfig])
        for name, count, job in (("first", 2, "tune"), ("second", 3, "train")):
            asked = owned(request(name, {"one": count}, namespace="team"), "batch/v1", "Job", job)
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
        now = next(r for r in self.before if r["metadata"]["name"] == "unseen")
        report = self.report("status", "-A", "--now", now["metadata"]["creationTimestamp"])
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

    def test_status_says_which_grants_are_not_held(self):
        self.assertRegex(self.run_program(PROVREQ, "status", "-A").stdout,
                         "team/first .*not held against other pods")

    def test_plan_takes_a_job(self):
        job = resource("batch/v1", "Job", "train", spec={"parallelism": 2, "template": shape("1")})
        report = self.report("plan", "--live", "-", stdin=json.dumps(job), status=1)
        self.assertEqual([(v["name"], v["fit"]) for v in report["plan"]["verdicts"]],
                         [("train", 1)])

    def test_extra_nodes_show_on_the_requests_that_wait(self):
        def outcomes(*arguments, **options):
            plan = self.report("plan", "--live", *arguments, **options)["plan"]
            return {r["name"]: (r["was"], r["state"]) for r in plan["clusterRequests"]}

        one_more = {"second": ("refused", "granted"), "unseen": ("undecided", "refused")}
        self.assertEqual(outcomes("--add-node", "n0", status=1), one_more)
        self.assertEqual(outcomes("-", stdin=json.dumps(node("n1")), status=1), one_more)
        self.assertEqual(outcomes("--add-node", "n0=3")["unseen"], ("undecided", "granted"))
        for arguments, stdin in ((("--add-node", "n0"), ""), (("-",), json.dumps(node("n1")))):
            report = self.report("explain", "team/second", "--live", *arguments, stdin=stdin)
            self.assertEqual(report["request"]["state"], "granted")

    def test_a_drain_moves_the_booking_and_the_pod(self):
        plan = self.report("plan", "--live", "--drain", "n0", "--add-node", "n0", status=1)["plan"]
        self.assertEqual(plan["whatIf"], {"addedNodes": 1, "drainedNodes": 1, "evictedPods": 1,
                                          "podsWithoutRoom": 0})
        got = {r["name"]: r for r in plan["clusterRequests"]}
        self.assertEqual(got["first"]["nodes"], [{"name": "extra-1", "pods": 2}])
        self.assertEqual((got["second"]["state"], got["second"]["fit"]), ("refused", 1))

    def test_explain_finds_a_jobs_request_and_names_the_pod_in_its_way(self):
        report = self.report("explain", "job/train", "-n", "team")
        self.assertEqual((report["request"]["name"], report["queue"]["position"]), ("second", 1))
        [owner] = report["analysis"]["podsInTheWay"]
        self.assertEqual((owner["owner"], owner["namespace"], owner["pods"]),
                         ("statefulset/db", "default", [{"name": "p", "node": "n0"}]))

    def test_a_request_that_nobody_accepts_is_unserved(self):
        later = datetime.now(timezone.utc) + timedelta(minutes=1)
        got = self.report("explain", "team/unseen", "--now", f"{later:%FT%TZ}")["request"]
        self.assertEqual(got["state"], "unserved")
        self.assertIn('none serves the class "check-capacity', got["message"])

    def test_a_tenant_sees_its_own_namespace(self):
        tenant = self.tenant_kubeconfig()
        report = self.report("status", "-n", "team", KUBECONFIG=tenant)
        self.assertEqual((report["nodes"], report["resources"]), (None, []))
        bookings = [{r["name"]: r["booking"] and (r["booking"]["nodes"], r["booking"]["until"])
                     for r in got["requests"]} for got in (report, self.report("status", "-A"))]
        self.assertEqual(*bookings)
        self.assertRegex(self.run_program(PROVREQ, "status", KUBECONFIG=tenant).stdout,
                         r"(?s)team/first +granted +2/2 +n0.*Free room is not shown")
        explained = self.report("explain", "job/train", KUBECONFIG=tenant)
        self.assertEqual((explained["request"]["state"], explained["analysis"]), ("refused", None))
        for arguments in (("status", "-A"), ("status", "-n", "default")):
            run = self.run_program(PROVREQ, *arguments, status=2, KUBECONFIG=tenant)
            self.assertIn("forbidden", run.stderr)

    def tenant_kubeconfig(self):
        """For an account that has the shipped role provreq-view in "team", and nothing else."""
        cluster, path = self.cluster, str(self.cluster.dir / "tenant.json")
        cluster.apply("access/user-roles.yaml")
        cluster.create(resource("v1", "ServiceAccount", "tenant", "team"))
        cluster.create(resource(
            "rbac.authorization.k8s.io/v1", "RoleBinding", "tenant", "team",
            roleRef={"kind": "ClusterRole", "name": "provreq-view"},
            subjects=[{"kind": "ServiceAccount", "name": "tenant", "namespace": "team"}]))
        token = cluster.call("POST", "/api/v1/namespaces/team/serviceaccounts/tenant/token",
                             {"spec": {}})["status"]["token"]
        cluster.write_kubeconfig(path, token, "team")
        self.assertTrue(wait_for(lambda: subprocess.run(
            [PROVREQ, "status", "--kubeconfig", path], capture_output=True).returncode == 0, 30))
        return path

    def test_unknown_context(self):
        run = self.run_program(PROVREQ, "status", "--context", "elsewhere", status=2)
        self.assertIn("elsewhere", run.stderr)
