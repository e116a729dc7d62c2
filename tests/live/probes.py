"""For tests of the connection: kubeconfigs, and what a controller tells about itself."""

import json
import secrets

from controlplane import NAMESPACE, wait_for
from world import CORE_CONFIG, TIMEOUT, check, fetch

QUICK_TIMINGS = """
timings = { lease_duration = "4s"; renew_deadline = "3s"; retry_period = "500ms";
            silence_limit = "3s"; };
"""
QUICK_CONFIG = CORE_CONFIG + QUICK_TIMINGS
LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"


def kubeconfig(w, proxy=None, user=None, **cluster):
    """The controller's kubeconfig, with changes. Underscores in `cluster` stand for dashes."""
    with open(w.cluster.controller_kubeconfig) as file:
        config = json.load(file)
    if proxy:
        cluster["server"] = f"https://127.0.0.1:{proxy.port}"
    config["clusters"][0]["cluster"].update({k.replace("_", "-"): v for k, v in cluster.items()})
    if user:
        config["users"][0]["user"] = user
    path = w.cluster.dir / f"kubeconfig-{secrets.token_hex(4)}"
    path.write_text(json.dumps(config))
    return path


def metric(controller, name, **labels):
    """The sum of the series that have these labels."""
    wanted = [f'{key}="{value}"' for key, value in labels.items()]
    return sum(float(line.rpartition(" ")[2])
               for line in fetch(controller, "/metrics")[1].splitlines()
               if line.startswith((name + "{", name + " ")) and all(x in line for x in wanted))


def await_metric(controller, name, want, **labels):
    check(wait_for(lambda: metric(controller, name, **labels) == want, TIMEOUT),
          f"{name} {labels} is {metric(controller, name, **labels)}, not {want}")


def await_log(w, text):
    check(wait_for(lambda: text in w.log(), TIMEOUT), f"the log never said: {text}")


def await_ready(controller, ready=True):
    want = 200 if ready else 503
    check(wait_for(lambda: fetch(controller, "/readyz")[0] == want, TIMEOUT),
          f"/readyz never gave {want}")


def stop(controller):
    """A clean stop is also when a sanitizer looks for leaks."""
    controller.terminate()
    check(controller.wait(TIMEOUT) == 0, f"SIGTERM gave exit status {controller.returncode}")
