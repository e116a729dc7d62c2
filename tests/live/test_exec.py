#!/usr/bin/env python3
"""The exec provider with no store of its own, on a stand-in cloud; and `plan --live`."""

import json
import shlex
import subprocess
import sys

import scaling_groups
from controlplane import NAMESPACE, PROVREQ, ROOT, wait_for
from extenders import passing, serve_extender
from objects import condition, node, pod, pod_template, request, shape, verdict
from world import (
    ATOMIC,
    BEST_EFFORT,
    CONFIG,
    SCALE_CONFIG,
    TIMEOUT,
    WIPED,
    check,
    main,
    scenario,
)

EXAMPLE = ROOT / "conf" / "examples" / "exec-scaling-groups.py"
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
QUICK_LEASE = 'timings = { lease_duration = "4s"; renew_deadline = "3s"; retry_period = "1s"; };'
RECOVERY = 45
WIPED.append(CONFIG_MAPS)


class Cloud:
    """Its group starts with one instance, whose node is n-0."""

    def __init__(self, w, stock=9):
        self.w, self.path = w, w.cluster.dir / "cloud.json"
        scaling_groups.save(
            self.path, {"size": 1, "instances": ["i-0"], "launched": 1, "stock": stock})
        tools = w.cluster.dir / "tools"
        tools.mkdir(exist_ok=True)
        stand_in = shlex.join([sys.executable, scaling_groups.__file__, str(self.path)])
        (tools / "aws").write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
        (tools / "aws").chmod(0o755)
        # With this PATH, no real `aws` can be found.
        command = json.dumps(["env", f"PATH={tools}", sys.executable, str(EXAMPLE)])
        self.config = (f'{CONFIG}{QUICK_LEASE} node_groups = {{ provider = "exec"; '
                       f'command = {command}; time_limit = "4s"; poll_interval = "1s"; }};')
        self.join(0)

    def __getitem__(self, key):
        return json.loads(self.path.read_text())[key]

    def change(self, **fields):
        scaling_groups.save(self.path, json.loads(self.path.read_text()) | fields)

    def join(self, *numbers):
        for number in numbers:
            self.w.create(node(f"n-{number}", providerID=f"aws:///a/i-{number}"))

    def reaches(self, size):
        check(wait_for(lambda: self["size"] == size, RECOVERY), f"the size is {self['size']}")

    def kills(self, controller, verb, after, cause):
        """Has a call that `cause` leads to kill the controller, and starts another."""
        self.change(trap={"verb": verb, "after": after, "pid": controller.pid})
        result = cause()
        controller.wait(RECOVERY)
        return self.w.serve(self.config), result


def message(w, asked):
    return condition(w.get(asked), "Provisioned").get("message", "")


def says(w, asked, text):
    check(wait_for(lambda: text in message(w, asked), RECOVERY), f"it says: {message(w, asked)}")


def buy_through_a_kill(w, after):
    cloud = Cloud(w)
    _, asked = cloud.kills(w.serve(cloud.config), "set-desired-capacity", after,
                           lambda: w.ask("job", 3, shape("4"), ATOMIC))
    cloud.reaches(3)
    cloud.join(1, 2)
    w.verdict(asked, "granted", RECOVERY)
    check((cloud["size"], cloud["launched"]) == (3, 3), f"{cloud['launched']} were launched")


@scenario
def kill__before_the_size_is_set(w):
    buy_through_a_kill(w, after=False)


@scenario
def kill__after_the_size_is_set(w):
    buy_through_a_kill(w, after=True)


@scenario
def kill__halfway_through_giving_back(w):
    """Of three nodes ordered, two have an instance."""
    cloud = Cloud(w, stock=3)
    w.create(pod("tenant", shape("4"), "n-0"))
    controller = w.serve(cloud.config)
    asked = w.ask("job", 3, shape("4"), ATOMIC)
    cloud.reaches(4)
    cloud.join(1, 2)
    says(w, asked, "2 of 3 nodes ready")
    cloud.kills(controller, "terminate-instance-in-auto-scaling-group", True,
                lambda: w.delete(asked))
    cloud.reaches(1)
    check((cloud["instances"], cloud["launched"]) == (["i-0"], 3), f"left: {cloud['instances']}")

    def settled():
        stored = w.cluster.call("GET", f"{CONFIG_MAPS}/provreq-node-groups")
        entry = json.loads(stored["data"]["journal"]).get("workers", {})
        return "change" not in entry and not json.loads(entry.get("note") or "{}").get("orders")
    check(wait_for(settled, TIMEOUT), "the journal still has the order")


@scenario
def outage__only_buying_waits_and_an_ordered_node_stays_ordered(w):
    cloud = Cloud(w)
    controller = w.serve(cloud.config)
    first = w.ask("first", 4)
    w.verdict(first, "granted")
    ordered = w.ask("ordered", 1, shape("4"), ATOMIC, noRetry="true")
    cloud.reaches(2)
    controller.terminate()
    controller.wait(TIMEOUT)
    w.delete(first)
    cloud.change(expired=True)
    cloud.join(1)
    controller = serve_extender(w, cloud.config)
    w.verdict(w.ask("old-room", 2), "granted")
    w.verdict(w.ask("new-room", 1, shape("3")), "refused")
    passed = passing(controller, w.create(pod("other", shape("1"))), "n-0", "n-1")
    check(passed == ["n-0"], f"another pod may go to {passed}")
    buyer = w.ask("buyer", 4, class_name=BEST_EFFORT, noRetry="true")
    for asked in (ordered, buyer):
        says(w, asked, "the token has expired")
        check(verdict(w.get(asked)) == "refused", f"it is {verdict(w.get(asked))}")
    cloud.change(expired=False)
    for asked in (ordered, buyer):
        w.verdict(asked, "granted", RECOVERY)
    check(cloud["size"] == 3, f"the size is {cloud['size']}")


def planned(w, config):
    """What `plan --live` would buy for three whole nodes."""
    path = w.cluster.dir / "plan.conf"
    path.write_text(config)
    job = [pod_template("job", shape("4")), request("job", {"job": 3}, ATOMIC)]
    plan = subprocess.run(
        [PROVREQ, "plan", "--live", f"--kubeconfig={w.cluster.kubeconfig}", f"--config={path}",
         "--for=5m", "--output=json", "-"], capture_output=True, text=True, timeout=60,
        input=json.dumps({"apiVersion": "v1", "kind": "List", "items": job}))
    check(plan.returncode == 0, plan.stdout + plan.stderr)
    return [(g["group"], g["from"], g["to"]) for g in json.loads(plan.stdout)["plan"]["nodeGroups"]]


@scenario
def plan__live_asks_the_program_and_changes_nothing(w):
    cloud = Cloud(w)
    bought = planned(w, cloud.config)
    check(bought == [("workers", 1, 3)], f"it would buy {bought}")
    check(cloud["size"] == 1 and not w.cluster.call("GET", CONFIG_MAPS)["items"], "it wrote")


@scenario
def plan__live_asks_cluster_api_likewise(w):
    pool = w.group("pool", size=1)
    bought = planned(w, SCALE_CONFIG)
    check(bought == [("MachineDeployment/default/pool", 1, 3)], f"it would buy {bought}")
    check(pool.replicas() == 1, "the group grew")


if __name__ == "__main__":
    main(__doc__)
