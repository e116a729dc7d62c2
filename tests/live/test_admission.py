#!/usr/bin/env python3
"""Dry runs against the real server's admission, with the shipped rights."""

import json
import subprocess
from contextlib import contextmanager

from controlplane import ApiError, free_port, program, wait_for
from objects import condition, node, pod, shape
from world import TIMEOUT, check, main, scenario

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
DEFAULT = "/api/v1/namespaces/default"
NEW_PODS = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
             "resources": ["pods"]}]
MARK = {"judged": "yes"}


@contextmanager
def existing(w, path, **fields):
    made = w.cluster.call("POST", path, {"metadata": {"name": "rule"}, **fields})
    try:
        yield made
    finally:
        w.cluster.call("DELETE", f"{path}/rule")


def await_rejection(w):
    def is_rejected():
        try:
            w.cluster.call("POST", f"{DEFAULT}/pods?dryRun=All", pod("p", shape("1", MARK)))
        except ApiError:
            return True
        return False
    check(wait_for(is_rejected, TIMEOUT), "the server does not apply the rule")


def says(w, asked, verdict, words):
    w.verdict(asked, verdict)
    message = condition(w.get(asked), "Failed" if verdict == "failed" else "Provisioned")["message"]
    check(words in message, f"want {words} in: {message}")


@scenario
def admission__a_policy_is_quoted_until_it_goes(w):
    w.create(node("n0"))
    w.serve()
    policy = {"matchConstraints": {"resourceRules": NEW_PODS,
                                   "objectSelector": {"matchLabels": MARK}},
              "validations": [{"expression": "object.spec.containers[0].image == 'approved'",
                               "message": "use the approved image"}]}
    approved = shape("1", MARK)
    approved["spec"]["containers"][0]["image"] = "approved"
    with existing(w, f"{ADMISSION}/validatingadmissionpolicies", spec=policy), \
            existing(w, f"{ADMISSION}/validatingadmissionpolicybindings",
                     spec={"policyName": "rule", "validationActions": ["Deny"]}):
        await_rejection(w)
        asked = w.ask("job", 1, shape("1", MARK))
        says(w, asked, "refused", "use the approved image")
        says(w, w.ask("once", 1, shape("1", MARK), noRetry="true"), "failed", "approved image")
        w.verdict(w.ask("approved", 1, approved), "granted")
    w.verdict(asked, "granted")
    check(not w.cluster.call("GET", "/api/v1/pods")["items"], "a real pod was made")


@scenario
def admission__a_webhook_that_is_down_is_no_verdict(w):
    w.create(node("n0"))
    w.serve()
    webhook = {"name": "down.example.com", "sideEffects": "None", "rules": NEW_PODS,
               "admissionReviewVersions": ["v1"], "objectSelector": {"matchLabels": MARK},
               "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"}}
    with existing(w, f"{ADMISSION}/mutatingwebhookconfigurations", webhooks=[webhook]):
        await_rejection(w)
        asked = w.ask("job", 1, shape("1", MARK), noRetry="true")
        w.verdict(w.ask("plain", 1), "granted")
        says(w, asked, "refused", "down.example.com")
    w.verdict(asked, "granted")


@scenario
def admission__a_full_quota_passes(w):
    def use(cpu):
        w.cluster.call("PATCH", f"{DEFAULT}/resourcequotas/rule/status",
                       {"status": {"hard": {"cpu": "2"}, "used": {"cpu": cpu}}},
                       "application/merge-patch+json")
    w.create(node("n0"))
    w.serve()
    with existing(w, f"{DEFAULT}/resourcequotas", spec={"hard": {"cpu": "2"}}):
        use("2")
        asked = w.ask("job", 1)
        says(w, asked, "refused", "quota: rule")
        use("0")
        w.verdict(asked, "granted")


@scenario
def admission__the_account_can_store_no_pod(w):
    def run(*options):
        return subprocess.run(
            [program("kubectl"), f"--kubeconfig={w.cluster.controller_kubeconfig}", "run", "p",
             f"--cache-dir={w.cluster.dir}/kubectl", "--namespace=default", "--image=none",
             *options], capture_output=True, text=True)
    tried = run("--dry-run=server")
    check(tried.returncode == 0, tried.stderr)
    # A well-formed placeholder, or the policy on those might be the first to deny it.
    container = {"name": "p", "image": "none", "securityContext": {
        "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}
    made = run("--labels=provreq.x-k8s.io/placeholder=p", "--overrides=" + json.dumps({"spec": {
        "automountServiceAccountToken": False, "containers": [container],
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}}}))
    check("only in a dry run" in made.stderr, f"want a refusal, got: {made.stdout}{made.stderr}")


if __name__ == "__main__":
    main(__doc__)
