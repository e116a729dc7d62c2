"""The chart gives what conf/deploy gives, and each of its values has an effect."""

import json
import re

from program import ROOT, InFolder, provreq, run
from shipped import CHART, VERSION, must, needs

DEPLOY = ROOT / "conf" / "deploy"
FEATURES = {"scaleUp": {"enabled": True, "provider": "cluster-api"},
            "reservations": {"enabled": True}, "extender": {"enabled": True}}
SHARDS = [{"name": "a", "classPrefix": "a-"}, {"name": "b", "classPrefix": "b-"}]
KEEP = "  annotations:\n    helm.sh/resource-policy: keep\n"
CHECKSUM = re.compile(r" *checksum/config: \w+\n")


def by_name(manifests):
    """Splits the output of kustomize, which writes every object in one style."""
    def key(text):
        return "/".join(re.search(pattern, text, re.MULTILINE)[1]
                        for pattern in (r"^kind: (.*)", r"^  name: (.*)"))
    return {key(text): text.strip() for text in manifests.split("\n---\n")}


@needs("helm", "kubectl")
class Chart(InFolder):
    maxDiff = None

    def template(self, values, *options):
        return run("helm", "template", "provreq", CHART, "--namespace=provreq-system",
                   "--values=-", *options, input=json.dumps(values))

    def objects(self, values, *options):
        (self.folder / "chart.yaml").write_text(self.output(self.template(values, *options)))
        (self.folder / "kustomization.yaml").write_text("resources: [chart.yaml]\n")
        return by_name(must("kubectl", "kustomize", self.folder))

    def test_it_agrees_with_the_overlays(self):
        for overlays, values in ((["."], {}), (["full"], FEATURES),
                                 (["sharded", "kueue"],
                                  {"shards": SHARDS, "kueue": {"enabled": True}})):
            wanted = by_name("---\n".join(must("kubectl", "kustomize", DEPLOY / overlay)
                                          for overlay in overlays))
            del wanted["Namespace/provreq-system"]
            got = self.objects(values, "--no-hooks")
            self.assertEqual(got.keys(), wanted.keys(), overlays)
            for name, text in got.items():
                with self.subTest(overlays=overlays, object=name):
                    self.assertEqual(KEEP in text, name.startswith("CustomResourceDefinition"))
                    self.assertEqual(CHECKSUM.sub("", text.replace(KEEP, "")), wanted[name],
                                     "- is the chart's, and + is conf/deploy's")

    def test_lint_finds_nothing(self):
        for values in ([], ["--values", ROOT / "tests" / "data" / "chart-values.yaml"]):
            self.assertNotRegex(must("helm", "lint", "--strict", CHART, *values), "WARNING|ERROR")

    def test_it_has_the_programs_version(self):
        self.assertIn(f"version: {VERSION}\nappVersion: {VERSION}\n",
                      (CHART / "Chart.yaml").read_text())

    def test_no_object_names_the_default_namespace_in_another(self):
        text = self.output(self.template({**FEATURES, "shards": SHARDS}, "--namespace=other"))
        self.assertIn("system:serviceaccount:other:provreq", text)
        self.assertNotIn("provreq-system", text)

    def test_each_value_reaches_its_object(self):
        got = self.objects({}, "--values", ROOT / "tests" / "data" / "chart-values.yaml")
        pod = ["image: registry.example/provreq:7", "name: pull-secret", "pool: system",
               "key: dedicated", "memory: 1Gi", "name: HTTPS_PROXY", "mountPath: /plugins",
               "team: batch", "key: spot"]
        for name, lines in {
            "Deployment/provreq-a": [*pod, "replicas: 3", "priorityClassName: high",
                                     "--class-prefix=a-", "secretName: my-tls", "note: hello"],
            "Job/provreq-cleanup-b": [*pod, "name: provreq-cleanup-b"],
            "ConfigMap/provreq-a": ['class_prefix = "{{ not a template }}";'],
            "ConfigMap/provreq-b": ["keep_nodes = true;"],
            "ServiceAccount/provreq": ["role: scaler"],
            "PodDisruptionBudget/provreq-b": ["maxUnavailable: 50%"],
            "NetworkPolicy/provreq": ["team: monitoring", "team: scheduler", "port: extender"],
            "ServiceMonitor/provreq": ["release: prometheus", "interval: 10s"],
            "PrometheusRule/provreq": ["alert: ProvreqBookingLost", "{{ $labels.job }}"],
            "ConfigMap/provreq.dashboard": ["grafana_dashboard", '"uid": "provreq"'],
            "ProvisioningRequestConfig/provreq": ["Name: best-effort.example", "retryStrategy"],
        }.items():
            for line in lines:
                self.assertIn(line, got[name], name)

    def test_parts_can_be_left_out(self):
        off = {"enabled": False}
        got = self.objects({"crds": {"install": False}, "reservations": {"enabled": True},
                            "cleanup": off, "podDisruptionBudget": off})
        self.assertIn("ClusterRole/provreq-reservations", got)
        self.assertNotRegex(" ".join(got), "CustomResourceDefinition|cleanup|Budget")

    def test_the_program_takes_each_written_configuration(self):
        for provider in ("cluster-api", "pods"):
            text = self.output(self.template({"scaleUp": {"enabled": True, "provider": provider},
                                              "reservations": {"enabled": True}}))
            config = json.loads(re.search(r"provreq.conf: (.*)", text)[1])
            self.assertIn(f'provider = "{provider}"', config)
            (self.folder / "provreq.conf").write_text(config)
            self.output(provreq("check-config", self.folder / "provreq.conf"))

    def pods(self, values, name="provreq"):
        return self.objects(values, "--no-hooks")[f"Deployment/{name}"]

    def test_pods_are_replaced_only_for_a_key_that_needs_a_restart(self):
        config = """# A "comment" with a {
            classes = ({ prefix = "a."; plugin = "x"; options = { listen = "}\\"#"; }; });
            keep_nodes = true expendable_priority_cutoff : -10  // log = (
            log = { level = "info"; }; /* holds = {
            */ class_prefix = "p-"; plugin_dir = "/a"; listen = ":8085";
            holds = { method = "pods"; }; timings = { lease_duration = "15s"; };
            node_groups = { provider = "exec"; command = ["//bin/a", "#1"]; log = 1; };
            reservations = { enabled = false; }; extender = { listen = ":8086"; };"""
        before = self.pods({"config": config})
        reloaded = {'"a."': '"b."', '#"; }': '#2"; }', "true": "false", '"info"': '"debug"',
                    '"/a"': '"/b"', '"pods"': '"none"', "= false": "= true", "comment": "remark",
                    "holds = {\n": "\n", " : ": "=", "\n": "\r\n"}
        edited = config
        for old, new in reloaded.items():
            self.assertIn(old, edited)
            edited = edited.replace(old, new)
        self.assertEqual(self.pods({"config": edited}), before)
        for old, new in {"-10": "10", "p-": "q-", ":8085": "[::]:8085", "15s": "30s", "#1": "#2",
                         "log = 1": "log = 2", "8086": "8087"}.items():
            self.assertNotEqual(self.pods({"config": config.replace(old, new)}), before, old)

    def test_a_feature_or_a_shards_own_configuration_replaces_pods_if_it_must(self):
        self.assertNotEqual(self.pods({"scaleUp": {"enabled": True}}), self.pods({}))
        self.assertEqual(self.pods({"reservations": {"enabled": True}}), self.pods({}))
        edited = {"shards": [SHARDS[0], {**SHARDS[1], "config": 'listen = "[::]:8085";'}]}
        for name, same in (("provreq-a", True), ("provreq-b", False)):
            self.assertEqual(self.pods(edited, name) == self.pods({"shards": SHARDS}, name), same)

    def test_bad_values_are_refused_by_name(self):
        for values, word in (({"replica": 3}, "replica"), ({"replicas": "two"}, "replicas"),
                             ({"scaleUp": {"provider": "cloud"}}, "provider"),
                             ({"shards": [{"name": "a"}]}, "classPrefix"),
                             ({"shards": [SHARDS[0], {**SHARDS[0], "name": "c"}]}, "shards: c")):
            result = self.template(values)
            self.assertNotEqual(result.returncode, 0, values)
            self.assertIn(word, result.stderr)
