#!/usr/bin/env python3
"""Measure controllers, one after the other, on one real API server holding a production trace.

Sizes: `trace` is the trace's 1,523 nodes with 15,000 pods; `large` repeats it up to the
Kubernetes limit of 5,000 nodes and 150,000 pods. Small pods make up the number. Each request
takes its pod shape from the trace. COMMAND is filled in as world.py describes.

The trace is Alibaba's cluster-trace-gpu-v2023, published for research use in the repository
alibaba/clusterdata (Weng et al., "Beware of Fragmentation", USENIX ATC 2023). Give --trace the
folder that holds its openb_node_list_all_node.csv and openb_pod_list_gpuspec33.csv.
"""

import argparse
import csv
import itertools
import json
import os
import random
import shlex
import signal
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import machines
from controlplane import NAMESPACE, ControlPlane, collection, free_port, wait_for
from objects import (
    GPU,
    REQUESTS,
    ZONE,
    condition,
    container,
    node,
    pod,
    pod_template,
    request,
    shape,
    verdict,
)
from world import CORE_CONFIG, ago

SIZES = {"trace": (1523, 15_000), "large": (5000, 150_000)}
MODEL = "nvidia.com/gpu.product"
NODES, TASKS = "openb_node_list_all_node.csv", "openb_pod_list_gpuspec33.csv"
BURST, SINGLES, WINDOW = 500, 21, 60


def rows(path):
    with open(path) as lines:
        return list(csv.DictReader(lines))


def task_shape(task, app):
    """The trace's resources, inside as much other detail as an ordinary pod carries."""
    wants = {"cpu": f"{task['cpu_milli']}m", "memory": f"{task['memory_mib']}Mi"}
    if int(task["num_gpu"]):
        wants[GPU] = task["num_gpu"]
    spec = {"containers": [container(
        wants, wants, args=["--config", "/etc/app/config.yaml"],
        env=[{"name": f"SETTING_{i}", "value": f"value-of-setting-{i}"} for i in range(8)],
        volumeMounts=[{"name": "config", "mountPath": "/etc/app"}])],
        "volumes": [{"name": "config", "configMap": {"name": app}}]}
    if task["gpu_spec"]:
        models = {"key": MODEL, "operator": "In", "values": task["gpu_spec"].split("|")}
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [models]}]}}}
    return shape(labels={"app": app}, **spec)


def cluster_objects(trace, size):
    node_count, pod_count = SIZES[size]
    hosts = list(itertools.islice(itertools.cycle(rows(trace / NODES)), node_count))
    free = [[int(m["cpu_milli"]), int(m["memory_mib"]), int(m["gpu"])] for m in hosts]
    for i, m in enumerate(hosts):
        labels = {ZONE: f"zone-{i % 3}", **({MODEL: m["model"]} if m["model"] else {})}
        yield node(f"node-{i:04}", f"{m['cpu_milli']}m", f"{m['memory_mib']}Mi", labels,
                   {GPU: m["gpu"]})
    small = {"cpu_milli": 50, "memory_mib": 64, "num_gpu": "0", "gpu_spec": ""}
    tasks = itertools.chain(
        itertools.islice(itertools.cycle(rows(trace / TASKS)), 2 * node_count),
        itertools.repeat(small))
    order, pods_on, placed = itertools.cycle(range(node_count)), [0] * node_count, 0
    while placed < pod_count:
        task = next(tasks)
        need = [int(task[key]) for key in ("cpu_milli", "memory_mib", "num_gpu")]
        for i in itertools.islice(order, node_count):
            if (pods_on[i] < 100 and all(n <= f for n, f in zip(need, free[i]))
                    and hosts[i]["model"] in (task["gpu_spec"] or hosts[i]["model"]).split("|")):
                free[i] = [f - n for n, f in zip(need, free[i])]
                pods_on[i] += 1
                yield pod(f"pod-{placed}", task_shape(task, f"app-{placed % 997}"), f"node-{i:04}")
                placed += 1
                break


def workload(trace, prefix, count):
    rng = random.Random(count)
    tasks = rng.sample(rows(trace / TASKS), count)
    names = [f"{prefix}-{i}" for i in range(count)]
    return ([pod_template(name, task_shape(task, name)) for name, task in zip(names, tasks)],
            [request(name, {name: rng.choice([1, 1, 2, 4, 8, 16])}) for name in names])


def outcome(asked):
    """Its verdict, or None while a grant only waits for its placeholders."""
    waits = condition(asked, "Provisioned").get("reason") == "WaitingForPlaceholders"
    return None if waits else verdict(asked)


def await_verdicts(changes, requests, deadline=float("inf")):
    """When each of `requests` got its verdict, and the verdict."""
    names, seen = {r["metadata"]["name"] for r in requests}, {}
    for when, obj in changes:
        name = obj.get("metadata", {}).get("name")
        if name in names and outcome(obj):
            seen.setdefault(name, (when, outcome(obj)))
        if len(seen) == len(names) or when > deadline:
            break
    return list(seen.values())


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as stat:
        fields = stat.read().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1024


def time_one(cluster, asked):
    changes = cluster.watch(REQUESTS, 600)
    start = time.monotonic()
    cluster.create(asked)
    return await_verdicts(changes, [asked])[0][0] - start


def measure(cluster, command, kubeconfig, singles, burst):
    config = cluster.dir / "provreq.conf"
    config.write_text(CORE_CONFIG)
    controller = cluster.spawn("controller", shlex.split(command.format(
        kubeconfig=kubeconfig, config=config, prefix="", port=free_port())))
    first = time_one(cluster, singles[0])
    pauses, latencies = random.Random(1), []
    deadline = time.monotonic() + WINDOW
    for asked in itertools.takewhile(lambda _: time.monotonic() < deadline, singles[1:]):
        time.sleep(pauses.uniform(0.1, 1.1))
        latencies.append(time_one(cluster, asked))
    controller.send_signal(signal.SIGSTOP)  # so that creating the burst is not timed
    cluster.create_all(burst)
    changes = cluster.watch(REQUESTS, WINDOW)
    start, cpu = time.monotonic(), cpu_seconds(controller.pid)
    controller.send_signal(signal.SIGCONT)
    verdicts = await_verdicts(changes, burst, start + WINDOW)
    seconds, decided = time.monotonic() - start, max(len(verdicts), 1)
    figures = {
        "first_verdict_s": round(first, 2),
        "latency_median_ms": round(1000 * statistics.median(latencies), 1),
        "burst_verdicts_per_s": round(len(verdicts) / seconds, 1),
        "burst_cpu_ms_per_verdict": round(1000 * (cpu_seconds(controller.pid) - cpu) / decided, 2),
        "burst_decided": len(verdicts), "burst_granted": sum(v == "granted" for _, v in verdicts),
        "peak_rss_mib": peak_mib(controller.pid),
    }
    cluster.kill(controller)
    cluster.call("DELETE", collection(burst[0]))
    for namespace in (NAMESPACE, "default", "kube-system"):
        cluster.call("DELETE", f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
    return figures


def timed(action, *args):
    start = time.monotonic()
    action(*args)
    return time.monotonic() - start


def api_limits(cluster, burst):
    """What this API server takes with no controller at all: the limit for any of them."""
    def write(asked, message=""):
        cluster.patch(asked, {"status": {"conditions": [{
            "type": "Accepted", "status": "True", "reason": "Accepted", "message": message,
            "lastTransitionTime": ago()}]}}, "/status")

    def write_after_a_pause(asked):
        time.sleep(0.2)
        return timed(write, asked, "again")

    cluster.create_all(burst)
    with ThreadPoolExecutor(8) as pool:
        seconds = timed(lambda: list(pool.map(write, burst)))
    one = statistics.median(map(write_after_a_pause, burst[:SINGLES]))
    cluster.call("DELETE", collection(burst[0]))
    listing = timed(cluster.drain, "/api/v1/pods?resourceVersion=0",
                    "application/vnd.kubernetes.protobuf")
    return {"api_status_writes_per_s": round(len(burst) / seconds, 1),
            "api_write_ms": round(1000 * one, 1), "api_pod_list_s": round(listing, 2)}


def turn_holds_on(cluster):
    cluster.apply("access/placeholders.yaml")
    cluster.start_scheduler()
    probe = cluster.create(pod("probe", shape("0")))
    if not wait_for(lambda: cluster.get(probe)["spec"].get("nodeName"), 300):
        raise SystemExit("the scheduler did not start")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", metavar="FOLDER", type=Path, required=True)
    parser.add_argument("--admin", action="store_true",
                        help="run the controllers as the administrator, not the ServiceAccount")
    parser.add_argument("--size", choices=SIZES, default="trace")
    parser.add_argument("--serve", metavar="COMMAND", action="append", default=[])
    parser.add_argument("--burst", type=int, default=BURST, help="requests; default: %(default)s")
    parser.add_argument("--holds", action="store_true",
                        help="then measure the last COMMAND again, with placeholder pods and a "
                             "scheduler, as the ServiceAccount")
    parser.add_argument("--export", action="store_true",
                        help="print the cluster and the burst as one manifest instead")
    args = parser.parse_args()
    for name in (NODES, TASKS):
        if not (args.trace / name).is_file():
            parser.error(f"{args.trace} has no {name}")
    single_templates, singles = workload(args.trace, "single", SINGLES)
    burst_templates, burst = workload(args.trace, "burst", args.burst)
    if args.export:
        items = [*cluster_objects(args.trace, args.size), *burst_templates, *burst]
        sys.stdout.write(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        return
    with ControlPlane() as cluster:
        kubeconfig = cluster.kubeconfig if args.admin else cluster.controller_kubeconfig
        machines.install_crds(cluster)  # Cluster Autoscaler does not start without a provider
        cluster.create_all([*cluster_objects(args.trace, args.size), *single_templates,
                            *burst_templates])
        limits = api_limits(cluster, burst)
        print(json.dumps({"size": args.size, "burst": args.burst, **limits}), flush=True)
        for command in args.serve:
            print(json.dumps(measure(cluster, command, kubeconfig, singles, burst)), flush=True)
        if args.holds and args.serve:
            turn_holds_on(cluster)
            held = measure(cluster, args.serve[-1], cluster.controller_kubeconfig, singles, burst)
            print(json.dumps({"holds": True, **held}), flush=True)


if __name__ == "__main__":
    main()
