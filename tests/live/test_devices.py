#!/usr/bin/env python3
"""Device claims, with the real scheduler and the real controller that makes pods' claims."""

import time

from controlplane import NAMESPACE, program, wait_for
from devices import (
    DRIVER,
    VERSION,
    claim_template,
    claiming,
    device,
    device_class,
    resource_slice,
)
from extenders import entry, schedule, serve_extender
from machines import CAPACITY
from machines import ROOT as GROUPS
from machines import VERSION as CLUSTER_API
from objects import CHECK_CAPACITY, CLASS_NAME, HOSTNAME, condition, node, pod, resource, shape
from world import ATOMIC, CONFIG, CORE_CONFIG, SCALE_CONFIG, TIMEOUT, check, main, scenario

CLAIMS = f"/apis/{VERSION}/namespaces/default/resourceclaims"


def set_up(w, **devices_by_node):
    w.delete(resource("scheduling.k8s.io/v1", "PriorityClass", "provreq-placeholder"))
    w.cluster.call("DELETE", f"/api/v1/namespaces/{NAMESPACE}/pods", {"gracePeriodSeconds": 0})
    for claim in w.cluster.call("GET", f"/apis/{VERSION}/resourceclaims")["items"]:
        w.cluster.patch({"apiVersion": VERSION, "kind": "ResourceClaim", **claim},
                        {"metadata": {"finalizers": None}})
        w.delete({"apiVersion": VERSION, "kind": "ResourceClaim", **claim})
    for path in (CLAIMS[:-1] + "templates", f"/apis/{VERSION}/resourceslices",
                 f"/apis/{VERSION}/deviceclasses"):
        w.cluster.call("DELETE", path)
    w.create(device_class())
    w.create(claim_template("one"))
    w.create(claim_template("two", 2))
    for name, devices in devices_by_node.items():
        w.create(node(name, "16"))
        w.create(resource_slice(name, devices))


def sync_slices(w):
    """Like w.sync(), for ResourceSlices: the sentinel request needs a device of the newest."""
    w.create(node("sentinel", "16", taints=[{"key": "sentinel", "effect": "NoSchedule"}]))
    w.create(resource_slice("sentinel", 1))
    template = claiming("one")
    template["spec"].update(nodeSelector={HOSTNAME: "sentinel"},
                            tolerations=[{"operator": "Exists"}])
    w.verdict(w.ask("sentinel", 1, template), "granted")


def start_claim_controller(w):
    w.children.append(w.cluster.spawn("kube-controller-manager", [
        program("kube-controller-manager"), f"--kubeconfig={w.cluster.kubeconfig}",
        "--controllers=resourceclaim-controller", "--leader-elect=false", "--secure-port=0"]))


def serve_with_placeholders(w, config=CORE_CONFIG):
    start_claim_controller(w)
    w.children.append(w.cluster.start_scheduler())
    w.cluster.apply("access/placeholders.yaml")
    w.serve(config)


def group_with_driver(w):
    pool = w.group("pool", cpu="16")
    w.cluster.patch(resource(CLUSTER_API, "MachineDeployment", "pool", "default"), {"metadata": {
        "annotations": {f"{CAPACITY}/dra-driver": DRIVER, f"{CAPACITY}/gpu-count": "4"}}})
    return pool


def allocated(w):
    return sorted(f"{result['pool']}/{result['device']}"
                  for claim in w.cluster.call("GET", CLAIMS)["items"]
                  for result in claim.get("status", {}).get("allocation", {})
                  .get("devices", {}).get("results", []))


def message(w, obj, kind="Provisioned"):
    return condition(w.get(obj), kind).get("message", "")


def run_consumers(w, name, count, template, class_name=CHECK_CAPACITY):
    pods = [pod(f"{name}-{i}", template, consumes=name) for i in range(count)]
    for each in pods:
        each["metadata"]["annotations"][CLASS_NAME] = class_name
        w.create(each)
    for each in pods:
        w.expect(each, lambda p: "nodeName" in p["spec"], True, 60)
    return pods


@scenario
def devices__two_are_granted_and_run_and_a_third_waits(w):
    set_up(w, n0=4, n1=4)
    start_claim_controller(w)
    w.children.append(w.cluster.start_scheduler())
    w.serve()
    first, second = w.ask("first", 2, claiming("two")), w.ask("second", 2, claiming("one"))
    w.verdict(first, "granted")
    w.verdict(second, "granted")
    third = w.ask("third", 3, claiming("one"))
    w.verdict(third, "refused")
    check("2 of 3 pods" in message(w, third) and "no free device of class gpu" in message(w, third),
          message(w, third))
    check(not allocated(w), "a booking wrote an allocation")

    pods = run_consumers(w, "first", 2, claiming("two"))
    run_consumers(w, "second", 2, claiming("one"))
    for asked in (first, second):
        w.reason(asked, "BookingExpired", "CapacityBookingConsumed")
    check(len(set(allocated(w))) == 6, f"allocated: {allocated(w)}")
    rest = w.ask("rest", 2, claiming("one"))
    w.verdict(rest, "granted")
    w.verdict(third, "refused")

    w.delete(rest)
    w.cluster.patch(pods[0], {"status": {"phase": "Succeeded"}}, "/status")
    w.verdict(third, "granted")


@scenario
def devices__the_extender_keeps_other_pods_off_booked_devices(w):
    set_up(w, n0=[device(0, model="big"), device(1, model="small"), device(2, model="small")])
    w.create(claim_template("big", model="big"))
    w.create(claim_template("small", model="small"))
    start_claim_controller(w)
    schedule(w, entry(serve_extender(w)))
    big, small = w.ask("big", 1, claiming("big")), w.ask("small", 1, claiming("small"))
    w.verdict(big, "granted")
    w.verdict(small, "granted")

    def is_kept_out(other):
        return "provreq holds the remaining devices" in message(w, other, "PodScheduled")

    # One device is spare, but the scheduler would give this pod the big one.
    any_model = w.create(pod("any-model", claiming("one")))
    check(wait_for(lambda: is_kept_out(any_model), 60), message(w, any_model, "PodScheduled"))
    others = [w.create(pod(f"other-{i}", claiming("small"))) for i in range(3)]
    check(wait_for(lambda: sum(map(is_kept_out, others)) == 2 and w.bound() == 1, 60),
          f"{w.bound()} pods were bound to one spare device")

    run_consumers(w, "small", 1, claiming("small"))
    w.reason(small, "BookingExpired", "CapacityBookingConsumed")
    w.delete(big)
    w.expect(any_model, lambda p: p["spec"].get("nodeName"), "n0", 60)


@scenario
def devices__placeholders_keep_other_pods_off_booked_devices(w):
    set_up(w, n0=4)
    serve_with_placeholders(w)
    asked = w.ask("job", 3, claiming("one"))
    w.verdict(asked, "granted", 60)
    spare = w.ask("spare", 1, claiming("one"))
    w.verdict(spare, "granted")
    others = [w.create(pod(f"other-{i}", claiming("one"))) for i in range(2)]
    for other in others:
        w.reason(other, "PodScheduled", "Unschedulable")

    run_consumers(w, "job", 3, claiming("one"))
    w.reason(asked, "BookingExpired", "CapacityBookingConsumed")
    check(not any("nodeName" in w.get(other)["spec"] for other in others), "another pod got in")
    for other in others:
        w.delete(other)
    w.delete(spare)
    w.expect(w.create(pod("later", claiming("one"))), lambda p: "nodeName" in p["spec"], True, 60)


@scenario
def devices__pods_that_come_during_a_hand_over_get_in(w):
    set_up(w, n0=8)
    serve_with_placeholders(w)
    asked = w.ask("job", 8, claiming("one"))
    w.verdict(asked, "granted", 60)
    other = w.create(pod("other", claiming("one")))
    w.reason(other, "PodScheduled", "Unschedulable")
    template = claiming("one", labels={"batch.kubernetes.io/controller-uid": "1"})
    for i in range(8):
        w.create(pod(f"job-{i}", template, consumes="job"))
        time.sleep(0.15)  # paces the pods, so that they come at each step of a hand-over
    w.expect(asked, lambda r: condition(r, "BookingExpired").get("reason"),
             "CapacityBookingConsumed", 60)
    check("nodeName" not in w.get(other)["spec"], "another pod got in")


@scenario
def devices__two_jobs_that_start_together_each_get_their_model(w):
    # Before 1.36, only a pod that some node refused for its devices is tried again at once.
    set_up(w, n0=[device(0, model="big"), device(1, model="small")], n1=0)
    w.create(claim_template("big", model="big"))
    serve_with_placeholders(w)
    jobs = {"big": claiming("big"), "any": claiming("one")}
    for name, template in jobs.items():
        w.verdict(w.ask(name, 1, template), "granted", 60)
    pods = [w.create(pod(name, template, consumes=name)) for name, template in jobs.items()]
    for each in pods:
        w.expect(each, lambda p: "nodeName" in p["spec"], True, 30)


@scenario
def devices__placeholders_buy_nodes_with_devices(w):
    set_up(w, n0=1)
    serve_with_placeholders(w, CONFIG + 'node_groups = { provider = "pods"; };')
    asked = w.ask("job", 2, claiming("two"), ATOMIC)
    w.reason(asked, "Provisioned", "WaitingForNodes")
    w.create(node("n1", "16"))
    w.create(resource_slice("n1", 4))
    w.verdict(asked, "granted", 60)
    run_consumers(w, "job", 2, claiming("two"), ATOMIC)


@scenario
def devices__a_new_node_is_awaited_until_its_driver_publishes(w):
    set_up(w)
    pool = group_with_driver(w)
    w.serve(SCALE_CONFIG)
    asked = w.ask("job", 3, claiming("two"), ATOMIC)
    check(wait_for(lambda: len(pool.nodes()) == 2, TIMEOUT), message(w, asked))
    w.create(resource_slice("pool-000", 4))
    sync_slices(w)
    w.reason(asked, "Provisioned", "WaitingForNodes")
    w.create(resource_slice("pool-001", 4))
    w.verdict(asked, "granted")
    check(pool.largest == 2, f"{pool.largest} nodes were bought")


@scenario
def devices__a_shard_counts_the_devices_that_another_booked(w):
    set_up(w, n0=4)
    w.serve(prefix="a-")
    w.serve(prefix="b-")
    w.verdict(w.ask("first", 3, claiming("one"), "a-" + CHECK_CAPACITY), "granted")
    w.verdict(w.ask("two", 1, claiming("two"), "b-" + CHECK_CAPACITY), "refused")
    w.verdict(w.ask("one", 1, claiming("one"), "b-" + CHECK_CAPACITY), "granted")


@scenario
def devices__without_the_rights_other_requests_go_on(w):
    set_up(w, n0=4)
    role = resource("rbac.authorization.k8s.io/v1", "ClusterRole", "provreq")
    rules = w.get(role)["rules"]
    w.cluster.patch(role, {"rules": [r for r in rules if "resource.k8s.io" not in r["apiGroups"]]})
    try:
        check(wait_for(lambda: not w.cluster.may(verb="list", group="resource.k8s.io",
                                                 resource="resourceslices"), TIMEOUT), "allowed")
        w.serve(CORE_CONFIG)
        w.verdict(w.ask("plain", 2, shape("1")), "granted")
        asked = w.ask("devices", 1, claiming("one"))
        w.verdict(asked, "refused")
        check("resource.k8s.io" in message(w, asked), message(w, asked))
    finally:
        w.cluster.patch(role, {"rules": rules})
    w.verdict(asked, "granted", 90)


@scenario
def devices__a_server_without_the_kinds_works_as_before(w):
    cluster = w.cluster
    cluster.kill(cluster.apiserver)
    server = cluster.spawn("kube-apiserver",
                           [*cluster.apiserver.args, f"--runtime-config={VERSION}=false"])
    try:
        check(wait_for(lambda: cluster.exists("/api/v1/namespaces/default"), 180), "no server")
        check(not cluster.exists(CLAIMS), "it serves claims")
        check(wait_for(lambda: cluster.exists(f"{GROUPS}/machines"), TIMEOUT), "no CRDs")
        group_with_driver(w)
        w.serve(SCALE_CONFIG)
        w.verdict(w.ask("plain", 2, shape("1"), ATOMIC), "granted", 60)
        w.verdict(w.ask("devices", 1, claiming("one")), "refused")
    finally:
        cluster.kill(server)
        cluster.start_apiserver()
        wait_for(lambda: cluster.exists(f"{GROUPS}/machines"), TIMEOUT)


if __name__ == "__main__":
    main(__doc__)
