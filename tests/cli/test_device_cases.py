"""`plan` against what Kubernetes made of recorded device selectors and clusters with devices."""

import json
import subprocess
import sys

from offline import (
    PROVREQ,
    ROOT,
    OfflineTest,
    node,
    pod_template,
    request,
    resource,
    shape,
    verdict,
)

DATA = ROOT / "tests" / "data"
DEVICES = "resource.k8s.io/v1"


def one_device_and_a_request(name, case):
    """The request can be granted only with this case's device, on a node of its own."""
    wanted = {"name": "one", "exactly": {
        "deviceClassName": "any", "selectors": [{"cel": {"expression": case["expression"]}}]}}
    template = shape(resourceClaims=[{"name": "one", "resourceClaimTemplateName": name}],
                     nodeSelector={"kubernetes.io/hostname": name})
    return [
        node(name),
        resource(DEVICES, "ResourceSlice", name, spec={
            "driver": case["driver"], "nodeName": name, "devices": [case["device"]],
            "pool": {"name": name, "generation": 1, "resourceSliceCount": 1}}),
        resource(DEVICES, "ResourceClaimTemplate", name,
                 spec={"spec": {"devices": {"requests": [wanted]}}}),
        pod_template(name, template),
        request(name, {name: 1}),
    ]


class DeviceCases(OfflineTest):
    def test_only_a_selector_that_matches_is_granted(self):
        lines = (DATA / "cel-cases.jsonl").read_text().splitlines()
        cases = {f"case-{i}": case for i, case in enumerate(map(json.loads, lines))
                 if case["result"] != "rejected"}
        objects = [resource(DEVICES, "DeviceClass", "any", spec={})]
        for name, case in cases.items():
            objects += one_device_and_a_request(name, case)
        answers = self.report("plan", objects=objects)["items"]
        self.assertEqual(
            {cases[item["metadata"]["name"]]["name"]: verdict(item) for item in answers},
            {case["name"]: "granted" if case["result"] == "match" else "refused"
             for case in cases.values()})

    def test_verdicts_agree_with_the_scheduler(self):
        run = subprocess.run(
            [sys.executable, "-B", ROOT / "tests" / "live" / "fit.py", "--plan", PROVREQ,
             "--cases", DATA / "device-cases.jsonl"], capture_output=True, text=True, timeout=300)
        self.assertEqual(run.stdout, "156 passed, 0 failed\n", run.stderr)
