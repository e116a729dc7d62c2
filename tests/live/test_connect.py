#!/usr/bin/env python3
"""Reaching the API server: credentials, TLS, proxies, API versions and permissions."""

import base64
import json
import re
import secrets
import signal
import subprocess
import sys

from controlplane import NAMESPACE, PROVREQ, address, wait_for
from objects import REQUESTS, condition, node, pod, resource, shape, verdict
from probes import await_log, await_ready, kubeconfig, metric, stop
from proxies import HttpProxy, TcpProxy
from world import CORE_CONFIG, TIMEOUT, check, fetch, main, scenario

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
REQUEST_CRD = f"{CRDS}/provisioningrequests.autoscaling.x-k8s.io"
DEBUG = ["--log-level=debug"]
LOGIN = """
import json, os, pathlib, sys
info = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
assert info["spec"]["cluster"]["server"].startswith("https://127.0.0.1:")
path = pathlib.Path(os.environ["ANSWERS"])
first, *rest = json.loads(path.read_text())
path.write_text(json.dumps(rest or [first]))
json.dump({"apiVersion": info["apiVersion"], "kind": "ExecCredential", "status": first}, sys.stdout)
"""


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


def certificate(w, name, signed=True):
    """The paths of a certificate for the controller's ServiceAccount, and of its key."""
    folder = w.cluster.dir
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    signer = ["-CA", folder / "tls.crt", "-CAkey", folder / "tls.key"] if signed else []
    openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-subj", f"/CN=system:serviceaccount:{NAMESPACE}:provreq", *signer,
            "-out", paths[0], "-keyout", paths[1])
    return paths


def login(w, *answers):
    """A user whose exec plugin gives these answers in turn."""
    path = w.cluster.dir / "answers.json"
    path.write_text(json.dumps(answers))
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
                     "command": sys.executable, "args": ["-c", LOGIN], "provideClusterInfo": True,
                     "env": [{"name": "ANSWERS", "value": str(path)}]}}


def serves(w, name, path, options=()):
    controller = w.serve(kubeconfig=path, options=[*DEBUG, *options])
    w.verdict(w.ask(name, 1), "granted")
    stop(controller)
    check(w.cluster.controller_token not in w.log() and "PRIVATE KEY" not in w.log(),
          "a credential was logged")


@scenario
def connect__each_kind_of_credential(w):
    w.create(node("n0", "16"))
    token = w.cluster.controller_token
    (w.cluster.dir / "token").write_text(token + "\r\n")
    crt, key = certificate(w, "client")
    with open(w.cluster.kubeconfig) as file:
        admin = json.load(file)["users"][0]["user"]
    users = {
        "token-file": {"tokenFile": "token"},
        "files": {"client-certificate": crt.name, "client-key": key.name},
        "data": {"client-certificate-data": base64.b64encode(crt.read_bytes()).decode(),
                 "client-key-data": base64.b64encode(key.read_bytes()).decode()},
        "impersonated": {**admin, "as": f"system:serviceaccount:{NAMESPACE}:provreq"},
    }
    for name, user in users.items():
        serves(w, name, kubeconfig(w, user=user))
    serves(w, "exec-token", kubeconfig(w, user=login(w, {"token": "old"}, {"token": token})))
    serves(w, "exec-certificate", kubeconfig(w, user=login(
        w, {"clientCertificateData": crt.read_text(), "clientKeyData": key.read_text()})))


@scenario
def connect__a_context_is_chosen_by_flag(w):
    w.create(node("n0"))
    path = kubeconfig(w)
    path.write_text(json.dumps({**json.loads(path.read_text()), "current-context": "gone"}))
    check(w.serve(kubeconfig=path).wait(TIMEOUT) == 2, "a missing context must stop it")
    await_log(w, 'there is no context "gone"')
    serves(w, "job", path, ["--context=local"])


@scenario
def connect__a_slow_or_missing_plugin_blocks_nothing(w):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1"}
    slow = w.serve(kubeconfig=kubeconfig(w, user={"exec": {
        **plugin, "command": "sleep", "args": ["100"]}}))
    await_ready(slow, False)
    stop(slow)
    missing = w.serve(kubeconfig=kubeconfig(w, user={"exec": {
        **plugin, "command": "./gone", "installHint": "Install it first."}}))
    await_log(w, "Install it first.")
    stop(missing)


@scenario
def connect__an_untrusted_server_gets_no_request(w):
    untrusted = str(certificate(w, "untrusted", signed=False)[0])
    with HttpProxy(w.cluster) as proxy:
        for change in ({"certificate_authority": untrusted}, {"tls_server_name": "localhost"}):
            controller = w.serve(kubeconfig=kubeconfig(w, proxy, **change))
            check(wait_for(lambda c=controller: "not trusted" in fetch(c, "/readyz")[1], TIMEOUT),
                  f"{change} was not refused")
            stop(controller)
        check(not proxy.seen, f"it sent {proxy.seen}")
    await_log(w, "certificate is not trusted")


@scenario
def connect__server_name_and_proxies(w):
    w.create(node("n0"))
    by_name = {"server": f"https://localhost:{w.cluster.port}", "tls_server_name": "127.0.0.1"}
    serves(w, "named", kubeconfig(w, **by_name))
    for scheme in ("http", "socks5"):
        with TcpProxy(w.cluster) as proxy:
            serves(w, scheme, kubeconfig(w, proxy_url=f"{scheme}://127.0.0.1:{proxy.port}",
                                         **by_name))
            check(proxy.asked and all(b"localhost" in asked for asked in proxy.asked),
                  f"the {scheme} proxy was asked for {proxy.asked}")


@scenario
def connect__lists_are_paged_and_current(w):
    """The pages are made small, and the first later page of pods has expired. The first lists of
    pods and nodes ask for the cache, which does not page: the proxy plays a server without one."""
    expired, cached = [], []

    def rule(relay):
        if "watch=" not in relay.path and "&resourceVersion=0" in relay.path:
            cached.append(relay.path.partition("?")[0])
            relay.path = relay.path.replace("&resourceVersion=0", "")
        relay.path = re.sub(r"limit=\d+", "limit=2", relay.path)
        if "/pods?" in relay.path and "continue=" in relay.path and not expired:
            expired.append(relay.path)
            return relay.answer(410)
        return False

    for i in range(5):
        w.create(node(f"n{i}", "2"))
        w.create(pod(f"p{i}", shape("1"), f"n{i}"))
    asked = [w.ask(f"job{i}", 1) for i in range(6)]
    with HttpProxy(w.cluster, rule) as proxy:
        controller = w.serve(kubeconfig=kubeconfig(w, proxy))
        for one in asked:
            w.expect(one, lambda obj: verdict(obj) is not None, True)
        check(w.granted() == 5, f"{w.granted()} requests were granted 5 CPUs")
        stop(controller)
    lists = [path for method, path in proxy.seen if method == "GET" and "watch=" not in path]
    check(expired and sum("continue=" in path for path in lists) >= 6, f"it read {lists}")
    check(sorted(cached) == ["/api/v1/nodes", "/api/v1/pods"], f"it asked the cache for {cached}")
    check(sum("resourceVersion" in path for path in lists) <= len(cached),
          "a later list may have been stale")


@scenario
def connect__long_lists_are_compressed(w):
    """The server compresses from 128 KiB on. Its first list of pods loses its second half."""
    halved = []

    def rule(relay):
        if relay.path.startswith("/api/v1/pods?") and not halved:
            halved.append(relay.path)
            return relay.forward(halve_reply=True)
        return False

    def pods_came_as(name, **change):
        with HttpProxy(w.cluster, rule) as proxy:
            controller = w.serve(kubeconfig=kubeconfig(w, proxy, **change))
            w.verdict(w.ask(name, 1), "refused")
            stop(controller)
        return {encoding for path, encoding in proxy.encodings
                if path.startswith("/api/v1/pods?") and "watch=" not in path}

    w.create(node("n0", "8"))
    for i in range(8):
        bulky = pod(f"p{i}", shape("1"), "n0")
        bulky["metadata"]["annotations"] = {"notes": secrets.token_hex(20_000)}
        w.create(bulky)
    check(pods_came_as("first") == {"gzip"}, "the lists were not compressed")
    await_log(w, "the list breaks off")
    check(pods_came_as("second", disable_compression=True) == {None}, "they were compressed")
    controller = w.serve()
    w.verdict(w.ask("direct", 1), "refused")
    stop(controller)


@scenario
def connect__a_missing_permission_names_its_remedy(w):
    w.create(node("n0"))
    binding = w.get(resource("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "provreq"))
    w.delete(binding)
    wait_for(lambda: not w.cluster.may(verb="list", resource="pods"), TIMEOUT)
    try:
        controller = w.serve()
        await_log(w, "no permission to list and watch pods: grant the roles of conf/deploy")
        await_ready(controller, False)
    finally:
        w.cluster.apply("access/rbac.yaml")
    w.verdict(w.ask("job", 1), "granted")
    stop(controller)


@scenario
def connect__an_unreadable_kind_holds_up_only_its_users(w):
    def rule(relay):
        return any(f"/{plural}?" in relay.path and relay.answer(status)
                   for plural, status in faults.copy().items())

    def says(text):
        w.expect(needy, lambda obj: text in condition(obj, "Provisioned").get("message", ""), True)

    faults = {"runtimeclasses": 403, "volumeattachments": 500}
    w.create(node("n0"))
    sandbox = w.create(resource("node.k8s.io/v1", "RuntimeClass", "sandbox", handler="sandbox"))
    with HttpProxy(w.cluster, rule) as proxy:
        path = kubeconfig(w, proxy)
        controller = w.serve(kubeconfig=path)
        needy = w.ask("needy", 1, shape("1", runtimeClassName="sandbox"), noRetry="true")
        w.verdict(w.ask("plain", 1), "granted")
        await_ready(controller)
        says("no permission to list and watch runtimeclasses.node.k8s.io")
        del faults["volumeattachments"]
        status = subprocess.run([PROVREQ, "status", "-n", "default", f"--kubeconfig={path}"],
                                capture_output=True, text=True, timeout=TIMEOUT)
        check("plain" in status.stdout, f"status said: {status.stderr}")
        faults.clear()
        w.verdict(needy, "granted")
        stop(controller)
    w.delete(sandbox)


@scenario
def connect__only_v1beta1_is_served(w):
    def serve_v1(served):
        w.cluster.call("PATCH", REQUEST_CRD, [
            {"op": "replace", "path": "/spec/versions/0/served", "value": served},
        ], "application/json-patch+json")
        check(wait_for(lambda: w.cluster.exists(REQUESTS) == served, TIMEOUT), "v1 did not change")

    w.create(node("n0"))
    asked = {**w.ask("job", 1), "apiVersion": "autoscaling.x-k8s.io/v1beta1"}
    serve_v1(False)
    try:
        controller = w.serve()
        w.verdict(asked, "granted")
        check("not installed" not in w.log(), "it complained of a CRD that is there")
        stop(controller)
    finally:
        serve_v1(True)


@scenario
def connect__crds_may_come_late(w):
    for crd in (REQUEST_CRD, f"{CRDS}/reservations.scheduling.koordinator.sh"):
        w.cluster.call("DELETE", crd)
        check(wait_for(lambda c=crd: not w.cluster.exists(c), TIMEOUT), "the CRD stayed")
    w.create(node("n0"))
    try:
        controller = w.serve(CORE_CONFIG)
        await_log(w, "is not installed: kubectl apply -k conf/deploy/crds")
        await_ready(controller, False)
        w.cluster.apply("crds/provisioningrequests.yaml")
        w.verdict(w.ask("first", 1), "granted")
        # So that its first list has the Reservation: two kinds' watches keep no common order.
        controller.send_signal(signal.SIGSTOP)
    finally:
        w.cluster.apply("crds/provisioningrequests.yaml")
        w.cluster.apply("components/reservations/crd.yaml")
    others = w.reserve("others", "3", {"phase": "Available", "nodeName": "n0"})
    controller.send_signal(signal.SIGCONT)
    check(wait_for(lambda: metric(controller, "provreq_lists_total", resource="reservations"),
                   TIMEOUT), "Reservations were never listed")
    second = w.ask("second", 1)
    w.verdict(second, "refused")
    w.cluster.call("DELETE", address(others))
    w.verdict(second, "granted")
    stop(controller)


if __name__ == "__main__":
    main(__doc__)
