#!/usr/bin/env python3
"""Room that placeholder pods hold on the stock kube-scheduler, with the shipped rights."""

import functools
import json

from controlplane import NAMESPACE, address, wait_for
from objects import HOSTNAME, ZONE, condition, node, pod, pod_template, request, resource, shape
from world import (
    ATOMIC,
    CONFIG,
    CORE_CONFIG,
    RESERVATION_CONFIG,
    TIMEOUT,
    Unmet,
    check,
    main,
    scenario,
)

PLACEHOLDER = "provreq.x-k8s.io/placeholder"
OURS = f"/api/v1/namespaces/{NAMESPACE}/pods"
THEIRS = "/api/v1/namespaces/default/pods"
CPUS = 4
GROW = CONFIG + 'node_groups = { provider = "pods"; provision_time = "%s"; };'
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
LEASE = resource("coordination.k8s.io/v1", "Lease", "provreq-back-off", NAMESPACE)


def cpus_of(made):
    return sum(int(box["resources"].get("requests", {}).get("cpu", 0))
               for box in made["spec"]["containers"])


def check_no_node_was_full(w, since):
    """Replays the pods' history, as each node's kubelet saw it."""
    running = {}
    for _, made in w.cluster.watch("/api/v1/pods", 1, since):
        name, on = made["metadata"]["name"], made["spec"].get("nodeName")
        running[name] = (None if "deletionTimestamp" in made["metadata"] else on, cpus_of(made))
        check(not on or sum(cpus for at, cpus in running.values() if at == on) <= CPUS,
              f"{name} was bound to the full node {on}")


def with_placeholders(function):
    @functools.wraps(function)
    def staged(w):
        w.cluster.call("DELETE", OURS, {"gracePeriodSeconds": 0})
        w.cluster.apply("access/placeholders.yaml")
        since = w.cluster.call("GET", THEIRS)["metadata"]["resourceVersion"]
        function(w)
        check_no_node_was_full(w, since)
    return scenario(staged)


def serve(w, nodes, config=CORE_CONFIG):
    w.cluster.create_all([node(f"n{i}", str(CPUS)) for i in range(nodes)])
    w.children.append(w.cluster.start_scheduler())
    return w.serve(config)


def named(w, prefix):
    return [made for made in w.cluster.call("GET", THEIRS)["items"]
            if made["metadata"]["name"].startswith(prefix)]


def bound(w, prefix):
    return sum("nodeName" in made["spec"] for made in named(w, prefix))


def until(read, want, what):
    if not wait_for(lambda: read() == want, 2 * TIMEOUT, 0.1):
        raise Unmet(f"{what}: want {want}, got {read()}")


def start(w, prefix, count, template=None, consumes=None):
    w.cluster.create_all([pod(f"{prefix}{i}", template or shape("1"), consumes=consumes)
                          for i in range(count)])
    until(lambda: sum(bool(condition(made, "PodScheduled")) for made in named(w, prefix)), count,
          f"{prefix} pods that the scheduler has seen")


def none_is_left(w):
    until(lambda: len(w.cluster.call("GET", OURS)["items"]), 0, "placeholders")


@with_placeholders
def pods__consumers_get_in_ahead_of_older_pods(w):
    serve(w, 9)
    asked = w.ask("job", 34)
    w.verdict(asked, "granted", 2 * TIMEOUT)
    start(w, "other", 12)
    for i in range(3):
        start(w, f"own-single{i}-", 1, consumes="job")
        until(lambda: bound(w, "own"), i + 1, "own pods bound")
    start(w, "own-elsewhere", 1, shape("1", nodeSelector={HOSTNAME: "none"}), "job")
    start(w, "own-burst", 31, consumes="job")
    w.reason(asked, "BookingExpired", "CapacityBookingConsumed")
    check((bound(w, "own"), bound(w, "other")) == (34, 2), "the wrong pods were bound")
    none_is_left(w)


@with_placeholders
def pods__a_late_volume_goes_through_the_scheduler(w):
    serve(w, 1)
    w.create(resource("storage.k8s.io/v1", "StorageClass", "late", provisioner="disks.example.com",
                      volumeBindingMode="WaitForFirstConsumer"))
    claim = w.create(resource("v1", "PersistentVolumeClaim", "data", "default", spec={
        "accessModes": ["ReadWriteOnce"], "storageClassName": "late",
        "resources": {"requests": {"storage": "1Gi"}}}))
    template = shape("4", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])
    w.verdict(w.ask("job", 1, template), "granted", 2 * TIMEOUT)
    start(w, "other", 1)
    start(w, "own", 1, template, "job")
    w.expect(claim, lambda c: c["metadata"].get("annotations", {}).get(
        "volume.kubernetes.io/selected-node"), "n0")
    check(not bound(w, "o"), "a pod was bound before the volume was made")


@with_placeholders
def pods__a_reservation_is_shared_by_its_owners(w):
    serve(w, 1, RESERVATION_CONFIG)
    reservation = w.reserve("r", "4", allocateOnce=False)
    w.expect(reservation, lambda r: r.get("status", {}).get("phase"), "Available", 2 * TIMEOUT)
    start(w, "other", 1)
    start(w, "owner", 3, shape("1", {"owner": "r"}))
    w.expect(reservation, lambda r: len(r["status"].get("currentOwners", [])), 3)
    check(not bound(w, "other"), "another pod got in")
    w.delete(reservation)
    none_is_left(w)


def swap_two_jobs(w):
    """Each job is booked on the only node that has room, and Kueue sends it to the other."""
    jobs = {}
    for name in "ab":
        w.create(node(name, str(CPUS)))
        w.create(pod_template(name, shape("2")))
        jobs[name] = request(name, {name: 2})
        jobs[name]["metadata"]["ownerReferences"] = [
            {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "name": name, "uid": name}]
        w.verdict(w.create(jobs[name]), "granted", 2 * TIMEOUT)
    w.verdict(w.ask("third", 1), "refused")
    start(w, "other", 1)
    for name, target in ("ab", "ba"):
        for i in range(2):
            made = pod(f"own-{name}{i}", shape("2", nodeSelector={HOSTNAME: target}), consumes=name)
            made["metadata"]["annotations"]["kueue.x-k8s.io/podset-unconstrained-topology"] = "true"
            w.expect(w.create(made), lambda p: p["spec"].get("nodeName"), target)
        w.reason(jobs[name], "BookingExpired", "CapacityBookingConsumed")


@with_placeholders
def kueue__jobs_swap_their_placeholders_room(w):
    serve(w, 0)
    swap_two_jobs(w)
    none_is_left(w)


@with_placeholders
def kueue__jobs_swap_their_room_under_the_extender(w):
    w.serve_and_enforce()
    swap_two_jobs(w)


def unschedulable(w):
    return [made for made in w.cluster.call("GET", OURS)["items"]
            if condition(made, "PodScheduled").get("reason") == "Unschedulable"]


@with_placeholders
def grow__the_scheduler_places_placeholders_by_the_jobs_rules(w):
    serve(w, 0, GROW % "5m")
    own = {"labelSelector": {"matchLabels": {"app": "a"}}}
    template = shape(
        "1", {"app": "a"}, nodeSelector={"pool": "p"},
        tolerations=[{"key": "k", "value": "v", "effect": "NoSchedule"}],
        affinity={"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, **own}]}},
        topologySpreadConstraints=[{"topologyKey": ZONE, "maxSkew": 1, "minDomains": 2,
                                    "whenUnsatisfiable": "DoNotSchedule", **own}])
    asked = w.ask("job", 4, template, ATOMIC)
    until(lambda: len(unschedulable(w)), 4, "unschedulable placeholders")

    def add(*names):
        w.cluster.create_all([node(name, labels={"pool": "p", ZONE: name[0]}, taints=[
            {"key": "k", "value": "v", "effect": "NoSchedule"}]) for name in names])

    w.create(node("other-pool", labels={ZONE: "b"}))
    add("a1", "a2", "a3", "b1")
    w.expect(asked, lambda r: condition(r, "Provisioned").get("message", "")[:11], "1 of 4 pods",
             2 * TIMEOUT)
    add("b2")
    w.verdict(asked, "granted", 2 * TIMEOUT)
    start(w, "own", 4, template, "job")
    w.reason(asked, "BookingExpired", "CapacityBookingConsumed")
    none_is_left(w)


@with_placeholders
def grow__a_late_order_quotes_the_autoscaler_and_stays_backed_off(w):
    controller = serve(w, 0, GROW % "4s")
    asked = w.ask("job", 1, shape("3"), ATOMIC, noRetry="true")
    until(lambda: len(w.cluster.call("GET", OURS)["items"]), 1, "placeholders")
    name = w.cluster.call("GET", OURS)["items"][0]["metadata"]["name"]
    w.cluster.create(resource(
        "v1", "Event", f"{name}.0", NAMESPACE, reason="FailedScheduling", message="over the limit",
        source={"component": "karpenter"},
        involvedObject={"kind": "Pod", "namespace": NAMESPACE, "name": name}))
    w.reason(asked, "Failed", "CapacityIsNotFound")
    none_is_left(w)
    until(lambda: w.cluster.exists(address(LEASE)), True, "the Lease of back-offs")
    controller.terminate()
    controller.wait()
    w.children.remove(controller)
    w.serve(GROW % "4s")
    again = w.ask("again", 1, shape("3"), ATOMIC)
    w.reason(again, "Provisioned", "CapacityIsNotFound")
    for message in (condition(w.cluster.get(asked), "Failed")["message"],
                    condition(w.cluster.get(again), "Provisioned")["message"]):
        check("The autoscaler said: over the limit" in message, message)
    w.cluster.delete(LEASE)


def is_forbidden(w, method, path, body, token=None):
    connection = w.cluster.connect()
    connection.request(method, path, json.dumps(body), {
        "Authorization": f"Bearer {token or w.cluster.controller_token}",
        "Content-Type": f"application/{'merge-patch+' if method == 'PATCH' else ''}json"})
    reply = connection.getresponse()
    return reply.status == 403 and "ValidatingAdmissionPolicy" in reply.read().decode()


@with_placeholders
def rights__reach_no_further_than_placeholders(w):
    serve(w, 1)
    w.verdict(w.ask("job", 1), "granted", 2 * TIMEOUT)
    spec = w.cluster.call("GET", OURS)["items"][0]["spec"]
    theirs = address(w.create(pod("theirs", shape("9", {"app": "x"}))))
    w.cluster.patch(resource("v1", "Namespace", NAMESPACE), {"metadata": {"labels": None}})

    def variant(labels=True, **fields):
        return resource("v1", "Pod", "made", NAMESPACE, {PLACEHOLDER: "x"} if labels else None,
                        spec={**spec, **fields})

    attempts = [
        ("POST", OURS, variant(labels=False)),
        ("POST", OURS, variant(hostPID=True)),
        ("POST", OURS, variant(automountServiceAccountToken=True)),
        ("POST", OURS, variant(volumes=[{"name": "v", "secret": {"secretName": "s"}}])),
        ("POST", OURS, variant(initContainers=[{"name": "i", "image": "i"}])),
        ("PATCH", theirs, {"metadata": {"labels": {"app": None}}}),
        ("PATCH", theirs, {"metadata": {"annotations": {"note": "x"}}}),
        ("PATCH", theirs, {"metadata": {"finalizers": ["example.com/x"]}}),
        ("PATCH", theirs, {"spec": {"activeDeadlineSeconds": 1}}),
        ("POST", f"{theirs}/binding", {"metadata": {"name": "theirs", "annotations": {"a": "b"}},
                                       "target": {"name": "elsewhere"}}),
    ]
    allowed = [attempt for attempt in attempts if not is_forbidden(w, *attempt)]
    check(not allowed, f"the policies allow: {allowed}")
    controller = address(w.create(pod("controller", shape("9"), namespace=NAMESPACE)))
    check(is_forbidden(w, "DELETE", controller, {}), "it may delete any pod of its namespace")


@with_placeholders
def rights__a_daemon_set_cannot_pass_for_a_placeholder(w):
    """Its controller may bind pods, but makes them for whoever may create a DaemonSet."""
    account = w.create(resource("v1", "ServiceAccount", "daemon-set-controller", "kube-system"))
    token = w.cluster.call("POST", f"{address(account)}/token", {"spec": {}})["status"]["token"]
    made = pod("daemon", shape("1", {PLACEHOLDER: "x"}, priorityClassName="provreq-placeholder"))
    made["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d", "controller": True}]
    until(lambda: is_forbidden(w, "POST", f"{THEIRS}?dryRun=All", made, token), True, "a refusal")


def revoke(w, role, **right):
    w.cluster.delete(role)
    until(lambda: w.cluster.may(resource="pods", **right), False, f"the right {right}")


def restore(w, **right):
    w.cluster.apply("access/placeholders.yaml")
    until(lambda: w.cluster.may(resource="pods", **right), True, f"the right {right}")


@with_placeholders
def rights__without_get_consumers_still_get_in(w):
    role = resource("rbac.authorization.k8s.io/v1", "ClusterRole", "provreq-hand-over")
    w.cluster.allow("extender")  # which has the right too, and may be there from another scenario
    w.cluster.delete({**role, "metadata": {"name": "provreq-extender"}})
    revoke(w, role, verb="get")
    try:
        serve(w, 1)
        asked = w.ask("job", CPUS)
        w.verdict(asked, "granted", 2 * TIMEOUT)
        start(w, "own", CPUS, consumes="job")
        until(lambda: bound(w, "own"), CPUS, "own pods bound")
        check("may not get or label its pods" in w.log(), "the log does not name the cause")
    finally:
        restore(w, verb="get")


@with_placeholders
def rights__without_delete_no_placeholder_is_made(w):
    role = resource("rbac.authorization.k8s.io/v1", "Role", "provreq-placeholders", NAMESPACE)
    revoke(w, role, verb="delete", namespace=NAMESPACE)
    try:
        serve(w, 1)
        asked = w.ask("job", 1)
        until(lambda: "may not delete pods" in json.dumps(w.cluster.get(asked)), True, "the cause")
        none_is_left(w)
    finally:
        restore(w, verb="delete", namespace=NAMESPACE)
    w.verdict(asked, "granted", 2 * TIMEOUT)


if __name__ == "__main__":
    main(__doc__)
