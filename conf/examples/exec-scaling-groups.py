#!/usr/bin/env python3
"""An exec provider with no store, for AWS Auto Scaling groups. provreq keeps the notes."""

import json
import subprocess
import sys
from typing import Any

TEMPLATES = {"workers": {"resources": {"cpu": "4", "memory": "16Gi"}}}  # by the group's name
STATES = {"Pending": "pending", "InService": "running"}


def aws(*words: str) -> dict[str, Any]:
    command = ["aws", "autoscaling", *words, "--output=json"]
    return json.loads(subprocess.check_output(command).strip() or "{}")


def groups(*names: str) -> list[dict[str, Any]]:
    listed = aws("describe-auto-scaling-groups", "--auto-scaling-group-names", *names)
    return [{"id": (name := group["AutoScalingGroupName"]), "size": group["DesiredCapacity"],
             "min": group["MinSize"], "max": group["MaxSize"], "template": TEMPLATES[name],
             "machines": [{"id": vm["InstanceId"],
                           "providerID": f"aws:///{vm['AvailabilityZone']}/{vm['InstanceId']}",
                           "state": STATES.get(vm["LifecycleState"].split(":")[0], "deleting")}
                          for vm in group["Instances"]]} for group in listed["AutoScalingGroups"]]


verb, call, answer = sys.argv[1], json.load(sys.stdin), {"result": "done"}
if verb == "list":
    answer = {"groups": groups(*TEMPLATES)}
elif verb == "terminate":
    for machine in call["machines"]:
        aws("terminate-instance-in-auto-scaling-group", f"--instance-id={machine}",
            "--should-decrement-desired-capacity")
elif groups(call["group"])[0]["size"] != call["from"]:
    answer = {"result": "stale"}
else:
    aws("set-desired-capacity", f"--auto-scaling-group-name={call['group']}",
        f"--desired-capacity={call['to']}")
json.dump(answer, sys.stdout)
