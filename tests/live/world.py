"""What scenarios are written with. A new file tests/live/test_NAME.py is picked up by itself:

    from objects import node
    from world import main, scenario

    @scenario
    def topic__what_users_see(w):       # runs as topic/what-users-see
        w.create(node("n0"))
        w.serve()
        w.verdict(w.ask("job", 4), "granted")

    if __name__ == "__main__":
        main(__doc__)

A file's scenarios share one API server, which is emptied after each. Controllers run as the
ServiceAccount of conf/deploy, with only the components that a configuration has called for.
In COMMAND, {kubeconfig}, {config}, {prefix} (the shard's class prefix, often empty) and {port}
(a free loopback port) are filled in.
"""

import argparse
import http.client
import secrets
import shlex
import signal
import sys
import time
import traceback
from datetime import datetime, timedelta, timezone

import machines
from controlplane import NAMESPACE, PROVREQ, ControlPlane, free_port, wait_for
from objects import (
    CHECK_CAPACITY,
    HOSTNAME,
    REQUESTS,
    condition,
    node,
    pod,
    pod_template,
    request,
    resource,
    shape,
    verdict,
)

ATOMIC = "atomic-scale-up.autoscaling.x-k8s.io"
BEST_EFFORT_ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
BEST_EFFORT = "best-effort.autoscaling.x-k8s.io"
KEEP_NODE = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
TIMEOUT = 15
TAKEOVER = 40  # a killed leader's lease has to run out first
CONFIG = """
classes = (
  { prefix = "check-capacity."; plugin = "check-capacity"; },
  { prefix = "atomic-scale-up."; plugin = "atomic-scale-up"; },
  { prefix = "best-effort"; plugin = "best-effort"; }
);
"""
CORE_CONFIG = 'classes = ( { prefix = "check-capacity."; plugin = "check-capacity"; } );\n'
SCALE_CONFIG = CONFIG + 'node_groups = { provider = "cluster-api"; };\n'
RESERVATION_CONFIG = CORE_CONFIG + "reservations = { enabled = true; };\n"
WIPED = [
    "/apis/autoscaling.x-k8s.io/v1/namespaces/default/provisioningrequests",
    "/apis/scheduling.koordinator.sh/v1alpha1/reservations",
    f"{machines.ROOT}/machinedeployments", f"{machines.ROOT}/machinesets",
    f"{machines.ROOT}/machines",
    f"/apis/{machines.INFRASTRUCTURE}/v1beta2/namespaces/default/testmachinetemplates",
    "/apis/apps/v1/namespaces/default/daemonsets", "/api/v1/namespaces/default/podtemplates",
    "/api/v1/namespaces/default/pods", "/api/v1/nodes",
    "/apis/coordination.k8s.io/v1/namespaces/default/leases",
    f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases",
    "/api/v1/namespaces/default/events",
]
SERVE = (shlex.quote(PROVREQ) + " serve --kubeconfig={kubeconfig} --config={config} "
         "--class-prefix={prefix} --listen=127.0.0.1:{port}")
COMPONENT_FOR_KEY = {"node_groups": "scale-up", "keep_nodes": "scale-up",
                     "reservations": "reservations", "extender": "extender"}
CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV)
SCENARIOS = {}


class Unmet(Exception):
    pass


def scenario(function):
    SCENARIOS[function.__name__.replace("__", "/").replace("_", "-")] = function
    return function


def ago(**span):
    return (datetime.now(timezone.utc) - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def check(holds, what):
    if not holds:
        raise Unmet(what)


def fetch(controller, path):
    """The status and text of a GET on a controller's listener; (None, "") if it is not up."""
    connection = http.client.HTTPConnection("127.0.0.1", controller.port, timeout=TIMEOUT)
    try:
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    except OSError:
        return None, ""
    finally:
        connection.close()


class World:
    def __init__(self, cluster, command):
        self.cluster, self.command = cluster, command
        self.create, self.get, self.delete = cluster.create, cluster.get, cluster.delete
        self.children, self.groups = [], []
        (cluster.dir / "controller.log").write_text("")

    def serve(self, config=CORE_CONFIG, prefix="", kubeconfig=None, options=()):
        """Starts a controller. The process also has its `port` and the path of its `config`."""
        for key, component in COMPONENT_FOR_KEY.items():
            if key in config:
                self.cluster.allow(component)
        port = free_port()
        path = self.cluster.dir / f"provreq-{port}.conf"
        path.write_text(config)
        argv = shlex.split(self.command.format(
            kubeconfig=kubeconfig or self.cluster.controller_kubeconfig, config=path,
            prefix=prefix, port=port))
        controller = self.cluster.spawn("controller", [*argv, *options])
        controller.port, controller.config = port, path
        self.children.append(controller)
        return controller

    def log(self):
        """What the controllers of this scenario have logged."""
        return self.cluster.log("controller")

    def check_controllers(self):
        check("Sanitizer" not in self.log() and "runtime error:" not in self.log(),
              "a sanitizer reported a fault")
        crashes = [child.returncode for child in self.children if -(child.poll() or 0) in CRASHES]
        check(not crashes, f"a process crashed: {crashes}")

    def serve_and_enforce(self, config=CORE_CONFIG):
        port = free_port()
        self.serve(config + f'extender = {{ listen = "127.0.0.1:{port}"; }};\n')
        self.children.append(self.cluster.start_scheduler(extenders=[{
            "urlPrefix": f"http://127.0.0.1:{port}/scheduler", "filterVerb": "filter",
            "bindVerb": "bind", "nodeCacheCapable": True}]))

    def group(self, name, **options):
        self.groups.append(machines.NodeGroup(self.cluster, name, **options))
        return self.groups[-1]

    def ask(self, name, count, template=None, class_name=CHECK_CAPACITY, since=None, **parameters):
        """Creates a request; with `since`, one that another controller granted at that time."""
        self.create(pod_template(name, template or shape("1")))
        asked = request(name, {name: count}, class_name, **parameters)
        if since:
            asked["status"] = {"conditions": [
                {"type": kind, "status": "True", "reason": reason, "message": "",
                 "lastTransitionTime": since}
                for kind, reason in (("Accepted", "Accepted"), ("Provisioned", "CapacityIsFound"))]}
        return self.create(asked)

    def sync(self, prefix=""):
        """Returns once a shard's leader has seen every node, pod, template and request so far.

        Each kind's watch keeps its order, and the sentinel request fits only beside a sentinel pod
        on a sentinel node. None of them takes room, and all are deleted again.
        """
        name = f"sentinel-{secrets.token_hex(4)}"
        beside = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"sentinel": name}}}]}}
        template = shape("0", affinity=beside, tolerations=[{"operator": "Exists"}])
        made = [self.create(obj) for obj in (
            node(name, "0", taints=[{"key": "sentinel", "effect": "NoSchedule"}]),
            pod(name, shape("0", {"sentinel": name}), name),
            pod_template(name, template),
            request(name, {name: 1}, prefix + CHECK_CAPACITY))]
        self.verdict(made[-1], "granted")
        for obj in reversed(made):
            self.delete(obj)

    def reserve(self, name, cpu, status=None, **spec):
        return self.create(resource(
            "scheduling.koordinator.sh/v1alpha1", "Reservation", name,
            spec={"template": shape(cpu), **spec,
                  "owners": [{"labelSelector": {"matchLabels": {"owner": name}}}]},
            **({"status": status} if status else {})))

    def expect(self, obj, read, want, seconds=TIMEOUT):
        if not wait_for(lambda: read(self.get(obj)) == want, seconds):
            raise Unmet(f"{obj['metadata']['name']}: want {want}, got {read(self.get(obj))}")

    def verdict(self, asked, want, seconds=TIMEOUT):
        self.expect(asked, verdict, want, seconds)

    def reason(self, asked, kind, want):
        self.expect(asked, lambda obj: condition(obj, kind).get("reason"), want)

    def phase(self, reservation, want):
        self.expect(reservation, lambda obj: obj.get("status", {}).get("phase"), want)

    def granted(self):
        return sum(verdict(r) == "granted" for r in self.cluster.call("GET", REQUESTS)["items"])

    def bound(self):
        return sum("nodeName" in p["spec"]
                   for p in self.cluster.call("GET", "/api/v1/pods")["items"])

    def clear(self):
        for child in self.children:
            self.cluster.kill(child)
        for group in self.groups:
            group.stop()
        for path in WIPED:
            self.cluster.call("DELETE", path, {"gracePeriodSeconds": 0})


def passes(name, world, show_log):
    start = time.monotonic()
    try:
        SCENARIOS[name](world)
        world.check_controllers()
    except Exception as error:
        cause = error if isinstance(error, Unmet) else traceback.format_exc()
        print(f"FAIL {name}: {cause}", flush=True)
        if show_log:
            print(world.log()[-6000:], flush=True)
        return False
    print(f"ok   {name} ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def main(doc):
    """Runs the scenarios that have been defined, and exits."""
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("--serve", metavar="COMMAND", default=SERVE, help="default: %(default)s")
    parser.add_argument("--only", default="", help="name prefixes, separated by commas")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="run each N times")
    parser.add_argument("--log", action=argparse.BooleanOptionalAction, default=True,
                        help="print the controllers' log after a failed scenario")
    args = parser.parse_args()
    chosen = [name for name in SCENARIOS if name.startswith(tuple(args.only.split(",")))]
    if not chosen:
        parser.error(f"no such scenario; there are: {', '.join(SCENARIOS)}")
    results = []
    with ControlPlane() as cluster:
        cluster.apply("components/reservations/crd.yaml")
        machines.install_crds(cluster)
        for name in chosen * args.repeat:
            world = World(cluster, args.serve)
            results.append(passes(name, world, args.log))
            world.clear()
    print(f"{sum(results)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)
