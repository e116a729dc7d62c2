#!/usr/bin/env python3
"""Reservations, and room that is held against kube-scheduler."""

from controlplane import address, wait_for
from objects import (
    condition,
    node,
    pod,
    shape,
)
from world import (
    RESERVATION_CONFIG,
    TIMEOUT,
    ago,
    check,
    main,
    scenario,
)


@scenario
def hold__non_owners_stay_out_and_consumers_get_in(w):
    for i in range(4):
        w.create(node(f"n{i}"))
    w.serve_and_enforce()
    asked = w.ask("job", 3, shape("3"))
    w.verdict(asked, "granted")
    w.cluster.create_all([pod(f"non-owner{i}", shape("1")) for i in range(16)])
    wait_for(lambda: w.bound() >= 7, 60)
    for i in range(16):
        w.expect(pod(f"non-owner{i}", shape()), lambda p: bool(condition(p, "PodScheduled")), True)
    w.sync()
    check(w.bound() == 7, f"{w.bound()} non-owner pods were bound into 7 free CPUs")
    w.cluster.create_all([pod(f"own{i}", shape("3"), consumes="job") for i in range(3)])
    w.reason(asked, "BookingExpired", "CapacityBookingConsumed")


@scenario
def hold__succeeded_reservation_never_fails(w):
    w.create(node("n0"))
    w.serve_and_enforce(RESERVATION_CONFIG)
    reservation = w.reserve("r", "4", ttl="20s", allocateOnce=True)
    sentinel = w.reserve("expires-later", "8", ttl="21s")
    w.phase(reservation, "Available")
    w.verdict(w.ask("job", 1), "refused")
    w.create(pod("owner", shape("4", {"owner": "r"})))
    w.phase(reservation, "Succeeded")
    w.expect(sentinel, lambda r: r.get("status", {}).get("phase"), "Failed", 21 + TIMEOUT)
    w.phase(reservation, "Succeeded")


@scenario
def hold__unschedulable_reservation_is_retried(w):
    w.create(node("n0"))
    w.serve(RESERVATION_CONFIG)
    reservation = w.reserve("r", "8")
    w.reason(reservation, "Scheduled", "Unschedulable")
    first = condition(w.get(reservation), "Scheduled")
    w.expect(reservation, lambda r: condition(r, "Scheduled")["lastProbeTime"]
             > first["lastProbeTime"], True, 75)
    check(condition(w.get(reservation), "Scheduled")["lastTransitionTime"]
          == first["lastTransitionTime"], "lastTransitionTime moved")
    w.create(node("n1", "8"))
    w.phase(reservation, "Available")


@scenario
def hold__reservations_expire_and_are_collected(w):
    def succeeded(hours):
        return {"phase": "Succeeded", "nodeName": "n0", "conditions": [
            {"type": "Ready", "status": "False", "reason": "Succeeded",
             "lastProbeTime": ago(hours=hours), "lastTransitionTime": ago(hours=30)}]}
    w.create(node("n0"))
    old, recent = w.reserve("old", "1", succeeded(25)), w.reserve("recent", "1", succeeded(23))
    w.serve(RESERVATION_CONFIG)
    unused = w.reserve("unused", "4", ttl="5s")
    w.phase(unused, "Failed")
    w.reason(unused, "Ready", "Expired")
    w.verdict(w.ask("job", 4), "granted")
    check(not w.cluster.exists(address(old)), "a reservation that succeeded 25 h ago was kept")
    w.phase(recent, "Succeeded")


if __name__ == "__main__":
    main(__doc__)
