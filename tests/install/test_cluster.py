#!/usr/bin/env python3
"""Helm installs and uninstalls on a real API server, and the image runs with what it installed."""

import json
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from controlplane import DEPLOY, NAMESPACE, ControlPlane, free_port, program, wait_for
from extenders import SERVICE, post
from objects import node, pod, request, resource, shape
from shipped import CHART, build_image, must
from world import SCENARIOS, TIMEOUT, World, check, fetch, passes, scenario

HOME = "capacity"  # not the default, so that a namespace that the chart fails to replace shows
ACCOUNT_FILES = "/var/run/secrets/kubernetes.io/serviceaccount"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CRD = f"{CRDS}/provisioningrequests.autoscaling.x-k8s.io"
FOREIGN_CRD = f"{CRDS}/reservations.scheduling.koordinator.sh"
RBAC = "rbac.authorization.k8s.io"
JOB = resource("batch/v1", "Job", "provreq-cleanup", HOME)


def helm(w, verb, *arguments):
    return [program("helm"), f"--kubeconfig={w.cluster.kubeconfig}", f"--namespace={HOME}", verb,
            "provreq", *arguments]


def install(w):
    must(*helm(w, "install", CHART, "--create-namespace",
               *(f"--set={part}.enabled=true"
                 for part in ("extender", "reservations", "networkPolicy", "dashboard"))))


def may(w, account, **attributes):
    return w.cluster.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
        "user": f"system:serviceaccount:{HOME}:{account}",
        "resourceAttributes": attributes}})["status"]["allowed"]


def run_as_pod(w, spec, *options):
    """Does a kubelet's work: starts the pod's container from the image, with its volumes."""
    container = spec["containers"][0]
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    for mount in container["volumeMounts"]:
        volume = volumes[mount["name"]]
        if "secret" in volume:
            files = {path.name: path.read_text() for path in (w.tls / "extender").iterdir()}
        else:
            files = w.get(resource("v1", "ConfigMap", volume["configMap"]["name"], HOME))["data"]
        for name, text in files.items():
            w.image.put(f"{mount['mountPath']}/{name}",
                        text.replace('":8086"', f'"127.0.0.1:{w.extender}"'))
    token = w.cluster.call(
        "POST", f"/api/v1/namespaces/{HOME}/serviceaccounts/{spec['serviceAccountName']}/token",
        {"spec": {}})["status"]["token"]
    for name, text in (("token", token), ("namespace", HOME),
                       ("ca.crt", (w.cluster.dir / "tls.crt").read_text())):
        w.image.put(f"{ACCOUNT_FILES}/{name}", text)
    w.children.append(w.cluster.spawn("controller", w.image.command(
        *container["args"], *options, environment=[
            "KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={w.cluster.port}"])))
    return w.children[-1]


def check_restricted(w, spec):
    """The pod is admitted at the Pod Security level `restricted`, which NAMESPACE has."""
    spec = {key: value for key, value in spec.items() if key != "priorityClassName"}
    w.cluster.call("POST", f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All",
                   resource("v1", "Pod", "probe", NAMESPACE, spec=spec))


@scenario
def helm__the_image_grants_with_the_installed_rights(w):
    install(w)
    spec = w.get(resource("apps/v1", "Deployment", "provreq", HOME))["spec"]["template"]["spec"]
    check_restricted(w, spec)
    port = free_port()
    controller = run_as_pod(w, spec, f"--listen=127.0.0.1:{port}")
    controller.port = port
    w.create(node("n0"))
    w.verdict(w.ask("job", 3), "granted")
    check(fetch(controller, "/readyz")[0] == 200, "not ready")
    check("permission" not in w.log(), "a right is missing")


@scenario
def helm__the_recipes_certificates_admit_only_the_scheduler(w):
    def answers(client):
        context = ssl.create_default_context(cafile=w.tls / client / "ca.crt")
        context.check_hostname = False
        context.load_cert_chain(w.tls / client / "tls.crt", w.tls / client / "tls.key")
        try:
            return post(w, "filter", {"Pod": pod("p", shape("0")), "NodeNames": ["n0"]},
                        context)[0] == 200
        except OSError:
            return False

    must("openssl", "verify", "-x509_strict", "-purpose=sslserver", f"-verify_hostname={SERVICE}",
         f"-CAfile={w.tls}/scheduler/ca.crt", w.tls / "extender" / "tls.crt")
    check(answers("scheduler") and not answers("extender"), "the wrong certificate got in")
    must(DEPLOY / "components" / "extender" / "make-certificates.sh", w.tls)
    check(answers("scheduler"), "a renewed certificate is refused")


@scenario
def helm__a_quota_names_the_priority_class(w):
    spec = w.get(resource("apps/v1", "Deployment", "provreq", HOME))["spec"]["template"]["spec"]
    quotas = w.cluster.call("GET", f"/api/v1/namespaces/{HOME}/resourcequotas")["items"]
    check(any(spec["priorityClassName"] in scope["values"] for quota in quotas
              for scope in quota["spec"]["scopeSelector"]["matchExpressions"]), f"got {quotas}")


@scenario
def helm__editors_may_ask_but_not_grant(w):
    def verbs(role, wanted):
        roles = w.cluster.call("GET", f"/apis/{RBAC}/v1/clusterroles?labelSelector="
                               f"{RBAC}/aggregate-to-{role}=true")["items"]
        return {verb for found in roles for rule in found["rules"] or []
                if wanted in rule["resources"] for verb in rule["verbs"]}

    for kind in ("provisioningrequests", "podtemplates"):
        check(verbs("view", kind) == {"get", "list", "watch"}, f"view: {verbs('view', kind)}")
        check("create" in verbs("edit", kind), f"edit cannot create {kind}")
    for role in ("edit", "admin"):
        check(not verbs(role, "provisioningrequests/status"), f"{role} can grant")


@scenario
def helm__uninstall(w):
    uninstall = w.cluster.spawn("helm", helm(w, "uninstall"))
    check(wait_for(lambda: w.cluster.exists(f"/apis/batch/v1/namespaces/{HOME}/jobs/"
                                            "provreq-cleanup"), 4 * TIMEOUT), "no cleanup Job")
    check(wait_for(lambda: not may(w, "provreq", verb="create", resource="pods", namespace=HOME),
                   TIMEOUT), "the controller could still make pods during the cleanup")
    spec = w.get(JOB)["spec"]["template"]["spec"]
    check_restricted(w, spec)
    for right in ({"verb": "patch", "resource": "nodes"},
                  {"verb": "delete", "resource": "pods", "namespace": HOME}):
        check(wait_for(lambda right=right: may(w, spec["serviceAccountName"], **right), TIMEOUT),
              f"the cleanup lacks {right}")
    check(not may(w, spec["serviceAccountName"], verb="delete", resource="pods",
                  namespace="default"), "the cleanup may delete users' pods")

    # There is no Job controller.
    check(run_as_pod(w, spec).wait(8 * TIMEOUT) == 0, w.log())
    check(not w.cluster.call("GET", f"/api/v1/namespaces/{HOME}/pods")["items"], "a pod is left")
    now = w.get(JOB)["metadata"]["creationTimestamp"]
    w.cluster.patch(JOB, {"status": {
        "startTime": now, "completionTime": now, "succeeded": 1,
        "conditions": [{"type": kind, "status": "True"}
                       for kind in ("SuccessCriteriaMet", "Complete")]}}, "/status")
    check(uninstall.wait(4 * TIMEOUT) == 0, w.cluster.log("helm"))
    left = must(program("kubectl"), f"--kubeconfig={w.cluster.kubeconfig}", "get", "-oname",
                f"--cache-dir={w.cluster.dir}/kubectl", f"--namespace={HOME}",
                "deploy,jobs,cm,sa,quota,roles,rolebindings,clusterroles,clusterrolebindings,"
                "priorityclasses,validatingadmissionpolicies,validatingadmissionpolicybindings")
    check("provreq" not in left, f"left behind: {[n for n in left.split() if 'provreq' in n]}")
    w.verdict(request("job", {}), "granted")


@scenario
def helm__installing_again_takes_only_its_own_crd(w):
    install(w)
    manifest = must(program("helm"), f"--kubeconfig={w.cluster.kubeconfig}", "get", "manifest",
                    f"--namespace={HOME}", "provreq")
    check(Path(CRD).name in manifest, "its own CRD would get no upgrades")
    check(Path(FOREIGN_CRD).name not in manifest, "it took over another's CRD")
    check("helm" not in json.dumps(w.cluster.call("GET", FOREIGN_CRD)["metadata"]),
          "it changed another's CRD")


def prepare(cluster):
    """Takes back what the test cluster comes with, but for the namespace."""
    subprocess.run([program("kubectl"), f"--kubeconfig={cluster.kubeconfig}", "delete",
                    f"--cache-dir={cluster.dir}/kubectl", "--ignore-not-found", "--wait=false",
                    *(f"--filename={path}" for path in (DEPLOY / "access").glob("*.yaml")
                      if path.name not in ("account.yaml", "kustomization.yaml"))],
                   check=True, capture_output=True)
    cluster.call("DELETE", CRD)
    check(wait_for(lambda: not cluster.exists(CRD), TIMEOUT), "the CRD stays")
    cluster.apply("components/reservations/crd.yaml")

    w = World(cluster, None)
    w.extender, w.tls = free_port(), cluster.dir / "certificates"
    must(DEPLOY / "components" / "extender" / "make-certificates.sh", w.tls)
    w.image = build_image(cluster.dir)
    return w


def main():
    """Each scenario goes on from the one before."""
    missing = [name for name in ("helm", "umoci") if not shutil.which(name)]
    if missing:
        print(f"Helm ... skipped: ./bootstrap tools installs {', '.join(missing)}")
        return 0
    with ControlPlane() as cluster:
        w = prepare(cluster)
        results = [passes(name, w, True) for name in SCENARIOS]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
