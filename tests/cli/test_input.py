"""Manifests as people save them, and input that must be refused."""

import json
import resource as limits
import subprocess
from pathlib import Path

from offline import DEMO, PROVREQ, OfflineTest, four_cpus, manifest, node, pod, request, shape

SANITIZED = b"__asan_init" in Path(PROVREQ).read_bytes()


def cap_memory():
    if not SANITIZED:  # its shadow memory counts as data
        limits.setrlimit(limits.RLIMIT_DATA, (128 << 20, 128 << 20))


class FormTest(OfflineTest):
    def test_saved_otherwise_gives_the_same_plan(self):
        text, want = DEMO.read_text(), self.report("plan", DEMO)
        for name, content in {
            "crlf": text.replace("\n", "\r\n"),
            "bom": text.encode("utf-8-sig"),
            "powershell": text.replace("\n", "\r\n").encode("utf-16"),
            "empty-documents": "---\n" + text.replace("---\n", "---\n# nothing\n---\n") + "---\n",
            "numbers": text.replace("cpu: 96", "cpu: 9.6e1").replace("count: 2", "count: 2.0"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.report("plan", self.write(name, content)), want)

    def test_directory_is_read_in_order_and_in_depth(self):
        self.write("m/cluster/nodes.JSON", manifest(four_cpus()))
        self.write("m/b.yml", json.dumps(request("second", {"one": 3})))
        self.write("m/a.yaml", json.dumps(request("first", {"one": 3})))
        for ignored in ("m/README.md", "m/.git/x.yaml", "m/kustomization.yaml"):
            self.write(ignored, "resources: [a.yaml]")
        (self.dir / "m" / "loop").symlink_to(self.dir / "m")
        self.assertEqual(self.states(self.dir / "m"), {"first": "granted", "second": "refused"})

    def test_an_object_given_twice_counts_once_as_the_later(self):
        exported = pod("p", shape("4"), "n0")
        exported["metadata"].update(uid="from-a-server", resourceVersion="7")
        run = self.provreq("plan", status=0, objects=four_cpus(
            exported, request("a", {"one": 9}),
            pod("p", shape("1"), "n0"), request("a", {"one": 3})))
        self.assertIn("1 of 1 granted", run.stdout)
        self.assertIn('Pod "p": given more than once', run.stderr)


class RefusalTest(OfflineTest):
    def test_mistake_names_file_line_and_cause(self):
        text = DEMO.read_text()
        line = text[:text.index("nodeName")].count("\n") + 1
        path = self.write("typo.yaml", text.replace("nodeName", "nodename"))
        run = self.provreq("plan", path, status=2)
        self.assertEqual(run.stdout, "")
        self.assertEqual(run.stderr, f'provreq: {path}:{line}: Pod "inference": spec.nodename: '
                                     'unknown field; did you mean "nodeName"?\n')

    def test_nothing_to_decide_is_not_success(self):
        (self.dir / "empty").mkdir()
        for path, want in [(self.dir / "absent", "No such file"), (self.dir / "empty", "no .yaml"),
                           (self.write("blank", ""), "no ProvisioningRequest"),
                           (self.write("cut", manifest(four_cpus())[:-9]), "cut short")]:
            self.assertIn(want, self.provreq("plan", path, status=2).stderr)


class SizeTest(OfflineTest):
    def capped(self, text):
        return subprocess.run([PROVREQ, "plan", "-"], input=text, capture_output=True, text=True,
                              timeout=300, preexec_fn=cap_memory)

    def test_limits_are_met_before_memory_runs_out(self):
        laughs = "a0: &a0 [x]\n" + "".join(
            f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(30))
        for text in (laughs, "[" * 10**6, "a: " + "x" * (40 << 20), '{"a":[' + "{}," * 10**6):
            run = self.capped(text)
            self.assertEqual(run.returncode, 2, run.stderr)
            self.assertRegex(run.stderr, r"<stdin>:\d+: .*the limit of")

    def test_a_list_that_would_not_fit_as_a_tree(self):
        big = node("big", cpu="30001")
        big["status"]["allocatable"]["pods"] = "50000"
        bulky = shape("1")
        bulky["spec"]["containers"][0]["env"] = [{"name": "A", "value": "b"}] * 10
        pods = [pod(f"p{i}", bulky, "big") for i in range(30_000)]
        run = self.capped(manifest([big, *pods, *four_cpus(request("a", {"one": 6}))]))
        self.assertRegex(run.stdout, r"refused +5/6", run.stderr)
