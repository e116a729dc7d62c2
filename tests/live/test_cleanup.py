#!/usr/bin/env python3
"""`provreq cleanup` removes what a dead controller left, and nothing of anybody else's."""

import subprocess

from bare_groups import LIMIT, MARK, annotations, bare_group, machine
from controlplane import NAMESPACE, PROVREQ
from objects import node, pod, shape
from world import CORE_CONFIG, SCALE_CONFIG, check, main, scenario

PLACEHOLDER = "provreq.x-k8s.io/placeholder"
THEIRS = {"karpenter.sh/do-not-disrupt": "true"}
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"


def cleanup(w, config=CORE_CONFIG, namespace=NAMESPACE):
    path = w.cluster.dir / "cleanup.conf"
    path.write_text(config)
    return subprocess.run([PROVREQ, "cleanup", "-c", path, "-n", namespace, "--kubeconfig",
                           w.cluster.kubeconfig], capture_output=True, text=True, timeout=120)


def pod_names(w):
    return [found["metadata"]["name"] for found in w.cluster.call("GET", PODS)["items"]]


@scenario
def cleanup__waits_for_the_controller_and_takes_only_its_own(w):
    n0 = node("n0")
    n0["metadata"]["annotations"] = THEIRS
    w.create(n0)
    w.cluster.apply("access/placeholders.yaml")
    w.children.append(w.cluster.start_scheduler())
    controller = w.serve(CORE_CONFIG + 'keep_nodes = true; holds = { method = "pods"; };')
    asked = w.ask("job", 2)
    w.verdict(asked, "granted", 60)
    w.expect(n0, lambda obj: len(annotations(obj)), 3)
    held = pod_names(w)
    check(held, "no placeholder was made")

    refused = cleanup(w)
    check(refused.returncode == 1 and "stop it first" in refused.stderr, refused.stderr)
    beside = cleanup(w, namespace="default")
    check(beside.returncode == 0 and NAMESPACE in beside.stderr, beside.stderr)
    check(pod_names(w) == held and len(annotations(w.get(n0))) == 3, "a live booking was touched")

    w.cluster.kill(controller)
    for released in (1, 0):
        done = cleanup(w)
        check(done.returncode == 0 and f"Nodes released: {released}" in done.stdout, done)
        check(not pod_names(w), f"left: {pod_names(w)}")
        check(annotations(w.get(n0)) == THEIRS, f"the node has {annotations(w.get(n0))}")
    w.verdict(asked, "granted")


@scenario
def cleanup__a_users_pod_with_the_label_stays(w):
    made = w.create(pod("lookalike", shape("0", {PLACEHOLDER: "x"})))
    check(cleanup(w, namespace="default").returncode == 0 and w.get(made), "it failed")


@scenario
def cleanup__takes_the_back_off_lease_and_no_other(w):
    leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
    for name in ("provreq-back-off", "theirs"):
        w.cluster.call("POST", leases, {"metadata": {"name": name}})
    done = cleanup(w, namespace="default")
    left = [found["metadata"]["name"] for found in w.cluster.call("GET", leases)["items"]]
    check(done.returncode == 0 and left == ["theirs"], f"left: {left}; {done.stderr}")


@scenario
def cleanup__a_delete_mark_stays_while_its_group_shrinks(w):
    settled = bare_group(w, "MachineSet", "settled", LIMIT, replicas=2)
    shrinking = bare_group(w, "MachineSet", "shrinking", LIMIT)
    leftover, theirs, leaving = (w.create(made) for made in (
        machine("leftover", settled, "provreq-1"), machine("theirs", settled, "yes"),
        machine("leaving", shrinking, "provreq-1")))
    early = cleanup(w, SCALE_CONFIG)
    check(early.returncode == 1 and "shrinking" in early.stderr, early.stderr)
    check(MARK in annotations(w.get(leaving)), "Cluster API could now pick a busy machine")
    w.delete(leaving)
    done = cleanup(w, SCALE_CONFIG)
    check(done.returncode == 0, done.stderr)
    check([MARK in annotations(w.get(made)) for made in (leftover, theirs)] == [False, True],
          "want only the other's mark")


if __name__ == "__main__":
    main(__doc__)
