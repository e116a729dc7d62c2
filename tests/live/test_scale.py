#!/usr/bin/env python3
"""The scale-up classes, on a stand-in for Cluster API."""

from controlplane import wait_for
from objects import (
    GPU,
    container,
    node,
    pod,
    pod_template,
    request,
    resource,
    shape,
    verdict,
)
from world import (
    ATOMIC,
    BEST_EFFORT,
    BEST_EFFORT_ATOMIC,
    KEEP_NODE,
    SCALE_CONFIG,
    TAKEOVER,
    TIMEOUT,
    check,
    main,
    scenario,
)


@scenario
def scale__grows_only_by_what_is_missing(w):
    pool = w.group("pool", size=1)
    w.serve(SCALE_CONFIG)
    w.reason(w.ask("job", 10, class_name=BEST_EFFORT_ATOMIC), "Provisioned",
             "CapacityIsProvisioned")
    check(wait_for(lambda: len(pool.nodes()) >= 3, TIMEOUT), "the group did not grow")
    w.sync()
    check(pool.largest == pool.replicas() == 3, f"the group grew to {pool.largest}, not 3")


@scenario
def scale__past_the_maximum_nothing_grows(w):
    pool = w.group("pool", size=1, maximum=2)
    w.serve(SCALE_CONFIG)
    w.verdict(w.ask("job", 10, class_name=BEST_EFFORT_ATOMIC), "refused")
    w.sync()
    check(pool.replicas() == 1, "the group grew")


@scenario
def scale__one_request_over_two_groups(w):
    w.create(node("system", "100m"))
    cpu, gpu = w.group("cpu"), w.group("gpu", gpus=8)
    w.serve(SCALE_CONFIG)
    w.create(pod_template("head", shape("2", nodeSelector={"pool": "cpu"})))
    w.create(pod_template("worker", shape(containers=[container({GPU: "8"}, {GPU: "8"})])))
    w.verdict(w.create(request("job", {"head": 1, "worker": 2}, BEST_EFFORT_ATOMIC)), "granted")
    check((cpu.replicas(), gpu.replicas()) == (1, 2), "want 1 cpu and 2 gpu nodes")


@scenario
def scale__a_burst_shares_new_nodes(w):
    w.create(node("system", "100m"))
    pool = w.group("pool", stock=0)
    w.serve(SCALE_CONFIG)
    for asked in [w.ask(f"job{i}", 1, class_name=BEST_EFFORT_ATOMIC) for i in range(8)]:
        w.verdict(asked, "granted", 60)
    check(pool.replicas() == 2, f"8 CPUs bought {pool.replicas()} nodes of 4")


@scenario
def scale__daemon_sets_take_their_share(w):
    w.create(node("system", "100m"))
    small, large = w.group("small", cpu="4"), w.group("large", cpu="8")
    agent = {"app": "agent"}
    w.create(resource("apps/v1", "DaemonSet", "agent", "default", spec={
        "selector": {"matchLabels": agent}, "template": shape("500m", agent)}))
    w.serve(SCALE_CONFIG)
    w.verdict(w.ask("job", 1, shape("3800m"), BEST_EFFORT_ATOMIC), "granted")
    check((small.replicas(), large.replicas()) == (0, 1), "want one large node")


@scenario
def scale__best_effort_grants_a_part(w):
    pool = w.group("pool", size=1, maximum=2)
    w.serve(SCALE_CONFIG)
    asked = w.ask("job", 10, class_name=BEST_EFFORT, minCount="6")
    w.verdict(asked, "granted")
    details = w.get(asked)["status"].get("provisioningClassDetails", {})
    check(details.get("grantedCounts") == "8" and pool.replicas() == 2, f"got {details}")


@scenario
def scale__atomic_waits_for_every_node_even_after_a_kill(w):
    pool = w.group("pool", stock=2)
    controller = w.serve(SCALE_CONFIG)
    asked = w.ask("job", 3, shape("4"), ATOMIC)
    check(wait_for(lambda: len(pool.nodes()) == 2, TIMEOUT), "the group did not grow")
    w.sync()
    check(verdict(w.get(asked)) != "granted", "granted with 2 of 3 nodes")
    w.cluster.kill(controller)
    w.serve(SCALE_CONFIG)
    w.verdict(w.ask("probe", 1, shape("4")), "refused", TAKEOVER)
    pool.stock = 10
    w.verdict(asked, "granted")
    check(pool.largest == 3, f"the group grew to {pool.largest}, not 3")


@scenario
def scale__atomic_gives_back_a_partial_delivery(w):
    pool = w.group("pool", size=1, stock=3, provision_time="4s")
    w.create(pod("tenant", shape("4"), "pool-000"))
    w.serve(SCALE_CONFIG)
    asked = w.ask("job", 3, shape("4"), ATOMIC, noRetry="true")
    w.verdict(asked, "failed", 30)
    check(pool.largest == 4, f"the group grew to {pool.largest}, not 4")
    check(wait_for(lambda: [n["metadata"]["name"] for n in pool.nodes()] == ["pool-000"], TIMEOUT),
          "want only the node that was there before")
    check(pool.replicas() == 1, "the group was not shrunk")


@scenario
def scale__booked_nodes_are_kept_from_scale_down(w):
    n0 = w.create(node("n0"))
    w.serve(SCALE_CONFIG)
    asked = w.ask("job", 4)

    def kept(obj):
        return obj["metadata"].get("annotations", {}).get(KEEP_NODE)
    w.expect(n0, kept, "true")
    w.delete(asked)
    w.expect(n0, kept, None)


if __name__ == "__main__":
    main(__doc__)
