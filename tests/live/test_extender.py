#!/usr/bin/env python3
"""The scheduler extender, with a real kube-scheduler and with calls made as it makes them."""

import json
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from controlplane import NAMESPACE, ApiError, wait_for
from extenders import (
    bind,
    certify,
    entry,
    passing,
    post,
    schedule,
    schedule_as_shipped,
    serve_extender,
)
from objects import CHECK_CAPACITY, condition, node, pod, shape
from world import (
    ATOMIC,
    CORE_CONFIG,
    RESERVATION_CONFIG,
    SCALE_CONFIG,
    TIMEOUT,
    check,
    fetch,
    main,
    scenario,
)

INTENT = "provreq.x-k8s.io/binding-to"
ALLOCATED = "scheduling.koordinator.sh/reservation-allocated"


def node_of(obj):
    return obj["spec"].get("nodeName")


def annotations(obj):
    return obj["metadata"].get("annotations", {})


def pods(w, prefix):
    return [p for p in w.cluster.call("GET", "/api/v1/pods")["items"]
            if p["metadata"]["name"].startswith(prefix)]


def settle(w, prefix, least=0):
    """Waits until each such pod is bound or turned away, and gives the nodes of the former."""
    wait_for(lambda: sum(bool(node_of(p)) for p in pods(w, prefix)) >= least, 2 * TIMEOUT)

    def is_settled(p):
        return node_of(p) or condition(p, "PodScheduled").get("reason") == "Unschedulable"
    check(wait_for(lambda: all(map(is_settled, pods(w, prefix))), 2 * TIMEOUT),
          f"pods {prefix}* were not all tried")
    return sorted(filter(None, map(node_of, pods(w, prefix))))


def create_with_priority(w, wanted, value):
    """Its PriorityClass exists only until admission has seen it, which takes a moment."""
    def attempt():
        with suppress(ApiError):
            return w.create(wanted)
        return None
    classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
    name = wanted["spec"]["priorityClassName"]
    w.cluster.call("POST", classes, {"metadata": {"name": name}, "value": value})
    created = wait_for(attempt, TIMEOUT)
    w.cluster.call("DELETE", f"{classes}/{name}")
    check(created, "the pod was not admitted")
    return created


def await_hold(controller, cpu, name="n0"):
    check(wait_for(lambda: passing(controller, pod("probe", shape(cpu)), name) == [], TIMEOUT),
          f"{name} is not held")


@scenario
def extender__one_replica_filters_and_another_binds(w):
    for i in range(4):
        w.create(node(f"n{i}"))
    first, second = serve_extender(w), serve_extender(w)
    asked = w.ask("job", 3, shape("3"))
    w.verdict(asked, "granted")
    w.cluster.create_all([pod(f"non-owner{i}", shape("1")) for i in range(16)])
    schedule(w, entry(first, ["filter"]), entry(second, ["bind"]))
    check(len(settle(w, "non-owner", 7)) == 7, f"{w.bound()} non-owner pods got into 7 free CPUs")
    w.cluster.create_all([pod(f"own{i}", shape("3"), consumes="job") for i in range(3)])
    w.reason(asked, "BookingExpired", "CapacityBookingConsumed")


@scenario
def extender__two_replicas_bind_at_once(w):
    w.create(node("n0", "16"))
    replicas = serve_extender(w), serve_extender(w)
    w.verdict(w.ask("job", 10), "granted")
    for replica in replicas:
        await_hold(replica, "7")
    non_owners = [w.create(pod(f"non-owner{i}", shape("1"))) for i in range(24)]
    with ThreadPoolExecutor(len(non_owners)) as pool:
        errors = list(pool.map(lambda i: bind(replicas[i % 2], non_owners[i], "n0"),
                               range(len(non_owners))))
    check(w.bound() == errors.count("") == 6, f"{w.bound()} were bound into 6 free CPUs: {errors}")
    check(wait_for(lambda: not any(INTENT in annotations(p) for p in pods(w, "") if not node_of(p)),
                   TIMEOUT), "a lost bind intent was left on its pod")


@scenario
def extender__a_failed_bind_leaks_nothing(w):
    w.create(node("n0"))
    replicas = serve_extender(w, RESERVATION_CONFIG), serve_extender(w, RESERVATION_CONFIG)
    reservation = w.reserve("r", "3")
    for replica in replicas:
        await_hold(replica, "2")
    check(wait_for(lambda: passing(replicas[0], pod("probe", shape("3", {"owner": "r"})), "n0"),
                   TIMEOUT), "the Reservation takes no owner")
    gates = [{"name": "example.com/wait"}]
    gone = w.create(pod("gone", shape("1")))
    passing(replicas[0], gone, "n0")
    w.delete(gone)
    for doomed in (w.create(pod("gated", shape("1", schedulingGates=gates))), gone,
                   w.create(pod("gated-owner", shape("3", {"owner": "r"}, schedulingGates=gates)))):
        check(bind(replicas[0], doomed, "n0"), f"{doomed['metadata']['name']} was bound")
    check(wait_for(lambda: not any(map(annotations, pods(w, "gated"))), TIMEOUT),
          "an annotation was left behind")
    non_owner = w.create(pod("s", shape("1")))
    owner = w.create(pod("o", shape("3", {"owner": "r"})))
    for made in (non_owner, owner):
        check(wait_for(lambda p=made: passing(replicas[1], p, "n0"), TIMEOUT), "room has leaked")
        check(bind(replicas[1], made, "n0") == "", "room has leaked")
    w.phase(reservation, "Succeeded")
    check(json.loads(annotations(w.get(owner))[ALLOCATED])
          == {"name": "r", "uid": reservation["metadata"]["uid"]}, "its use was not recorded")
    check(post(replicas[0], "bind", {"PodName": "s"})[0] == post(replicas[0], "filter", [])[0]
          == 400, "a malformed call was taken")
    metrics = fetch(replicas[0], "/metrics")[1]
    check('provreq_extender_calls_total{verb="bind",result="failed"} 3\n' in metrics, metrics)
    for replica in replicas:
        replica.terminate()
        check(replica.wait(TIMEOUT) == 0, "it did not stop cleanly")


@scenario
def extender__a_preempting_pod_leaves_the_held_room(w):
    """The scheduler would rather evict the one pod on n0 than the two on n1."""
    w.create(node("n0"))
    controller = serve_extender(w)
    asked = w.ask("job", 2)
    w.verdict(asked, "granted")
    w.create(node("n1"))
    victims = [w.create(pod(f"victim{i}", shape("2"), name))
               for i, name in enumerate(("n0", "n1", "n1"))]
    urgent = create_with_priority(w, pod("urgent", shape("4", priorityClassName="urgent")), 100)
    await_hold(controller, "1")
    whole = {"NodeNameToVictims": {"n0": {"Pods": victims[:1], "NumPDBViolations": 1}}}
    check(post(controller, "preempt", {"Pod": pod("small", shape("2")), **whole}) == (200, {
        "NodeNameToMetaVictims": {"n0": {"Pods": [{"UID": victims[0]["metadata"]["uid"]}],
                                         "NumPDBViolations": 1}}}), "whole victims were not read")
    check(post(controller, "preempt", whole)[0] == 400, "a call without a pod was taken")
    schedule(w, entry(controller))
    chosen = wait_for(lambda: w.get(urgent)["status"].get("nominatedNodeName"), 2 * TIMEOUT)
    check(chosen == "n1", f"it pre-empts on {chosen}")
    check("deletionTimestamp" not in w.get(victims[0])["metadata"], "a pod was evicted in vain")


@scenario
def extender__no_bind_follows_the_schedulers_timeout(w):
    w.create(node("n0"))
    controller = serve_extender(w)
    late = w.create(pod("late", shape("1")))
    body = json.dumps({"PodName": "late", "PodNamespace": "default",
                       "PodUID": late["metadata"]["uid"], "Node": "n0"})
    controller.send_signal(signal.SIGSTOP)
    try:
        with socket.create_connection(("127.0.0.1", controller.extender)) as scheduler:
            scheduler.sendall(f"POST /scheduler/bind HTTP/1.1\r\nHost: provreq\r\n"
                              f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
    finally:
        controller.send_signal(signal.SIGCONT)
    failed = 'provreq_extender_calls_total{verb="bind",result="failed"} 1\n'
    check(wait_for(lambda: failed in fetch(controller, "/metrics")[1], TIMEOUT),
          "the bind was not given up")
    check(not node_of(w.get(late)), "it was bound after the scheduler had gone")
    check(bind(controller, late, "n0") == "", "the next attempt failed")


@scenario
def extender__another_shards_hold_is_enforced_until_it_ends(w):
    """With whole Nodes, and with `ignorable`, under which only the filter can keep a pod out."""
    w.create(node("n0", "8"))
    w.serve(CORE_CONFIG, "a-")
    other = serve_extender(w, CORE_CONFIG, "b-")
    asked = w.ask("job", 5, class_name="a-" + CHECK_CAPACITY)
    await_hold(other, "4")
    w.verdict(asked, "granted")
    w.cluster.create_all([pod(f"non-owner{i}", shape("1")) for i in range(6)])
    schedule(w, entry(other, nodeCacheCapable=False, ignorable=True))
    check(len(settle(w, "non-owner", 3)) == 3, f"{w.bound()} non-owner pods got into 3 free CPUs")
    waiting = next(p for p in pods(w, "non-owner") if not node_of(p))
    check("provreq holds the remaining cpu" in condition(waiting, "PodScheduled")["message"],
          f"got {waiting['status']}")
    w.delete(asked)
    check(wait_for(lambda: w.bound() == 6, TIMEOUT), "the waiting pods were not tried again")


@scenario
def extender__a_reservation_brings_its_node_and_keeps_it(w):
    w.create(node("system", "100m"))
    pool = w.group("pool", stock=0)
    config = SCALE_CONFIG + f'reservations = {{ enabled = true; class = "{ATOMIC}"; }};\n'
    controller = serve_extender(w, config)
    reservation = w.reserve("r", "4", allocateOnce=False)
    check(wait_for(lambda: pool.replicas() == 1, TIMEOUT), "the group did not grow")
    w.phase(reservation, "Pending")
    check(passing(controller, pod("probe", shape("1")), "system", "unreported") == ["system"],
          "a node that may be the new one is not held")
    schedule(w, entry(controller))
    w.create(pod("non-owner", shape("1")))
    settle(w, "non-owner")
    pool.stock = 1
    w.phase(reservation, "Available")
    check(settle(w, "non-owner") == [], "a non-owner pod got in")
    w.cluster.create_all([pod(f"owner{i}", shape("1500m", {"owner": "r"})) for i in range(2)])
    w.expect(reservation, lambda r: r["status"].get("allocated"), {"cpu": "3"})
    check(w.get(reservation)["status"]["nodeName"] == "pool-000" and pool.largest == 1
          and w.bound() == 2, f"got {w.get(reservation)['status']}")


@scenario
def extender__an_ignorable_scheduler_goes_on_without_provreq(w):
    for i in range(8):
        w.create(node(f"n{i}", labels={"kind": "booked" if i < 2 else "free"}))
    tls = certify(w.cluster.dir / "extender-tls")
    controller = serve_extender(w, tls=tls)
    try:
        post(controller, "filter", {}, ssl.create_default_context(cafile=tls / "ca.crt"))
        check(False, "a client without a certificate was answered")
    except OSError:
        pass
    booked = shape("1", nodeSelector={"kind": "booked"})
    w.verdict(w.ask("job", 8, booked), "granted")
    w.cluster.create_all([pod(f"own{i}", shape("1"), consumes="job") for i in range(6)])
    w.create(pod("early", booked))
    schedule_as_shipped(w, "scheduler/config.yaml", controller, tls, w.cluster.kubeconfig)
    check(settle(w, "early") == [], "a non-owner pod got in")
    steered = settle(w, "own", 6)
    check(len(steered) == 6 and set(steered) == {"n0", "n1"}, f"its pods went to {steered}")
    w.cluster.kill(controller)
    w.expect(w.create(pod("late", booked)), lambda p: bool(node_of(p)), True)


@scenario
def extender__a_second_scheduler_waits_for_provreq(w):
    w.create(node("n0"))
    w.cluster.apply("second-scheduler/rbac.yaml")
    kubeconfig = w.cluster.dir / "scheduler-kubeconfig"
    w.cluster.write_kubeconfig(kubeconfig, w.cluster.call(
        "POST", f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/held-scheduler/token",
        {"spec": {}})["status"]["token"])
    tls = certify(w.cluster.dir / "extender-tls")
    controller = serve_extender(w, tls=tls)
    w.cluster.kill(controller)
    schedule_as_shipped(w, "second-scheduler/config.yaml", controller, tls, kubeconfig)
    waiting = w.create(pod("waiting", shape("1", schedulerName="held-scheduler")))
    w.reason(waiting, "PodScheduled", "SchedulerError")
    serve_extender(w, tls=tls, port=controller.extender)
    w.expect(waiting, node_of, "n0")


if __name__ == "__main__":
    main(__doc__)
