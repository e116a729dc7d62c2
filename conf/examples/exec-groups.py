#!/usr/bin/env python3
"""An example program for provreq's exec provider. Its machines are bare Node objects.

For a real cloud, replace `launch` and `terminate`, and keep the state where every provreq instance
can reach it. A resize only records what is wanted, in one step. Machines are brought in line
afterwards, so the program can be killed at any point.
"""

import argparse
import fcntl
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

GROUPS: dict[str, Json] = {
    "small": {"max": 10, "template": {
        "resources": {"cpu": "4", "memory": "16Gi"}, "labels": {"pool": "small"}}},
    "gpu": {"max": 4, "template": {
        "resources": {"cpu": "32", "memory": "256Gi", "nvidia.com/gpu": "8"},
        "labels": {"pool": "gpu"}}},
}


def kubectl(args: argparse.Namespace, *words: str, text: str = "") -> None:
    options = [f"--kubeconfig={args.kubeconfig}"] if args.kubeconfig else []
    subprocess.run([args.kubectl, *options, *words], input=text, text=True, check=True,
                   stdout=subprocess.DEVNULL)


def launch(args: argparse.Namespace, name: str, template: Json) -> None:
    """Must be safe to repeat, as must `terminate`."""
    resources = {"pods": "110", **template["resources"]}
    labels = {"kubernetes.io/hostname": name, **template["labels"]}
    kubectl(args, "apply", "--validate=false", "--filename=-", text=json.dumps({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
        "status": {"capacity": resources, "allocatable": resources,
                   "conditions": [{"type": "Ready", "status": "True"}]}}))


def terminate(args: argparse.Namespace, name: str) -> None:
    kubectl(args, "delete", "node", name, "--ignore-not-found", "--wait=false")


def save(args: argparse.Namespace, state: Json) -> None:
    draft = args.state.with_suffix(".new")
    draft.write_text(json.dumps(state))
    draft.replace(args.state)


def resize(args: argparse.Namespace, state: Json, call: Json) -> Json:
    name = call["group"]
    group = state[name]
    if call["version"] != str(group["version"]):
        return {"result": "stale"}
    if call["to"] > max(GROUPS[name]["max"], call["from"]):
        return {"result": "refused", "message": "that is more than the quota"}
    machines = group["machines"]
    live = [machine for machine in machines if machines[machine] != "deleting"]
    live.sort(key=lambda machine: (machine in call["remove"], machines[machine] == "pending"))
    for machine in live[call["to"]:]:
        machines[machine] = "deleting"
    for _ in range(call["to"] - len(live)):
        group["serial"] += 1
        machines[f"{name}-{group['serial']:04}"] = "pending"
    group.update(size=call["to"], note=call["note"], version=group["version"] + 1)
    save(args, state)
    return {"result": "done"}


def list_groups(args: argparse.Namespace, state: Json) -> Json:
    listed = []
    for name, fixed in GROUPS.items():
        group = state[name]
        machines = group["machines"]
        for machine, phase in list(machines.items()):
            if phase == "pending":
                launch(args, machine, fixed["template"])
                machines[machine] = "running"
            elif phase == "deleting":
                terminate(args, machine)
                del machines[machine]
            save(args, state)
        listed.append({
            "id": name, "version": str(group["version"]), "size": group["size"],
            "note": group["note"], **fixed,
            "machines": [{"id": machine, "node": machine, "state": phase}
                         for machine, phase in machines.items()]})
    return {"groups": listed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--state", type=Path, required=True, help="a file; made if it is missing")
    parser.add_argument("--kubeconfig")
    parser.add_argument("--kubectl", default="kubectl")
    parser.add_argument("verb", choices=["list", "resize"])
    args = parser.parse_args()
    with args.state.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = json.loads(args.state.read_text()) if args.state.exists() else {}
        for name in GROUPS:
            state.setdefault(
                name, {"version": 0, "size": 0, "note": "", "serial": 0, "machines": {}})
        if args.verb == "list":
            answer = list_groups(args, state)
        else:
            answer = resize(args, state, json.load(sys.stdin))
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
