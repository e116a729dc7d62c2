#!/usr/bin/env python3
"""Hold capacity verdicts against what kube-scheduler really did.

Each case is a small cluster, a pod template and `fits`: how many such pods kube-scheduler 1.34.3
bound there. A request for `fits` pods must be granted, and one for a pod more refused. Where
`exact` is false the scheduler's count depended on its choices, so only the grant is checked.
"""

import argparse
import json
import shlex
import subprocess
import sys

from controlplane import DATA, ApiError, ControlPlane, address, wait_for
from objects import pod_template, request, verdict


def load_case(cluster, objects):
    for obj in objects:
        if obj["kind"] == "Namespace" and cluster.exists(address(obj)):
            continue
        cluster.create(obj)
        if "deletionTimestamp" in obj["metadata"]:
            cluster.call("DELETE", address(obj))


def unload_case(cluster, objects):
    for obj in reversed(objects):
        if "finalizers" in obj["metadata"]:
            try:
                cluster.patch(obj, {"metadata": {"finalizers": None}})
            except ApiError:
                pass
        if obj["kind"] != "Namespace":
            cluster.delete(obj)


def questions(case):
    if case["fits"]:
        yield case["fits"], "granted"
    if case["exact"]:
        yield case["fits"] + 1, "refused"


def manifest(case, count):
    asked = [pod_template("shape", case["template"]), request("ask", {"shape": count})]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": case["objects"] + asked})


def from_files(provreq, case):
    for count, _ in questions(case):
        run = subprocess.run([provreq, "plan", "-o", "json", "-"], input=manifest(case, count),
                             capture_output=True, text=True, timeout=30)
        if run.returncode not in (0, 1):
            yield f"exit {run.returncode}: {run.stderr.strip()[-200:]}"
        else:
            yield verdict(json.loads(run.stdout)["items"][0])


def from_cluster(cluster, command, case):
    """Each kind has its own watch, so only a new controller is sure to see the whole case."""
    objects = case["objects"] + [pod_template("shape", case["template"])]
    load_case(cluster, objects)
    controller = cluster.spawn("controller", command)
    for count, _ in questions(case):
        asked = request("ask", {"shape": count})
        cluster.create(asked)
        answer = wait_for(lambda asked=asked: verdict(cluster.get(asked)), 15, 0.02)
        cluster.delete(asked)
        yield answer
    controller.terminate()
    controller.wait(15)
    unload_case(cluster, objects)


def judge(cases, answer):
    failed = 0
    for case in cases:
        wrong = [f"{count} pods: want {want}, got {got}"
                 for (count, want), got in zip(questions(case), list(answer(case))) if want != got]
        if wrong:
            failed += 1
            print(f"FAIL {case['name']}: {'; '.join(wrong)}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed or not cases else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument("--plan", metavar="PROVREQ", help="ask `PROVREQ plan`, with no cluster")
    how.add_argument("--serve", metavar="COMMAND",
                     help="ask a controller on a real API server; {kubeconfig} is filled in")
    how.add_argument("--show", metavar="CASE", help="print one case as a manifest")
    parser.add_argument("--cases", default=DATA / "fit-cases.jsonl")
    parser.add_argument("--only", default="", help="name prefixes, separated by commas")
    args = parser.parse_args()
    with open(args.cases) as lines:
        cases = [json.loads(line) for line in lines]
    cases = [c for c in cases if c["name"].startswith(tuple(args.only.split(",")))]
    if args.show:
        case = next(c for c in cases if c["name"] == args.show)
        print(manifest(case, max(case["fits"], 1)))
        return 0
    if args.plan:
        return judge(cases, lambda case: from_files(args.plan, case))
    with ControlPlane() as cluster:
        command = shlex.split(args.serve.format(kubeconfig=cluster.controller_kubeconfig))
        return judge(cases, lambda case: from_cluster(cluster, command, case))


if __name__ == "__main__":
    sys.exit(main())
