#!/usr/bin/env python3
"""A search that outlasts a turn of the loop, in a real child process."""

import json

from objects import HOSTNAME, ZONE, condition, node, shape
from world import ATOMIC, CONFIG, check, fetch, main, scenario


def spread_over_zones_and_hosts():
    labels = {"app": "gang"}
    return shape("3", labels, nodeSelector={"pool": "new"}, topologySpreadConstraints=[
        {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
         "labelSelector": {"matchLabels": labels}} for key in (ZONE, HOSTNAME)])


@scenario
def searches__a_long_purchase_is_decided_in_the_background(w):
    listing = w.cluster.dir / "groups.json"
    listing.write_text(json.dumps({"groups": [
        {"id": f"g{i}", "version": "1", "size": 0, "max": 25, "machines": [], "template": {
            "resources": {"cpu": str(4 + 4 * (i % 5)), "memory": "64Gi"},
            "labels": {ZONE: f"z{i % 3}", "pool": "new"}}} for i in range(60)]}))
    w.create(node("n0"))
    controller = w.serve(CONFIG + 'node_groups = { provider = "exec"; '
                         f'command = [ "/bin/sh", "-c", "cat $0", "{listing}" ]; }};\n')
    gang = w.ask("gang", 600, spread_over_zones_and_hosts(), ATOMIC)
    w.verdict(w.ask("small", 1), "granted")
    w.expect(gang, lambda obj: condition(obj, "Provisioned").get("reason"), "WaitingForNodes", 60)
    check("provreq_background_search_seconds_count" in fetch(controller, "/metrics")[1],
          "the search ran in the loop")


if __name__ == "__main__":
    main(__doc__)
