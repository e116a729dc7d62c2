"""Device claims in plan, explain and status: the example of the docs, the reports, and scale-up."""

import re
import shlex

from offline import ROOT, OfflineTest, node, pod_template, request, resource, shape

# isort: split
from devices import DRIVER, VERSION, claim_template, claiming, device, device_class, resource_slice

ATOMIC = "atomic-scale-up.autoscaling.x-k8s.io"
PAGE = (ROOT / "docs" / "devices.md").read_text()


def counts(room):
    return tuple(room[key] for key in ("name", "free", "booked", "used", "allocatable"))


class DocsTest(OfflineTest):
    def test_the_example_prints_what_the_page_shows(self):
        command, *shown = re.search(r"```console\n\$ (.*?)\n```", PAGE, re.DOTALL)[1].splitlines()
        arguments = [ROOT / word if "/" in word else word for word in shlex.split(command)[1:]]
        printed = self.provreq(*arguments).stdout.splitlines()
        for line in shown:
            if line != "...":
                self.assertIn(line, printed)

    def test_each_function_that_is_left_out_fails_the_request_by_name(self):
        names = re.findall(r"`([\w.]+)\(\)`", PAGE.split("## Selectors")[1].split("\n## ")[0])
        self.assertGreater(len(names), 5)
        objects = [node("n0"), resource_slice("n0", 1), device_class()]
        for i, name in enumerate(names):
            template = claim_template(f"t{i}")
            call = f"device.driver{name}()" if name.startswith(".") else f"{name}(1)"
            template["spec"]["spec"]["devices"]["requests"][0]["exactly"]["selectors"] = [
                {"cel": {"expression": f"{call} == 1"}}]
            objects += [template, pod_template(f"t{i}", claiming(f"t{i}")),
                        request(f"r{i}", {f"t{i}": 1})]
        verdicts = self.report("plan", objects=objects)["plan"]["verdicts"]
        for name, verdict in zip(names, verdicts, strict=True):
            self.assertEqual(verdict["state"], "failed", name)
            self.assertIn(name.split(".")[-1] + "()", verdict["message"])


class ReportTest(OfflineTest):
    def objects(self):
        broken = {**device(4), "taints": [{"key": "broken", "effect": "NoSchedule"}]}
        result = {"request": "gpu", "driver": DRIVER, "pool": "n0", "device": "gpu-0"}
        claim = resource(VERSION, "ResourceClaim", "running", "default",
                         spec=claim_template("")["spec"]["spec"],
                         status={"allocation": {"devices": {"results": [result]}}})
        return [node("n0", "16"), resource_slice("n0", [*map(device, range(4)), broken]), claim,
                device_class(), device_class("other"), claim_template("two", 2),
                pod_template("worker", claiming("two")),
                request("first", {"worker": 1}), request("second", {"worker": 2})]

    def test_status_counts_each_class(self):
        rooms = self.report("status", objects=self.objects())["deviceClasses"]
        self.assertEqual([counts(room) for room in rooms],
                         [("gpu", 1, 2, 1, 5), ("other", 1, 2, 1, 5)])

    def test_explain_counts_the_classes_asked_for_and_names_the_booking_in_the_way(self):
        analysis = self.report("explain", "second", objects=self.objects())["analysis"]
        self.assertEqual([(*counts(room), room["needed"]) for room in analysis["deviceClasses"]],
                         [("gpu", 1, 2, 1, 5, 4)])
        self.assertEqual([booking["name"] for booking in analysis["inTheWay"]], ["first"])

    def test_a_cluster_without_classes_has_no_table(self):
        self.assertEqual(self.report("status", objects=[node("n0")])["deviceClasses"], [])
        self.assertNotIn("DEVICE", self.provreq("status", objects=[node("n0")]).stdout)


class ScaleUpTest(OfflineTest):
    def plan(self, groups, template, count, *objects):
        """`groups` maps a name to its number of devices, and perhaps more settings."""
        listed = ", ".join(
            f'{{ name = "{name}"; max = 20; cpu = "16"; memory = "64Gi"; '
            f'devices = [ "{DRIVER}={devices}" ]; {" ".join(more)} }}'
            for name, (devices, *more) in groups.items())
        config = ('classes = ( { prefix = "atomic-"; plugin = "atomic-scale-up"; } );\n'
                  f'node_groups = {{ provider = "simulated"; groups = ( {listed} ); }};')
        plan = self.report("plan", "--for", "3m", config=config, objects=[
            device_class(extendedResourceName="example.com/gpu"), claim_template("two", 2),
            pod_template("worker", template), request("job", {"worker": count}, ATOMIC),
            *objects])["plan"]
        return plan["verdicts"][0], {g["group"]: g["to"] - g["from"] for g in plan["nodeGroups"]}

    def test_devices_decide_how_many_nodes_are_bought(self):
        extended = shape(containers=[{"name": "main", "image": "app",
                                      "resources": {"limits": {"example.com/gpu": 2}}}])
        for template in (claiming("two"), extended):
            for size, bought in ((0, 3), (1, 2)):
                with self.subTest(template=template, size=size):
                    verdict, grown = self.plan({"a": [0], "b": [4, f"size = {size};"]}, template, 5)
                    self.assertEqual((verdict["state"], grown), ("granted", {"b": bought}))

    def test_the_group_that_leaves_the_fewest_devices_idle_is_bought(self):
        groups = {"a": [8], "b": [2], "c": [0]}
        self.assertEqual(self.plan(groups, claiming("two"), 1)[1], {"b": 1})
        self.assertEqual(self.plan(groups, shape("1"), 1)[1], {"c": 1})

    def test_a_new_node_has_the_best_members_devices_without_their_taints_and_uuids(self):
        broken = [{**device(i, model="big", uuid=f"GPU-{i}"),
                   "taints": [{"key": "broken", "effect": "NoSchedule"}]} for i in range(3)]
        slices = [resource_slice("a-000", broken), resource_slice("a-001", broken[:1])]
        for attributes, want in (({"model": "big"}, {"a": 2}), ({"uuid": "GPU-0"}, {})):
            _, grown = self.plan({"a": [0, "size = 2;"]}, claiming("odd"), 6, *slices,
                                 claim_template("odd", **attributes))
            self.assertEqual(grown, want)

    def test_nothing_is_bought_for_devices_that_no_group_has(self):
        for attributes, words in (({"type": "mig"}, "gpu"), ({"model": "big"}, "model")):
            verdict, grown = self.plan({"a": [4]}, claiming("odd"), 1,
                                       claim_template("odd", **attributes))
            self.assertEqual((verdict["state"], grown), ("refused", {}))
            self.assertRegex(verdict["message"], f"node group a, as declared, .*{words}")
