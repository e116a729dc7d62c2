"""What the person who waits is told: who is in the way, what is free, and what would help."""

import json

from offline import NOW, OfflineTest, four_cpus, node, pod, pod_template, request, resource, shape

GPU = "nvidia.com/gpu"


def gpus(count, **spec):
    return shape(containers=[{"name": "c", "resources": {"limits": {GPU: str(count)}}}], **spec)


def gpu_node(name, labels=None, **spec):
    return {**node(name, labels=labels, extra={GPU: "8"}), "spec": spec}


def owned(obj, kind, name, api_version="v1", **labels):
    obj["metadata"]["ownerReferences"] = [
        {"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}]
    obj["metadata"].setdefault("labels", {}).update(
        {key.replace("_", "-"): value for key, value in labels.items()})
    return obj


def of_workload(obj, name):
    return owned(obj, "Workload", name, "kueue.x-k8s.io/v1beta2")


def asks_for_gpus(pods, each=8, **spec):
    return [pod_template("gpus", gpus(each, **spec)), request("ask", {"gpus": pods})]


def gpu_room(report):
    return next((r["free"], r["unusable"]) for r in report["resources"] if r["name"] == GPU)


def taint(key, effect="NoSchedule"):
    return [{"key": key, "effect": effect}]


class ExplainTest(OfflineTest):
    def test_an_owner_leads_to_its_request(self):
        failed = of_workload(request("first-try", {"one": 9}, noRetry="true"), "job-train-1a2b3")
        consumer = owned(pod("p", shape("1")), "ReplicaSet", "web-6d4", pod_template_hash="6d4")
        consumer["metadata"]["annotations"] = {
            "autoscaling.x-k8s.io/consume-provisioning-request": "for-web"}
        objects = four_cpus(
            of_workload(request("second-try", {"one": 9}), "job-train-1a2b3"), failed,
            of_workload(request("longer", {"one": 9}), "job-train-more-1a2b3"),
            owned(request("direct", {"one": 1}), "RayJob", "tune"),
            request("for-web", {"one": 1}), consumer)
        for name, want in (("job/train", "second-try"), ("jobs.batch/train", "second-try"),
                           ("job/train-more", "longer"), ("workload/job-train-1a2b3", "second-try"),
                           ("rayjob/tune", "direct"), ("deploy/web", "for-web"),
                           ("provreq/first-try", "first-try")):
            report = self.report("explain", name, objects=objects, status=0)
            self.assertEqual(report["request"]["name"], want, name)
        self.assertIn("quota", self.provreq("explain", "job/x", objects=objects, status=2).stderr)

    def test_pods_in_the_way_are_those_that_use_what_it_lacks(self):
        objects = [
            gpu_node("a"), gpu_node("b"), node("plain"), *asks_for_gpus(2),
            owned(pod("web-1", gpus(1), "a"), "ReplicaSet", "web-6d4", pod_template_hash="6d4"),
            *(owned(pod(f"big-{n}", gpus(3), n, "lab"), "Job", "big") for n in "ab"),
            pod("bare", gpus(2), "b"), pod("only-cpu", shape("1"), "a"),
            pod("elsewhere", shape("4"), "plain"),
            owned(pod("agent", shape("1"), "a"), "DaemonSet", "agent")]
        owners = self.report("explain", "ask", objects=objects)["analysis"]["podsInTheWay"]
        self.assertEqual([o["owner"] for o in owners], ["job/big", "pod/bare", "deployment/web"])
        self.assertEqual(owners[0], {
            "owner": "job/big", "namespace": "lab", "resources": {GPU: 6, "pods": 2},
            "pods": [{"name": "big-a", "node": "a"}, {"name": "big-b", "node": "b"}],
            "nodes": [{"name": "a", "pods": 1}, {"name": "b", "pods": 1}]})
        self.assertRegex(self.provreq("explain", "ask", objects=objects).stdout,
                         r"job/big +lab +2 +6 +a,b\n")

    def test_a_pod_in_the_way_by_anti_affinity(self):
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "db"}}}]}}
        objects = [gpu_node("a", {"zone": "1"}), node("b", labels={"zone": "1"}),
                   node("c", labels={"zone": "2"}), *asks_for_gpus(1, affinity=apart),
                   *(owned(pod(n, shape("1"), n), "StatefulSet", n, app="db") for n in "bc")]
        owners = self.report("explain", "ask", objects=objects)["analysis"]["podsInTheWay"]
        self.assertEqual([o["owner"] for o in owners], ["statefulset/b"])

    def test_place_in_the_queue(self):
        objects = four_cpus(request("granted", {"one": 4}),
                            *(request(name, {"one": 2}) for name in "abc"))
        self.assertEqual(self.report("explain", "b", objects=objects)["queue"], {
            "position": 2, "length": 3, "priority": 0,
            "ahead": [{"kind": "ProvisioningRequest", "namespace": "default", "name": "a"}]})
        self.assertIsNone(self.report("explain", "granted", objects=objects)["queue"])
        self.assertRegex(self.provreq("explain", "c", objects=objects).stdout,
                         r"Queue: +3 of 3, at priority 0, behind default/a, default/b\n")

    def test_the_queue_has_the_classes_that_are_not_configured(self):
        theirs = {**request("theirs", {"high": 9}, "other.example"), "status": {"conditions": [
            {"type": "Provisioned", "status": "False", "reason": "CapacityIsNotFound",
             "message": "No room.", "lastTransitionTime": NOW}]}}
        objects = four_cpus(
            request("mine", {"one": 9}), theirs, request("nobodys", {"high": 1}, "none.example"),
            resource("scheduling.k8s.io/v1", "PriorityClass", "high", value=9),
            pod_template("high", shape("1", priorityClassName="high")))
        queue = self.report("explain", "mine", objects=objects)["queue"]
        self.assertEqual((queue["length"], [r["name"] for r in queue["ahead"]]), (2, ["theirs"]))

    def test_priority_goes_ahead_and_the_start_is_estimated(self):
        running = pod("p", shape("4", activeDeadlineSeconds=600), "n0")
        running["status"] = {"phase": "Running", "startTime": NOW}
        objects = four_cpus(
            running, request("plain", {"one": 4}), request("urgent", {"high": 4}),
            resource("scheduling.k8s.io/v1", "PriorityClass", "high", value=9),
            pod_template("high", shape("1", priorityClassName="high")))
        report = self.report("explain", "urgent", objects=objects)
        self.assertEqual((report["queue"]["position"], report["queue"]["priority"]), (1, 9))
        self.assertRegex(report["request"]["estimatedStart"], "^2030-01-01T00:1[01]:")
        self.assertRegex(self.provreq("explain", "urgent", objects=objects).stdout,
                         r"Start: +estimated at 2030-01-01T00:1.*, in 1[01]m")

    def test_a_cordoned_node_is_free_only_for_pods_that_tolerate_it(self):
        nodes = [gpu_node("a"), gpu_node("b", unschedulable=True)]
        for tolerations, want in (([], (1, (8, 8))), ([{"operator": "Exists"}], (2, (16, 0)))):
            analysis = self.report("explain", "ask", objects=[
                *nodes, *asks_for_gpus(2, tolerations=tolerations)])["analysis"]
            self.assertEqual((analysis["eligibleNodes"], gpu_room(analysis)), want)


class MessageTest(OfflineTest):
    def message(self, *arguments, pods=1, **parameters):
        objects = four_cpus(request("ask", {"one": pods}, **parameters))
        run = self.provreq("plan", "-o", "json", *arguments, objects=objects)
        [item] = json.loads(run.stdout)["items"]
        return next(c for c in item["status"]["conditions"] if c["type"] == "Provisioned")

    def test_a_booking_time_that_was_cut(self):
        self.assertRegex(self.message(bookingTime="900h")["message"], "bookingTime of .* was cut")
        self.assertNotIn("cut", self.message(bookingTime="1m")["message"])

    def test_a_parameter_in_the_wrong_case(self):
        for pods in (1, 9):
            self.assertIn("Parameter noretry is ignored; did you mean noRetry?",
                          self.message(pods=pods, noretry="true")["message"])
        self.assertNotIn("ignored", self.message(other="true", noRetry="false")["message"])

    def test_an_ended_booking_stays_provisioned_but_claims_no_room(self):
        condition = self.message("--for", "1h")
        self.assertEqual((condition["status"], condition["lastTransitionTime"]), ("True", NOW))
        self.assertRegex(condition["message"], "^The booking has ended")
        self.assertNotIn("is booked", condition["message"])


class StatusTest(OfflineTest):
    def test_cordoned_and_tainted_nodes_are_not_free(self):
        objects = [gpu_node("a", unschedulable=True), gpu_node("b", taints=taint("repair")),
                   gpu_node("c", taints=taint(GPU)),
                   gpu_node("d", taints=taint("spot", "PreferNoSchedule")), pod("p", gpus(2), "a")]
        report = self.report("status", objects=objects)
        self.assertEqual(report["nodes"], {"total": 4, "ready": 4, "cordoned": 1, "tainted": 1})
        self.assertEqual(gpu_room(report), (16, 14))
        self.assertRegex(self.provreq("status", objects=objects).stdout,
                         r"nvidia.com/gpu +16 +0 +2 +14 +32 +\[#\.{10}x{9}\]")

    def test_group_by_a_label(self):
        objects = [gpu_node("a", {"model": "T4"}), gpu_node("b", {"model": "H100"}), gpu_node("c"),
                   gpu_node("d", {"model": "H100"}), pod("p", gpus(3), "d")]
        groups = self.report("status", "--group-by", "model", objects=objects)["groups"]
        self.assertEqual([(g["value"], g["nodes"]["ready"], gpu_room(g)[0]) for g in groups],
                         [("H100", 2, 13), ("T4", 1, 8), (None, 1, 8)])
        self.assertIn("Ready nodes with model=H100: 2 of 2",
                      self.provreq("status", "--group-by", "model", objects=objects).stdout)


class WhatIfTest(OfflineTest):
    def test_added_nodes_bring_their_daemons_and_no_other_pods(self):
        objects = [{**node("n0"), "spec": {"unschedulable": True}}, pod("p", shape("3"), "n0"),
                   owned(pod("agent", shape("1"), "n0"), "DaemonSet", "agent"),
                   pod_template("one", shape("1")), request("ask", {"one": 7})]
        for added, fit in (("n0", 3), ("n0=2", 6), ("n0=3", 7)):
            report = self.report("plan", "--add-node", added, objects=objects)
            [verdict] = report["plan"]["verdicts"]
            self.assertEqual(verdict["fit"], fit)

    def test_a_daemon_may_have_other_owners_first(self):
        agent = owned(pod("agent", shape("3"), "n0"), "DaemonSet", "agent")
        agent["metadata"]["ownerReferences"].insert(
            0, {"apiVersion": "v1", "kind": "ConfigMap", "name": "c", "uid": "c"})
        objects = four_cpus(agent, request("ask", {"one": 3}))
        self.assertEqual(self.states("--add-node", "n0", objects=objects), {"ask": "refused"})
        report = self.report("plan", "--drain", "n0", objects=objects)
        self.assertEqual(report["plan"]["whatIf"]["evictedPods"], 0)

    def test_evicted_pods_take_room_elsewhere_if_they_are_made_again(self):
        objects = four_cpus(
            node("n1", "8"), request("ask", {"one": 4}), pod("bare", shape("1"), "n1"),
            owned(pod("web", shape("1"), "n1"), "StatefulSet", "web"),
            owned(pod("picky", shape("1", nodeSelector={"a": "b"}), "n1"), "Job", "picky"),
            owned(pod("agent", shape("1"), "n1"), "DaemonSet", "agent"))
        report = self.report("explain", "ask", "--drain", "n1", objects=objects)
        self.assertEqual(report["whatIf"], {"addedNodes": 0, "drainedNodes": 1, "evictedPods": 3,
                                            "podsWithoutRoom": 1})
        self.assertEqual((report["analysis"]["fit"], report["analysis"]["podsInTheWay"][0]["pods"]),
                         (3, [{"name": "web", "node": "n0"}]))

    def test_mistakes(self):
        objects = four_cpus(request("ask", {"one": 1}))
        for arguments, want in ((("--drain", "n9"), 'no node "n9"'),
                                (("--add-node", "x=2"), 'no node "x"'),
                                (("--add-node", "n0=0"), "from 1 to 5000"),
                                (("--add-node", "n0=many"), "from 1 to 5000")):
            self.assertIn(want, self.provreq("plan", *arguments, objects=objects, status=2).stderr)
