"""What the tests of plan, explain and status share: running the program, and small clusters."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "live"))

from objects import node, pod, pod_template, request, resource, shape, verdict  # noqa: E402

__all__ = ["node", "pod", "pod_template", "request", "resource", "shape", "verdict"]

PROVREQ = os.environ["PROVREQ"]
DEMO = ROOT / "conf" / "examples" / "demo.yaml"
NOW = "2030-01-01T00:00:00Z"
RESERVATIONS = "reservations = { enabled = true; };"


def manifest(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def created(obj, time):
    obj["metadata"]["creationTimestamp"] = time
    return obj


def four_cpus(*more):
    """One node of 4 cpus, and the template "one" of a pod that asks for 1."""
    return [node("n0"), pod_template("one", shape("1")), *more]


def reservation(name, cpu):
    return resource("scheduling.koordinator.sh/v1alpha1", "Reservation", name,
                    spec={"template": shape(cpu), "owners": [{"labelSelector": {}}]})


class OfflineTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)

    def write(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def provreq(self, *arguments, objects=None, config=None, status=None):
        """Runs the program at the time NOW, with `objects` on standard input."""
        arguments = [arguments[0], "--now", NOW, *arguments[1:]]
        if objects is not None:
            arguments.append("-")
        if config is not None:
            arguments += ["-c", self.write("provreq.conf", config)]
        run = subprocess.run([PROVREQ, *map(str, arguments)], input=manifest(objects or []),
                             capture_output=True, text=True, timeout=300)
        self.assertIn(run.returncode, (0, 1) if status is None else (status,), run.stderr)
        return run

    def report(self, *arguments, **options):
        return json.loads(self.provreq(*arguments, "-o", "json", **options).stdout)

    def states(self, *arguments, **options):
        verdicts = self.report("plan", *arguments, **options)["plan"]["verdicts"]
        return {v["name"]: v["state"] for v in verdicts}
