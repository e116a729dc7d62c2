#!/usr/bin/env python3
"""The blocks of docs/quick-start.md take an empty cluster to a Job whose pods are bound."""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from controlplane import NAMESPACE, ROOT, ControlPlane, program, wait_for
from objects import node, pod, pod_template, request, resource
from shipped import VERSION, must
from world import SCENARIOS, SERVE, TIMEOUT, World, check, passes, scenario

GROUP = "kueue.x-k8s.io"
API = f"/apis/{GROUP}/v1beta2"
KINDS = {"AdmissionCheck": "Cluster", "ProvisioningRequestConfig": "Cluster",
         "ResourceFlavor": "Cluster", "ClusterQueue": "Cluster", "LocalQueue": "Namespaced",
         "Workload": "Namespaced"}
GPU = "nvidia.com/gpu"
BLOCKS = dict(re.findall(r"^## ([^\n]+)\n.*?^```sh\n(.*?)^```",
                         (ROOT / "docs" / "quick-start.md").read_text(), re.MULTILINE | re.DOTALL))


class EmptyCluster(ControlPlane):
    def _deploy(self):
        pass


class Kueue:
    """Stands in for Kueue and the Job controller. It follows each name as Kueue would, so an
    object that the page leaves out fails the test."""

    def __init__(self, w):
        self.w = w
        for kind, scope in KINDS.items():
            plural = kind.lower() + "s"
            w.create(resource(
                "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{GROUP}", spec={
                    "group": GROUP, "scope": scope, "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": "v1beta2", "served": True, "storage": True, "schema": {
                        "openAPIV3Schema": {"type": "object",
                                            "x-kubernetes-preserve-unknown-fields": True}}}]}))
        check(wait_for(lambda: all(w.cluster.exists(f"{API}/{kind.lower()}s") for kind in KINDS),
                       TIMEOUT), "the CRDs are not served")

    def spec(self, plural, name):
        path = f"{API}/{plural}/{name}"
        check(wait_for(lambda: self.w.cluster.exists(path), TIMEOUT), f"there is no {path}")
        return self.w.cluster.call("GET", path).get("spec")

    def config_of(self, queue):
        (named,) = queue["admissionChecksStrategy"]["admissionChecks"]
        admission = self.spec("admissionchecks", named["name"])
        check(admission["controllerName"] == f"{GROUP}/provisioning-request", f"got {admission}")
        return self.spec("provisioningrequestconfigs", admission["parameters"]["name"])

    def activate(self, name):
        queue = self.spec("clusterqueues", name)
        self.config_of(queue)
        for group in queue["resourceGroups"]:
            for flavor in group["flavors"]:
                self.spec("resourceflavors", flavor["name"])
                check([quota["name"] for quota in flavor["resources"]] == group["coveredResources"],
                      f"{flavor['name']} lacks a quota")
        self.w.cluster.call("PATCH", f"{API}/clusterqueues/{name}", {"status": {"conditions": [
            {"type": "Active", "status": "True"}]}}, "application/merge-patch+json")

    def ask(self, job):
        name, template = job["metadata"]["name"], job["spec"]["template"]
        local = self.spec(f"namespaces/{job['metadata']['namespace']}/localqueues",
                          job["metadata"]["labels"][f"{GROUP}/queue-name"])
        queue = self.spec("clusterqueues", local["clusterQueue"])
        wanted = {key for container in template["spec"]["containers"]
                  for amounts in container["resources"].values() for key in amounts}
        covered = {key for group in queue["resourceGroups"] for key in group["coveredResources"]}
        check(wanted <= covered, f"the queue does not cover {wanted - covered}")
        config = self.config_of(queue)
        self.w.create(pod_template(name, template))
        return self.w.create(request(name, {name: job["spec"]["parallelism"]},
                                     config["provisioningClassName"], **config["parameters"]))

    def start(self, job):
        name = job["metadata"]["name"]
        for index in range(job["spec"]["parallelism"]):
            self.w.create(pod(f"{name}-{index}", job["spec"]["template"], consumes=name))


def follow(w, heading):
    """Runs the block under a heading, as a user would."""
    return must("sh", "-ec", BLOCKS[heading], cwd=ROOT, env={
        "PATH": f"{Path(program('kubectl')).parent}:{os.environ['PATH']}", "REPOSITORY": "provreq",
        "HOME": str(w.cluster.dir), "KUBECONFIG": w.cluster.kubeconfig})


def start_controller(w):
    """There is no kubelet, so this runs the program with the installed account and settings."""
    token = w.cluster.call("POST", f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/provreq/token",
                           {"spec": {}})["status"]["token"]
    w.cluster.write_kubeconfig(w.cluster.controller_kubeconfig, token, NAMESPACE)
    w.serve(w.get(resource("v1", "ConfigMap", "provreq", NAMESPACE))["data"]["provreq.conf"])


def add_nodes(w):
    for name in ("gpu-1", "gpu-2"):
        w.create(node(name, extra={GPU: "1"}, taints=[{"key": GPU, "effect": "NoSchedule"}]))


@scenario
def quick_start__a_gpu_job_is_bound(w):
    check(list(BLOCKS) == ["Build the image", "Install provreq", "Install Kueue", "Make a queue",
                           "Run a job"], f"the steps are now {list(BLOCKS)}")
    check(f':{VERSION}"' in BLOCKS["Build the image"], "the chart asks for another image tag")
    add_nodes(w)
    follow(w, "Install provreq")
    kueue = Kueue(w)
    start_controller(w)
    with ThreadPoolExecutor() as pool:
        applied = pool.submit(follow, w, "Make a queue")
        kueue.activate("batch")
        applied.result()
    follow(w, "Run a job")

    job = w.get(resource("batch/v1", "Job", "train", "default"))
    asked = kueue.ask(job)
    w.verdict(asked, "granted", 2 * TIMEOUT)
    held = w.cluster.call("GET", f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]
    check({p["spec"].get("nodeName") for p in held} == {"gpu-1", "gpu-2"}, "the room is not held")
    kueue.start(job)
    w.reason(asked, "BookingExpired", "CapacityBookingConsumed")
    pods = w.cluster.call("GET", "/api/v1/namespaces/default/pods")["items"]
    check({p["spec"].get("nodeName") for p in pods} == {"gpu-1", "gpu-2"}, "a pod is not bound")


def main():
    if not shutil.which("helm"):
        print("The quick start ... skipped: ./bootstrap tools installs helm")
        return 0
    with EmptyCluster(scheduler=True) as cluster:
        results = [passes(name, World(cluster, SERVE), True) for name in SCENARIOS]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
