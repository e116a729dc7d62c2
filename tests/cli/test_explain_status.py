"""explain and status, on files. Their JSON is a promise, so it is compared whole."""

from offline import (
    DEMO,
    NOW,
    RESERVATIONS,
    OfflineTest,
    four_cpus,
    node,
    pod,
    pod_template,
    request,
    reservation,
    shape,
)

BOOKING = {"pods": 2, "until": "2030-01-01T00:10:00Z", "secondsLeft": 600,
           "resources": {"cpu": 2000, "pods": 2}, "nodes": [{"name": "n0", "pods": 2}]}
CPU = {"name": "cpu", "unit": "millicores", "allocatable": 4000, "used": 1000, "booked": 2000,
       "free": 1000, "unusable": 0}
PODS = {"name": "pods", "unit": "count", "allocatable": 110, "used": 1, "booked": 2, "free": 107,
        "unusable": 0}


def crowded():
    first = request("first", {"one": 2})
    first["metadata"]["uid"] = "u1"
    return four_cpus(pod("p", shape("1"), "n0"), first, request("second", {"one": 3}))


class ExplainTest(OfflineTest):
    def analysis(self, name, objects, **options):
        return self.report("explain", name, objects=objects, status=0, **options)["analysis"]

    def test_json(self):
        report = self.report("explain", "second", objects=crowded(), status=0)
        self.assertEqual(report.pop("request")["state"], "refused")
        self.assertIn("1 of 3", report["analysis"]["refusal"].pop("message"))
        self.assertEqual(report, {
            "apiVersion": "provreq.x-k8s.io/v1", "kind": "Explanation", "time": NOW,
            "problem": None, "whatIf": None,
            "queue": {"position": 1, "length": 1, "priority": 0, "ahead": []},
            "analysis": {
                "fits": False, "pods": 3, "fit": 1, "fitWithoutBookings": 3,
                "roomAt": "2030-01-01T00:10:00Z", "eligibleNodes": 1,
                "podSets": [{"name": "one", "pods": 3, "fit": 1,
                             "requests": {"cpu": 1000, "pods": 1}}],
                "refusal": {"podSet": "one", "never": False,
                            "causes": [{"cause": "insufficient cpu", "nodes": 1}]},
                "resources": [{**CPU, "needed": 3000}, {**PODS, "needed": 3}],
                "deviceClasses": [],
                "podsInTheWay": [{"owner": "pod/p", "namespace": "default",
                                  "pods": [{"name": "p", "node": "n0"}],
                                  "nodes": [{"name": "n0", "pods": 1}],
                                  "resources": {"cpu": 1000, "pods": 1}}],
                "inTheWay": [{"kind": "ProvisioningRequest", "namespace": "default",
                              "name": "first", "uid": "u1", "fitWithout": 3, "booking": BOOKING}]}})

    def test_table(self):
        table = self.provreq("explain", "fine-tune", "-f", DEMO, status=0).stdout
        self.assertRegex(table, r"worker +1/3")
        self.assertRegex(table, r"nvidia.com/gpu +12 +4 +8 +4 +16 +\[#{5}\+{10}\.{5}\]")
        self.assertRegex(table, r"default/pretrain +2 +\S+ +10m +3/3")
        self.assertIn("It fits in 10m", table)

    def test_room_comes_when_enough_bookings_have_ended(self):
        bookings = [request(f"r{m}", {"one": 1}, bookingTime=f"{m}m") for m in (7, 2, 9, 4)]
        analysis = self.analysis("ask", four_cpus(*bookings, request("ask", {"one": 3})))
        self.assertEqual(analysis["roomAt"], "2030-01-01T00:07:00Z")
        self.assertEqual([b["name"] for b in analysis["inTheWay"]], ["r2", "r4", "r7", "r9"])

    def test_bookings_on_nodes_that_it_cannot_use_are_not_in_the_way(self):
        objects = [obj for name in "ab" for obj in (
            node(name, labels={"pool": name}),
            pod_template(name, shape("4", nodeSelector={"pool": name})), request(name, {name: 1}))]
        analysis = self.analysis("ask", [*objects, request("ask", {"b": 1})])
        self.assertEqual([b["name"] for b in analysis["inTheWay"]], ["b"])

    def test_never(self):
        objects = [node("n0"), pod_template("huge", shape("5")), request("a", {"huge": 1})]
        analysis = self.analysis("a", objects)
        self.assertEqual((analysis["refusal"]["never"], analysis["roomAt"]), (True, None))

    def test_own_booking_is_not_in_the_way(self):
        analysis = self.analysis("first", crowded())
        self.assertEqual((analysis["fits"], analysis["inTheWay"]), (True, []))

    def test_missing_template(self):
        report = self.report("explain", "a", objects=four_cpus(request("a", {"absent": 1})))
        self.assertIsNone(report["analysis"])
        self.assertIn('"absent"', report["problem"])

    def test_reservations(self):
        objects = four_cpus(reservation("a", "3"), reservation("b", "3"))
        analysis = self.analysis("reservation/b", objects, config=RESERVATIONS)
        self.assertEqual([(b["kind"], b["name"]) for b in analysis["inTheWay"]],
                         [("Reservation", "a")])

    def test_finding_the_request(self):
        objects = four_cpus(*(request("train", {"one": 1}, namespace=ns) for ns in "ab"),
                            request("alone", {"one": 1}, namespace="b"))
        for arguments in (("b/train",), ("train", "-n", "b"), ("alone",)):
            report = self.report("explain", *arguments, objects=objects)
            self.assertEqual(report["request"]["namespace"], "b")
        for name, want in (("train", "did you mean -n a?"), ("trian", 'did you mean "train"?')):
            self.assertIn(want, self.provreq("explain", name, objects=objects, status=2).stderr)


class StatusTest(OfflineTest):
    def test_json(self):
        report = self.report("status", objects=crowded(), status=0)
        first, second = report.pop("requests")
        self.assertEqual(report, {
            "apiVersion": "provreq.x-k8s.io/v1", "kind": "StatusReport", "time": NOW,
            "namespace": None, "groupBy": None, "groups": [],
            "nodes": {"total": 1, "ready": 1, "cordoned": 0, "tainted": 0},
            "deviceClasses": [],
            "resources": [CPU, {"name": "memory", "unit": "bytes", "allocatable": 16 << 30,
                                "used": 0, "booked": 0, "free": 16 << 30, "unusable": 0}, PODS]})
        self.assertTrue(first.pop("message"))
        self.assertEqual(first, {
            "kind": "ProvisioningRequest", "namespace": "default", "name": "first", "uid": "u1",
            "class": "check-capacity.autoscaling.x-k8s.io", "created": NOW, "pods": 2,
            "state": "granted", "reason": "CapacityIsFound", "estimatedStart": None,
            "notHeld": False, "booking": BOOKING})
        self.assertEqual((second["state"], second["booking"]), ("refused", None))

    def test_table(self):
        table = self.provreq("status", objects=crowded(), status=0).stdout
        self.assertRegex(table, r"default/first +granted +2/2 +n0 +10m ")
        self.assertRegex(table, r"cpu +1 +2 +1 +4 +\[#{5}\+{10}\.{5}\]")

    def test_a_revoked_request_has_ended(self):
        revoked = request("job", {"one": 1})
        revoked["status"] = {"conditions": [
            {"type": kind, "status": "True", "reason": kind, "message": "",
             "lastTransitionTime": NOW} for kind in ("Provisioned", "CapacityRevoked")]}
        [shown] = self.report("status", objects=four_cpus(revoked))["requests"]
        self.assertEqual((shown["state"], shown["reason"]), ("ended", "CapacityRevoked"))

    def test_another_namespace_hides_requests_but_not_their_room(self):
        report = self.report("status", "-n", "other", objects=crowded())
        self.assertEqual((report["requests"], report["resources"][0]), ([], CPU))

    def test_an_overfull_node_takes_nothing_from_the_others(self):
        objects = [node("n0"), node("n1"), pod("p", shape("9"), "n0")]
        self.assertEqual(self.report("status", objects=objects)["resources"][0]["free"], 4000)
