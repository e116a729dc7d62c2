#!/usr/bin/env python3
"""The model against a real API server: both encodings, and what admission makes of a pod."""

import json
import subprocess
import unittest
from pathlib import Path

from controlplane import DATA, PROVREQ, ApiError, ControlPlane, address, collection
from fit import load_case, unload_case
from objects import CONSUMES, GPU, ZONE, container, node, pod, resource, shape

DUMP = Path(PROVREQ).parent / "tests" / "live" / "model_dump"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
THEN = "2026-01-02T03:04:05Z"
KEPT_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp",
                 "deletionTimestamp", "labels")


def ask(questions):
    run = subprocess.run([DUMP], input="\n".join(map(json.dumps, questions)), text=True,
                         stdout=subprocess.PIPE, check=True, timeout=120)
    return [json.loads(line) for line in run.stdout.splitlines()]


def unwrap(envelope):
    """The second field of a runtime.Unknown, which follows four magic bytes."""
    at = 4
    while True:
        tag, length, shift = envelope[at], 0, 0
        for byte in envelope[at + 1:]:
            at, length, shift = at + 1, length | (byte & 127) << shift, shift + 7
            if byte < 128:
                break
        at += 1 + length
        if tag >> 3 == 2:
            return envelope[at - length:at]


def rich_pod():
    terms = [
        {"topologyKey": ZONE},
        {"topologyKey": ZONE, "labelSelector": {}, "namespaceSelector": {},
         "matchLabelKeys": ["app"], "mismatchLabelKeys": ["blank"]},
        {"topologyKey": "rack", "namespaces": ["b", "a"], "labelSelector": {
            "matchLabels": {"tier": ""},
            "matchExpressions": [{"key": "k", "operator": "NotIn", "values": ["", "v"]},
                                 {"key": "e", "operator": "Exists"}]}}]
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    sources = {
        "emptyDir": {},
        "persistentVolumeClaim": {"claimName": "data", "readOnly": True},
        "ephemeral": {"volumeClaimTemplate": {"spec": claim}},
        "awsElasticBlockStore": {"volumeID": "vol-1"},
        "gcePersistentDisk": {"pdName": "pd", "readOnly": True},
        "iscsi": {"targetPortal": "127.0.0.1", "iqn": "iqn.2026-01.com.example:a", "lun": 0,
                  "readOnly": True},
        "rbd": {"monitors": ["m2", "m1"], "image": "i", "pool": "p", "readOnly": True},
        "azureDisk": {"diskName": "d", "diskURI": "/subscriptions/d", "kind": "Managed"},
        "cinder": {"volumeID": "c"},
        "vsphereVolume": {"volumePath": "v"},
        "portworxVolume": {"volumeID": "x"}}
    ports = [{"containerPort": 80},
             {"containerPort": 53, "hostPort": 53, "protocol": "UDP", "hostIP": "127.0.0.2"}]
    made = pod("rich", shape(
        labels={"app": "a", "blank": ""}, priorityClassName="system-node-critical",
        containers=[container({"cpu": "1500m"}, {"memory": "1.5Gi", GPU: "2"}, ports=ports),
                    container({"cpu": "1"}, name="steady")],
        initContainers=[container({"cpu": "1"}, name="side", restartPolicy="Always",
                                  ports=[{"containerPort": 1, "hostPort": 9000}]),
                        container({"ephemeral-storage": "1e9"}, name="first")],
        affinity={"podAntiAffinity": {REQUIRED: terms}},
        volumes=[{"name": key.lower(), key: source} for key, source in sources.items()]), on="n0")
    made["metadata"]["annotations"] = {CONSUMES: "ask", "provreq.x-k8s.io/binding-to": "nö",
                                       "example.com/other": "dropped"}
    made["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": True}]
    made["status"] = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True"},
                       {"type": "PodScheduled", "status": "True", "lastTransitionTime": THEN}],
        "containerStatuses": [state("main", "2", "3"), state("steady", "1", "1")],
        "initContainerStatuses": [state("side", "1", "4")]}
    return made


def state(name, actual, allocated):
    return {"name": name, "image": "app", "imageID": "", "ready": True, "restartCount": 0,
            "resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}}


def other_pods():
    infeasible = {"conditions": [{"type": "PodResizePending", "status": "True",
                                  "reason": "Infeasible"}],
                  "containerStatuses": [state("main", "2", "2")]}
    return [
        {**pod("infeasible", shape("64"), on="n0"), "status": infeasible},
        {**pod("nominated", shape()), "status": {"nominatedNodeName": "n0"}},
        pod("done", shape(), on="n0", phase="Succeeded"),
        pod("host", shape(hostNetwork=True, containers=[container(ports=[{"containerPort": 80}])])),
        pod("pod-level", shape(resources={"limits": {"cpu": "4", "memory": "1Gi"}}), on="n0")]


def rich_node():
    made = node("rich", "3500m", labels={"blank": ""}, extra={GPU: "8", "hugepages-2Mi": "0"},
                providerID="cloud://a", unschedulable=True,
                taints=[{"key": "k", "value": "v", "effect": "NoExecute", "timeAdded": THEN}])
    made["metadata"]["annotations"] = {
        "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
        "karpenter.sh/do-not-disrupt": "true", "provreq.x-k8s.io/kept": ""}
    made["status"]["conditions"] = [{"type": "DiskPressure", "status": "True"},
                                    {"type": "Ready", "status": "Unknown"}]
    return made


def limit_rules():
    yield {"type": "Container", "default": {"cpu": "2"}, "defaultRequest": {"memory": "1Gi"}}
    yield {"type": "Container", "max": {"cpu": "3"}, "min": {"memory": "1Mi"}}
    yield {"type": "Container", "min": {"cpu": "2"}}
    yield {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}}
    yield {"type": "Pod", "max": {"cpu": "4"}}
    yield {"type": "Pod", "min": {"cpu": "2"}, "maxLimitRequestRatio": {"cpu": "2"}}


def unadmitted_shapes():
    for containers in ([container()], [container({"cpu": "1"})], [container({"cpu": "2500m"})],
                       [container(None, {"cpu": "3"})], [container({"cpu": "1"}, {"cpu": "2"})],
                       [container({"cpu": "1"}, {"cpu": "4"})],
                       [container(None, {"cpu": "2"}), container(name="bare")]):
        yield shape(containers=containers)
        yield shape(containers=containers, initContainers=[container(name="init")])
        yield shape(containers=containers, resources={"limits": {"cpu": "4"}})


class ModelTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.cluster = cls.enterClassContext(ControlPlane())

    def both_encodings(self, obj):
        envelope = self.cluster.read(address(obj), "application/vnd.kubernetes.protobuf")
        return [{"kind": obj["kind"], "json": self.cluster.get(obj)},
                {"kind": obj["kind"], "protobuf": list(unwrap(envelope))}]

    def assert_same(self, questions):
        """Returns the answers for protobuf."""
        answers = ask(questions)
        for full, projected in zip(answers[::2], answers[1::2], strict=True):
            self.assertIsNone(full.get("error"))
            self.assertEqual({**full, "object": None}, {**projected, "object": None})
            for key in KEPT_METADATA:
                self.assertEqual(full["object"]["metadata"].get(key),
                                 projected["object"]["metadata"].get(key))
        return answers[1::2]

    def compare(self, objects):
        load_case(self.cluster, objects)
        self.addCleanup(unload_case, self.cluster, objects)
        return self.assert_same([q for obj in objects for q in self.both_encodings(obj)])

    def test_rich_pod(self):
        [answer] = self.compare([rich_pod()])
        footprint, kept = answer["footprint"], answer["object"]
        self.assertEqual(footprint["requests"],
                         {"cpu": "8", "memory": "1536Mi", GPU: "2", "ephemeral-storage": "1G"})
        self.assertEqual([len(footprint[key]) for key in ("ports", "antiAffinity", "volumes")],
                         [2, 3, 10])
        self.assertEqual(kept["metadata"]["annotations"],
                         {CONSUMES: "ask", "provreq.x-k8s.io/binding-to": "nö"})
        self.assertEqual(kept["metadata"]["ownerReferences"],
                         rich_pod()["metadata"]["ownerReferences"])
        self.assertEqual(kept["spec"]["priorityClassName"], "system-node-critical")
        self.assertEqual(kept["status"]["conditions"],
                         [{"type": "PodScheduled", "status": "True", "lastTransitionTime": THEN}])
        self.assertEqual([s["name"] for s in kept["status"]["containerStatuses"]], ["main"])

    def test_other_pods_and_a_rich_node(self):
        answers = self.compare([*other_pods(), rich_node()])
        self.assertEqual(answers[0]["footprint"]["requests"], {"cpu": "2"})
        self.assertEqual(answers[1]["model"]["pods"][0]["priority"], 0)
        self.assertIsNone(answers[2]["model"])
        self.assertEqual(answers[3]["footprint"]["ports"], [{"hostPort": 80}])
        self.assertEqual(answers[4]["footprint"]["requests"], {"cpu": "1", "memory": "1Gi"})
        self.assertEqual(answers[5]["model"]["facts"][1:], ["cloud://a", "true", "true", "", 0])

    def test_objects_of_the_fit_cases(self):
        seen, questions = set(), []
        for line in (DATA / "fit-cases.jsonl").read_text().splitlines():
            case = json.loads(line)
            objects = [obj for obj in [*case["objects"], pod("asked", case["template"])]
                       if obj["kind"] in ("Namespace", "PriorityClass", "RuntimeClass")
                       or obj["kind"] in ("Node", "Pod") and json.dumps(obj) not in seen]
            seen.update(map(json.dumps, objects))
            load_case(self.cluster, objects)
            questions += [q for obj in objects if obj["kind"] in ("Node", "Pod")
                          for q in self.both_encodings(obj)]
            unload_case(self.cluster, objects)
        self.assertGreater(len(self.assert_same(questions)), 193)

    def dry_run(self, wanted):
        try:
            return self.cluster.call("POST", collection(wanted) + "?dryRun=All", wanted)
        except ApiError as error:
            self.assertIn(error.status, (403, 422))
            return None

    def test_limit_ranges_act_as_on_the_server(self):
        verdicts, member = set(), node("member")
        version = self.cluster.call("GET", "/version")["gitVersion"]
        member["status"]["nodeInfo"] = {"kubeletVersion": version}
        for index, rule in enumerate(limit_rules()):
            name = f"limits-{index}"
            limits = resource("v1", "LimitRange", "r", name, spec={"limits": [rule]})
            self.cluster.create(resource("v1", "Namespace", name))
            self.cluster.create(limits)
            for template in unadmitted_shapes():
                wanted = pod("p", template, namespace=name)
                real = self.dry_run(wanted)
                ours, theirs = ask([{"objects": [limits, member], "admit": wanted},
                                    {"kind": "Pod", "json": real or {}}])
                with self.subTest(rule=rule, spec=template["spec"], error=ours.get("error")):
                    self.assertEqual(ours.get("footprint"), theirs.get("footprint"))
                verdicts.add(real is None)
        self.assertEqual(verdicts, {False, True})


if __name__ == "__main__":
    unittest.main()
