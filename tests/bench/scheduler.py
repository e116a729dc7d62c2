#!/usr/bin/env python3
"""Pods a second that a real kube-scheduler binds, without the extender and with it.

Each round starts a fresh scheduler on the same nodes and on pods that are waiting already, and
times the first binding to the last. The program is $PROVREQ, or provreq on PATH.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "live"))

from controlplane import ControlPlane
from extenders import entry, serve_extender
from objects import node, pod, shape
from world import SERVE, World

PODS = "/api/v1/namespaces/default/pods"
LONGEST_ROUND, WATCH_TIME = 600, 60


def pods_a_second(cluster: ControlPlane, count: int, **settings: object) -> float:
    cluster.create_all([pod(f"pod{i}", shape("10m")) for i in range(count)])
    version = cluster.call("GET", f"{PODS}?limit=1")["metadata"]["resourceVersion"]
    scheduler = cluster.start_scheduler(**settings)
    deadline = time.monotonic() + LONGEST_ROUND
    bound: dict[str, float] = {}
    while len(bound) < count:
        if time.monotonic() > deadline:
            raise SystemExit(f"only {len(bound)} of {count} pods were bound")
        for seen, changed in cluster.watch(PODS, WATCH_TIME, version):
            version = changed["metadata"]["resourceVersion"]
            if changed["spec"].get("nodeName"):
                bound.setdefault(changed["metadata"]["name"], seen)
            if len(bound) == count:
                break
    cluster.kill(scheduler)
    cluster.call("DELETE", PODS, {"gracePeriodSeconds": 0})
    return (count - 1) / (max(bound.values()) - min(bound.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--pods", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3, help="the median of these is shown")
    args = parser.parse_args()
    rates: dict[str, list[float]] = {}
    with ControlPlane() as cluster:
        cluster.create_all([node(f"node-{i:04}") for i in range(args.nodes)])
        world = World(cluster, SERVE)
        all_nodes = {"percentageOfNodesToScore": 100}
        extended = {**all_nodes, "extenders": [entry(serve_extender(world))]}

        def measure(title: str, settings: dict) -> None:
            rates.setdefault(title, []).append(pods_a_second(cluster, args.pods, **settings))

        for turn in range(args.rounds):
            measure("no extender, default settings", {})
            measure("no extender, all nodes scored", all_nodes)
            measure("extender, no holds", extended)
            asked = world.ask(f"job{turn}", args.nodes, shape("3"))
            world.verdict(asked, "granted", 60)
            measure("extender, a hold on every node", extended)
            cluster.delete(asked)
    plain = statistics.median(next(iter(rates.values())))
    print(f"{args.nodes} nodes, {args.pods} pods\n{'scheduler':32} {'pods/s':>7} {'ratio':>6}")
    for title, measured in rates.items():
        rate = statistics.median(measured)
        print(f"{title:32} {rate:7.0f} {rate / plain:6.2f}")


if __name__ == "__main__":
    main()
