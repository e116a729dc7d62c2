#!/usr/bin/env python3
"""Hold `provreq plan` against a real kube-scheduler, on newly generated clusters.

The scheduler gets each template's pods one at a time until it takes no more. Then provreq must
grant the pods that were bound, both at once and from a point on the way, and must refuse one more
pod of any template on top of them. Where no choice of the scheduler's could change the count, it
must also refuse one more on the cluster as it was at the start.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from clusters import Case, one_of, volume
from controlplane import PROVREQ, ControlPlane, address, collection, wait_for
from fit import load_case, unload_case
from objects import HOSTNAME, condition, pod, pod_template, request, resource, verdict

BOUND = "pv.kubernetes.io/bind-completed"
SELECTED = "volume.kubernetes.io/selected-node"
VOLUMES = collection(resource("v1", "PersistentVolume", ""))
# Kinds come on separate watches, and kube-scheduler does not tell when it has seen them all.
SETTLE_SECONDS, RETRY_SETTLE_SECONDS = 0.3, 3
TIMEOUT_SECONDS = 60


class Run:
    """One case on the API server. It also plays the controllers that make and bind claims."""

    def __init__(self, cluster, case, settle):
        self.cluster, self.case, self.settle = cluster, case, settle
        self.objects = list(case.objects)
        self.counts = [0] * len(case.templates)
        self.states = []  # (objects, counts): at the start, and after each pod

    def create(self, obj):
        self.objects.append(obj)
        return self.cluster.create(obj)

    def snapshot(self):
        listed = []
        for version, kind, path in sorted({(o["apiVersion"], o["kind"], collection(o))
                                           for o in self.objects}):
            listed += [{**item, "apiVersion": version, "kind": kind}
                       for item in self.cluster.call("GET", path)["items"]]
        self.states.append((listed, list(self.counts)))

    def make_claims(self, made):
        """The pod's claims that wait for it."""
        claims = []
        for source in made["spec"].get("volumes", []):
            if "ephemeral" in source:
                owner = {"apiVersion": "v1", "kind": "Pod", "controller": True,
                         "name": made["metadata"]["name"], "uid": made["metadata"]["uid"]}
                claim = resource("v1", "PersistentVolumeClaim", f"{owner['name']}-{source['name']}",
                                 "default", spec=source["ephemeral"]["volumeClaimTemplate"]["spec"])
                claim["metadata"]["ownerReferences"] = [owner]
                self.create(claim)
                claims.append(claim)
            elif source.get("persistentVolumeClaim", {}).get("claimName") == "waiting":
                claims.append(resource("v1", "PersistentVolumeClaim", "waiting", "default"))
        return claims

    def complete_binding(self, claim):
        claim = self.cluster.get(claim)
        name, notes = claim["metadata"]["name"], claim["metadata"].get("annotations", {})
        if BOUND in notes:
            return
        taken = [v["metadata"]["name"] for v in self.cluster.call("GET", VOLUMES)["items"]
                 if v["spec"].get("claimRef", {}).get("uid") == claim["metadata"]["uid"]]
        if SELECTED in notes:
            size = claim["spec"]["resources"]["requests"]["storage"]
            self.create(volume(name, "late", size, claimRef={"namespace": "default", "name": name},
                               nodeAffinity={"required": one_of(HOSTNAME, [notes[SELECTED]])}))
            taken = [name]
        if taken:
            self.cluster.patch(claim, {"metadata": {"annotations": {BOUND: "yes"}},
                                       "spec": {"volumeName": taken[0]}})

    def await_outcome(self, made, claims=()):
        def outcome():
            for claim in claims:
                self.complete_binding(claim)
            now = self.cluster.get(made)
            if now["spec"].get("nodeName"):
                return "bound"
            return condition(now, "PodScheduled").get("reason") == "Unschedulable" and "refused"
        found = wait_for(outcome, TIMEOUT_SECONDS, 0.01)
        if not found:
            raise SystemExit(f"the scheduler said nothing of {address(made)}")
        return found == "bound"

    def offer(self, template):
        """Whether the scheduler binds one more such pod. If not, the pod is removed."""
        made = pod(f"pod-{len(self.objects)}", template)
        gated = any("ephemeral" in source for source in made["spec"]["volumes"])
        if gated:
            made["spec"]["schedulingGates"] = [{"name": "example.com/claims"}]
        claims = self.make_claims(self.create(made))
        if claims:
            time.sleep(self.settle / 3)
        if gated:
            self.cluster.patch(made, {"spec": {"schedulingGates": None}})
        bound = self.await_outcome(made, claims)
        if not bound:
            self.cluster.delete(made)
        return bound

    def schedule(self):
        load_case(self.cluster, self.case.objects)
        time.sleep(self.settle)
        for nominee, node_name in self.case.nominees:
            self.create(nominee)
            self.await_outcome(nominee)
            self.cluster.patch(nominee, {"status": {"nominatedNodeName": node_name}}, "/status")
            time.sleep(self.settle)
        self.snapshot()
        turn, refusals = 0, 0
        while refusals < len(self.counts):
            index = turn % len(self.counts)
            bound = self.offer(self.case.templates[index])
            self.counts[index] += bound
            turn, refusals = turn + 1, 0 if bound else refusals + 1
            if bound and sum(self.counts) == 2:
                self.snapshot()
        self.snapshot()

    def kept_its_nominees(self):
        def nominations(objects):
            return [o["status"]["nominatedNodeName"] for o in objects
                    if o["kind"] == "Pod" and o["status"].get("nominatedNodeName")
                    and not o["spec"].get("nodeName")]
        return nominations(self.states[0][0]) == nominations(self.states[-1][0])


def count_is_fixed(case):
    """With one template and no rule across nodes, every order of pods ends in the same count."""
    spec = case.templates[0]["spec"]
    across = (len(spec.get("topologySpreadConstraints", [])) + ("delayed" in case.themes) * 2
              + ("podAffinity" in spec["affinity"]) * 2 + ("nominees" in case.themes)
              + sum(map(len, spec["affinity"].get("podAntiAffinity", {}).values())))
    return len(case.templates) == 1 and across <= 1


def questions(run):
    """(what is asked, objects, count of each template, the right verdict)"""
    start, end = run.states[0][0], run.states[-1][0]
    for objects, done in run.states[:-1]:
        rest = [count - bound for count, bound in zip(run.counts, done)]
        if any(rest):
            yield f"the rest after {sum(done)} pods", objects, rest, "granted"
    for index in range(len(run.counts)):
        one = [int(i == index) for i in range(len(run.counts))]
        yield "one more at the end", end, one, "refused"
    if count_is_fixed(run.case):
        yield "one more from the start", start, [run.counts[0] + 1], "refused"


def disagreements(provreq, run):
    for title, objects, counts, want in questions(run):
        asked = [pod_template(f"set-{i}", t) for i, t in enumerate(run.case.templates)]
        asked.append(request("ask", {f"set-{i}": n for i, n in enumerate(counts) if n}))
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects + asked})
        plan = subprocess.run([provreq, "plan", "-o", "json", "-"], input=manifest,
                              capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        got = plan.stderr.strip()
        if plan.returncode in (0, 1):
            got = verdict(json.loads(plan.stdout)["items"][0])
        if got != want:
            yield f"{title}, {counts}: want {want}, got {got}", manifest


def compare(cluster, provreq, seed):
    """The pods bound, and (message, manifest) for each disagreement. A disagreement is confirmed by
    a slower second run, since a scheduler that has not seen every object yet causes one too."""
    for settle in (SETTLE_SECONDS, RETRY_SETTLE_SECONDS):
        run = Run(cluster, Case(seed), settle)
        try:
            run.schedule()
        finally:
            unload_case(cluster, run.objects)
        wrong = list(disagreements(provreq, run))
        if not run.kept_its_nominees():
            wrong = [("the scheduler dropped a nomination on the way", "")]
        if not wrong:
            break
        if settle == SETTLE_SECONDS:
            print(f"seed {seed} is run again: {wrong[0][0]}", flush=True)
    return sum(run.counts), wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--provreq", default=PROVREQ)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=12, help="how many seeds")
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="write the manifests that provreq got wrong here")
    args = parser.parse_args()
    failed = pods = 0
    with ControlPlane(scheduler=True) as cluster:
        for seed in range(args.first, args.first + args.count):
            bound, wrong = compare(cluster, args.provreq, seed)
            pods, failed = pods + bound, failed + bool(wrong)
            for index, (message, manifest) in enumerate(wrong):
                print(f"FAIL seed {seed}: {message}", flush=True)
                if args.keep:
                    (args.keep / f"seed-{seed}-{index}.json").write_text(manifest)
    print(f"{args.count - failed} passed, {failed} failed; the scheduler bound {pods} pods")
    return 1 if failed or not pods else 0


if __name__ == "__main__":
    sys.exit(main())
