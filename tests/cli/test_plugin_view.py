"""What a class can see of a request, its pods, running pods and the queue."""

import unittest

from plugin_kit import (
    ROOT,
    STRICT,
    PluginCase,
    ask,
    build,
    class_entry,
    config,
    details,
    minutes_to,
    objects,
)

NODES = [objects.node("n1", labels={"pool": "a"}), objects.node("n2")]
PLAIN = objects.pod_template("pod", objects.shape())
URGENT = objects.resource("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=7)


def rich_template():
    template = objects.shape("1", {"app": "train"}, nodeSelector={"pool": "a"},
                             priorityClassName="urgent")
    template["metadata"]["annotations"] = {"note": "hello"}
    return template


class View(PluginCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        plugin = build(ROOT / "tests/plugins/observer.c", cls.dir / "observer.so", *STRICT)
        cls.config = config(class_entry(plugin))

    def test_a_plain_request_shows_nothing(self):
        got = self.plan(self.config, [*NODES, PLAIN, ask("job", 1)])
        self.assert_answer(got["job"], "granted", message="priority=0/0 owner=-/-/- app=- note=- "
                           "pool=- selects=2 running=0 ahead=0")

    def test_pods_owner_and_running_pods(self):
        job = ask("job", 1)
        job["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": "1"},
            {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "2", "controller": True}]
        pods = [objects.pod(name, objects.shape("500m"), on, namespace=space)
                for name, on, space in (("a", "n1", "team"), ("b", "n2", "team"),
                                        ("pending", None, "team"), ("c", "n2", "other"))]
        got = self.plan(self.config, [*NODES, URGENT, objects.pod_template("pod", rich_template()),
                                      *pods, job])
        self.assert_answer(got["job"], "granted", message="priority=7/7 owner=Job/j/2 app=train "
                           "note=hello pool=a selects=1 running=1000 ahead=0")

    def test_those_ahead_come_in_the_order_of_the_queue(self):
        items = [*NODES, PLAIN, URGENT, objects.pod_template("rich", rich_template()),
                 ask("old", 20), ask("urgent", 9, "rich"), ask("job", 1), ask("young", 30)]
        got = self.plan(self.config, items)
        self.assert_answer(got["job"], "granted", message="ahead=2")
        self.assertEqual(details(got["job"])["first"], "urgent")
        got = self.plan(self.config, items, "--for", "15m")
        self.assertEqual(minutes_to(got["job"], "BookingExpired"), 9)

    def test_a_bad_call_fails_the_request_by_name(self):
        calls = ("pod_label", "pod_annotation", "pod_selects", "namespace_amount", "waiting",
                 "node_taint", "set_unused_nodes")
        got = self.plan(self.config, [*NODES, PLAIN, *(
            ask(f"r{i}", 1, misuse=call) for i, call in enumerate(calls))])
        for i, call in enumerate(calls):
            self.assert_answer(got[f"r{i}"], "failed", message=call)


if __name__ == "__main__":
    unittest.main()
