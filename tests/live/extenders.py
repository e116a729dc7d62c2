"""For checks of the scheduler extender: starting it, calling it, and pointing a scheduler at it."""

import http.client
import json
import re
import subprocess

from controlplane import DEPLOY, free_port, program, wait_for
from world import CORE_CONFIG, TIMEOUT, check, fetch

SERVICE = "provreq.provreq-system.svc"


def serve_extender(w, config=CORE_CONFIG, prefix="", tls=None, port=None):
    """A controller that is ready. `extender` is its extender's port."""
    port = port or free_port()
    files = (f'tls_cert = "{tls}/tls.crt"; tls_key = "{tls}/tls.key"; client_ca = "{tls}/ca.crt";'
             if tls else "")
    controller = w.serve(config + f'extender = {{ listen = "127.0.0.1:{port}"; {files} }};\n',
                         prefix)
    controller.extender = port
    check(wait_for(lambda: fetch(controller, "/readyz")[0] == 200, TIMEOUT), "not ready")
    return controller


def entry(controller, verbs=("filter", "preempt", "bind"), **fields):
    """An item of a scheduler's `extenders`."""
    return {"urlPrefix": f"http://127.0.0.1:{controller.extender}/scheduler",
            "nodeCacheCapable": True, **{f"{verb}Verb": verb for verb in verbs}, **fields}


def schedule(w, *extenders):
    w.children.append(w.cluster.start_scheduler(extenders=list(extenders)))


def schedule_as_shipped(w, manifest, controller, tls, kubeconfig):
    """Starts a scheduler with a file of conf/deploy, changed only in where things are."""
    text = re.sub(r"clientConnection:\n.*\n", "", (DEPLOY / manifest).read_text())
    text = text.replace(f"{SERVICE}:8086", f"127.0.0.1:{controller.extender}")
    path = w.cluster.dir / "shipped.yaml"
    path.write_text(text.replace("/etc/provreq-tls", str(tls))
                    + f"clientConnection: {{kubeconfig: {kubeconfig}}}\n")
    w.children.append(w.cluster.spawn(
        "kube-scheduler", [program("kube-scheduler"), f"--config={path}", "--secure-port=0"]))
    return w.children[-1]


def certify(folder):
    """One certificate serves as the authority, and for both ends."""
    folder.mkdir(exist_ok=True)
    subprocess.run([
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-days", "2", "-subj", "/CN=provreq",
        "-addext", f"subjectAltName=DNS:{SERVICE},IP:127.0.0.1",
        "-keyout", folder / "tls.key", "-out", folder / "tls.crt",
    ], check=True, capture_output=True)
    (folder / "ca.crt").write_bytes((folder / "tls.crt").read_bytes())
    return folder


def post(controller, verb, body, context=None):
    """The status and the JSON of the extender's reply."""
    address = ("127.0.0.1", controller.extender)
    connection = (http.client.HTTPSConnection(*address, timeout=TIMEOUT, context=context)
                  if context else http.client.HTTPConnection(*address, timeout=TIMEOUT))
    try:
        connection.request("POST", f"/scheduler/{verb}", json.dumps(body))
        reply = connection.getresponse()
        return reply.status, json.load(reply)
    finally:
        connection.close()


def passing(controller, pod, *nodes):
    return post(controller, "filter", {"Pod": pod, "NodeNames": nodes})[1].get("NodeNames")


def bind(controller, pod, node):
    """The reply's error, which is "" if the pod was bound."""
    names = pod["metadata"]
    return post(controller, "bind", {"PodName": names["name"], "PodNamespace": names["namespace"],
                                     "PodUID": names["uid"], "Node": node})[1]["Error"]
