#!/usr/bin/env python3
"""The queue, with pods as the real server sends them."""

from datetime import datetime, timedelta

from objects import node, pod, shape
from world import ago, main, scenario

FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def estimate(asked):
    return asked.get("status", {}).get("provisioningClassDetails", {}).get("estimatedStart")


@scenario
def queue__the_start_follows_from_a_running_pods_deadline(w):
    started = ago(minutes=10)
    running = pod("p", shape("4", activeDeadlineSeconds=3600), "n0")
    running["status"] = {"phase": "Running", "startTime": started}
    w.create(node("n0"))
    w.create(running)
    w.serve()
    ends = datetime.fromisoformat(started.replace("Z", "+00:00")) + timedelta(hours=1)
    w.expect(w.ask("job", 4), estimate, ends.strftime(FORMAT))


if __name__ == "__main__":
    main(__doc__)
