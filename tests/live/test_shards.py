#!/usr/bin/env python3
"""Several instances on one cluster."""

from controlplane import wait_for
from objects import (
    CHECK_CAPACITY,
    node,
    pod_template,
    request,
    shape,
    verdict,
)
from probes import await_log, await_ready
from world import (
    TAKEOVER,
    TIMEOUT,
    check,
    main,
    scenario,
)


@scenario
def shards__each_serves_its_own(w):
    w.create(node("n0", "8"))
    w.serve(prefix="a-")
    others = [w.ask("plain", 1), w.ask("for-b", 1, class_name="b-" + CHECK_CAPACITY),
              w.ask("named-b", 1, processorInstance="b-")]
    w.verdict(w.ask("prefixed", 1, class_name="a-" + CHECK_CAPACITY), "granted")
    w.verdict(w.ask("named", 1, processorInstance="a-"), "granted")
    check(all(w.get(other) == other for other in others), "another shard's request was changed")


@scenario
def shards__never_book_the_same_room(w):
    for i in range(10):
        w.create(node(f"n{i}"))
    prefixes = ("a-", "b-", "c-")
    for prefix in prefixes:
        w.serve(prefix=prefix)
        w.verdict(w.ask(f"{prefix}warm", 1, shape("0"), prefix + CHECK_CAPACITY), "granted")
    w.create(pod_template("whole-node", shape("4")))
    burst = [request(f"{prefix}{i}", {"whole-node": 1}, prefix + CHECK_CAPACITY)
             for i in range(12) for prefix in prefixes]
    w.cluster.create_all(burst)
    for asked in burst:
        w.expect(asked, lambda obj: verdict(obj) is not None, True, 60)
    wait_for(lambda: w.granted() >= 13, TIMEOUT)
    for prefix in prefixes:
        w.sync(prefix)
    check(w.granted() == 13, f"{w.granted() - 3} requests were granted 10 nodes")


@scenario
def shards__standby_takes_over(w):
    w.create(node("n0"))
    leader = w.serve()
    w.verdict(w.ask("first", 3), "granted")
    await_ready(w.serve())
    await_log(w, "standing by")
    w.cluster.kill(leader)
    w.verdict(w.ask("second", 2), "refused", TAKEOVER)
    w.verdict(w.ask("third", 1), "granted")


if __name__ == "__main__":
    main(__doc__)
