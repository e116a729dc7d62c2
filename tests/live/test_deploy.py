#!/usr/bin/env python3
"""The manifests apply, grant no more than is needed, and give what an operator watches."""

import json
import os
import shutil
import subprocess

from controlplane import DEPLOY, NAMESPACE, ApiError, program, wait_for
from objects import node, request, resource
from world import TIMEOUT, check, fetch, main, scenario

FORBIDDEN = [
    {"verb": "list", "resource": "secrets"}, {"verb": "get", "resource": "configmaps"},
    {"verb": "patch", "resource": "nodes"}, {"verb": "update", "resource": "pods"},
    {"verb": "delete", "resource": "pods", "namespace": "default"},
    {"verb": "update", "group": "autoscaling.x-k8s.io", "resource": "provisioningrequests"},
    {"verb": "update", "group": "coordination.k8s.io", "resource": "leases",
     "namespace": "kube-system"},
]


def is_refused(action, *arguments):
    try:
        action(*arguments)
    except ApiError as error:
        return error.status == 422
    return False


@scenario
def deploy__the_base_account_can_do_little(w):
    allowed = [right for right in FORBIDDEN if w.cluster.may(**right)]
    check(not allowed, f"it may: {allowed}")


@scenario
def deploy__the_crd_validates_both_versions(w):
    check(is_refused(w.create, request("none", {"t": 0})), "a count of 0 was accepted")
    check(is_refused(w.create, request("upper", {"t": 1}, "Class")), "a bad class was accepted")
    old = w.create({**request("old", {"t": 1}), "apiVersion": "autoscaling.x-k8s.io/v1beta1"})
    check(w.get(request("old", {}))["spec"] == old["spec"], "v1 shows another spec")
    check(is_refused(w.cluster.patch, old, {"spec": {"provisioningClassName": "other"}}),
          "the class could be changed")


@scenario
def deploy__health_metrics_and_json_log(w):
    w.create(node("n0"))
    controller = w.serve((DEPLOY / "controller" / "provreq.conf").read_text())
    w.verdict(w.ask("fits", 3), "granted")
    w.verdict(w.ask("waits", 3), "refused")
    check(fetch(controller, "/healthz")[0] == fetch(controller, "/readyz")[0] == 200, "not ready")
    check(wait_for(lambda: 'reason="CapacityIsNotFound"} 1' in fetch(controller, "/metrics")[1],
                   TIMEOUT), "the refusal was not counted")
    metrics = fetch(controller, "/metrics")[1]
    check('_booked_resources{class="check-capacity.",resource="cpu"} 3\n' in metrics, metrics)
    entries = [json.loads(line) for line in w.log().splitlines()]
    check(any("CapacityIsFound" in entry["message"] for entry in entries), "no grant was logged")
    check(w.cluster.controller_token not in w.log(), "the token was logged")
    if shutil.which("promtool") or os.environ.get("CI"):
        lint = subprocess.run([program("promtool"), "check", "metrics"], input=metrics, text=True,
                              capture_output=True)
        check(lint.returncode == 0, lint.stdout + lint.stderr)
    else:
        print("promtool's check of /metrics ... skipped: it is not installed")


@scenario
def deploy__manifests_apply(w):
    """Last, since it leaves the account with every component's rights."""
    for overlay in (".", "sharded", "full", "second-scheduler"):
        applied = subprocess.run([
            program("kubectl"), f"--kubeconfig={w.cluster.kubeconfig}", "apply", "--server-side",
            f"--cache-dir={w.cluster.dir}/kubectl", "--force-conflicts", "--warnings-as-errors",
            "-k", DEPLOY / overlay], capture_output=True, text=True)
        check(applied.returncode == 0, f"{overlay}: {applied.stderr}")
    for shard in ("a", "b"):
        spec = w.get(resource("apps/v1", "Deployment", f"provreq-{shard}", NAMESPACE))["spec"]
        pod = spec["template"]["spec"]
        check(spec["replicas"] == 2 and f"--class-prefix={shard}-" in pod["containers"][0]["args"]
              and pod["volumes"][0]["configMap"]["name"] == f"provreq-{shard}", f"got {spec}")


if __name__ == "__main__":
    main(__doc__)
