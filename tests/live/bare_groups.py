"""Cluster API objects with no controller behind them."""

import machines
from objects import resource

MARK = f"{machines.GROUP}/delete-machine"
LIMIT = {f"{machines.GROUP}/cluster-api-autoscaler-node-group-max-size": "5"}


def annotations(obj):
    return obj["metadata"].get("annotations", {})


def bare_group(w, kind, name, annotated, version=machines.VERSION, **spec):
    """A group with no controller behind it."""
    group = resource(version, kind, name, "default", spec={
        "clusterName": "test", "replicas": 0, "selector": {"matchLabels": {"of": name}}, **spec})
    group["metadata"]["annotations"] = annotated
    return w.create(group)


def machine(name, group, mark=None, **fields):
    made = resource(machines.VERSION, "Machine", name, "default", {"of": group["metadata"]["name"]},
                    **fields)
    made["metadata"]["annotations"] = {MARK: mark} if mark else {}
    return machines.owned_by(made, group)
