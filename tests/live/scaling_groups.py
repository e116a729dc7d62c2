"""A stand-in for the `aws autoscaling` command, with one group kept in a file.

As a program: scaling_groups.py STATE autoscaling VERB OPTION... When the state has a "trap" for the
verb, the call kills that process, before or after its own work, and fails.
"""

import json
import os
import signal
import sys
from pathlib import Path


def save(path, state):
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(state))
    draft.replace(path)


def resize(state, size):
    state["size"] = size
    while len(state["instances"]) < min(size, state["stock"]):
        state["instances"].append(f"i-{state['launched']}")
        state["launched"] += 1
    del state["instances"][:max(len(state["instances"]) - size, 0)]  # the oldest, however busy


def describe(state):
    return {"AutoScalingGroups": [{
        "AutoScalingGroupName": "workers", "DesiredCapacity": state["size"], "MinSize": 0,
        "MaxSize": 9, "Instances": [
            {"InstanceId": name, "AvailabilityZone": "a", "LifecycleState": "InService"}
            for name in state["instances"]]}]}


def main():
    path, verb = Path(sys.argv[1]), sys.argv[3]
    options = dict(word.split("=", 1) for word in sys.argv[4:] if "=" in word)
    state = json.loads(path.read_text())
    if state.get("expired"):
        sys.exit("the token has expired")
    if verb == "describe-auto-scaling-groups":
        json.dump(describe(state), sys.stdout)
        return
    trap = state.pop("trap") if state.get("trap", {}).get("verb") == verb else None
    if not trap or trap["after"]:
        if verb == "set-desired-capacity":
            resize(state, int(options["--desired-capacity"]))
        else:
            state["instances"].remove(options["--instance-id"])
            resize(state, state["size"] - 1)
    save(path, state)
    if trap:
        os.kill(trap["pid"], signal.SIGKILL)
        sys.exit(1)


if __name__ == "__main__":
    main()
