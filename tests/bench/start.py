#!/usr/bin/env python3
"""Measure what placeholder pods cost, as ratios to the stock scheduler alone.

job_start: from a request's creation until its last pod is bound, over the time that the same pods
take with no request. stranger_rate: the rate at which other pods are bound beside a booking, over
their rate with none. Each is the median of the rounds.
"""

import argparse
import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "live"))

from controlplane import NAMESPACE, ControlPlane, wait_for
from objects import node, pod, shape
from world import SERVE, World

PODS = "/api/v1/namespaces/default/pods"
LIMIT = 300


def bind_time(w, count, consumes=None):
    version = w.cluster.call("GET", PODS)["metadata"]["resourceVersion"]
    start, bound = time.monotonic(), set()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(w.cluster.create_all,
                    [pod(f"p{i}", shape("1"), consumes=consumes) for i in range(count)])
        while len(bound) < count:  # the server ends a watch whose reader falls behind
            if time.monotonic() > start + LIMIT:
                raise SystemExit(f"{len(bound)} of {count} pods were bound in {LIMIT} s")
            for _, changed in w.cluster.watch(PODS, LIMIT, version):
                version = changed["metadata"]["resourceVersion"]
                if "nodeName" in changed["spec"]:
                    bound.add(changed["metadata"]["name"])
                if len(bound) == count:
                    break
    spent = time.monotonic() - start
    w.cluster.call("DELETE", PODS, {"gracePeriodSeconds": 0})
    return spent


def with_booking(w, name, count, consumes):
    """The times of the grant, and of binding as many pods."""
    start = time.monotonic()
    asked = w.ask(name, count)
    w.verdict(asked, "granted", LIMIT)
    times = time.monotonic() - start, bind_time(w, count, name if consumes else None)
    w.delete(asked)
    wait_for(lambda: not w.cluster.call(
        "GET", f"/api/v1/namespaces/{NAMESPACE}/pods?limit=1")["items"], LIMIT)
    return times


def one_round(w, number, count):
    alone = bind_time(w, count)
    job = sum(with_booking(w, f"job-{number}", count, consumes=True))
    _, beside = with_booking(w, f"idle-{number}", count, consumes=False)
    return alone, job / alone, alone / beside


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500, help="with room for 4 pods each")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    count = 2 * args.nodes
    with ControlPlane(scheduler=True) as cluster:
        cluster.apply("access/placeholders.yaml")
        cluster.create_all([node(f"n{i}") for i in range(args.nodes)])
        w = World(cluster, SERVE)
        w.serve()
        with_booking(w, "warm-up", 1, consumes=True)
        rounds = [one_round(w, number, count) for number in range(args.rounds)]
    medians = (round(statistics.median(column), 2) for column in zip(*rounds, strict=True))
    print(json.dumps({"pods": count, **dict(zip(("alone_s", "job_start", "stranger_rate"), medians,
                                                strict=True))}))


if __name__ == "__main__":
    main()
