"""The alert rules, the dashboard and the manual name the metrics that the program has."""

import json
import re
import shutil
import unittest

from program import ROOT, InFolder, run

MONITORING = ROOT / "conf" / "monitoring"


def declared():
    sources = "".join(path.read_text() for path in ROOT.glob("core/**/*.c"))
    return set(re.findall(r'struct pr_metric \w+ = \{[^"]*"(provreq_\w+)"', sources))


def named_in(path):
    return {name.removesuffix("_bucket") for name in re.findall(r"provreq_\w+", path.read_text())}


class Monitoring(InFolder):
    def test_only_real_metrics_are_used(self):
        for path in MONITORING.iterdir():
            self.assertTrue(named_in(path))
            self.assertEqual(named_in(path) - declared(), set(), path)

    def test_the_manual_lists_every_metric(self):
        self.assertEqual(named_in(ROOT / "docs" / "monitoring.md"), declared())

    @unittest.skipUnless(shutil.which("promtool"), "promtool is not installed")
    def test_alerts_fire_when_they_should(self):
        self.output(run("promtool", "check", "rules", MONITORING / "alerts.yaml"))
        self.output(run("promtool", "test", "rules", ROOT / "tests/data/alerts-test.yaml"))

    @unittest.skipUnless(shutil.which("promtool"), "promtool is not installed")
    def test_dashboard_queries_parse(self):
        panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
        rules = [{"record": f"panel{panel['id']}",
                  "expr": target["expr"].replace("$__rate_interval", "5m")}
                 for panel in panels for target in panel["targets"]]
        path = self.folder / "rules.yaml"
        path.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
        self.output(run("promtool", "check", "rules", path))
