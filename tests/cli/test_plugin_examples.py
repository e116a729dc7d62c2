"""What a plugin author starts from: new-plugin, the tutorial and the installed examples."""

import re
import unittest

from plugin_kit import (
    ENVIRONMENT,
    PREFIX,
    ROOT,
    SANITIZERS,
    STRICT,
    PluginCase,
    ask,
    build,
    class_entry,
    config,
    details,
    minutes_to,
    must,
    objects,
)

GPU_POD = objects.shape(containers=[objects.container({objects.GPU: "1"}, {objects.GPU: "1"})])
CLUSTER = [objects.node("n1", extra={objects.GPU: "64"}),
           *(objects.pod_template("pod", GPU_POD, name) for name in ("default", "research"))]


class NewPluginTest(PluginCase):
    def test_the_folder_builds_checks_and_plans_without_pkg_config(self):
        self.assertEqual(self.provreq("new-plugin", "Fair_share").returncode, 0)
        folder = self.dir / "Fair_share"
        output = must("make", "check", f"CFLAGS={' '.join(STRICT)}", cwd=folder,
                      env={**ENVIRONMENT, "PKG_CONFIG_PATH": "", "PKG_CONFIG_LIBDIR": str(folder)})
        self.assertIn("ok   two instances\n", output)
        manifest = (folder / "test.yaml").read_text()
        for old, new, verdict in [("", "", "granted"), ("{zone: a}", "{zone: b}", "refused"),
                                  ("fair-share.", "fair-share-small.", "failed")]:
            self.write("job.yaml", manifest.replace(old, new))
            got = self.plan_files("-c", folder / "provreq.conf", "job.yaml")
            self.assert_answer(got["job"], verdict)

    def test_it_overwrites_nothing(self):
        (self.dir / "mine").mkdir()
        result = self.provreq("new-plugin", "mine")
        self.assertEqual(result.returncode, 2)
        self.assertIn("File exists", result.stderr)
        self.assertEqual(list((self.dir / "mine").iterdir()), [])

    def test_a_bad_name_makes_nothing(self):
        before = set(self.dir.iterdir())
        for name in ("", "..", "a b", 'a"b', "a$(b)", "a-", "x" * 64):
            result = self.provreq("new-plugin", name)
            self.assertEqual(result.returncode, 2, name)
            self.assertIn("not a good name", result.stderr)
        self.assertEqual(set(self.dir.iterdir()), before)


class PagesTest(PluginCase):
    def follow(self, page, *sequels):
        """Saves each block that comes after a file's name, and runs each `sh` block."""
        text = "".join(path.read_text() for path in (ROOT / "docs" / page, *sequels))
        folder = self.dir / page
        folder.mkdir()
        # The staged installation is not where its provreq.pc says.
        pc = next(PREFIX.rglob("provreq.pc")).read_text()
        (folder / "provreq.pc").write_text(re.sub("^prefix=.*", f"prefix={PREFIX}", pc))
        for name, language, body in re.findall(r"(?:`([\w.-]+)`:\n\n)?```(\w*)\n(.*?)```", text,
                                               re.DOTALL):
            if name:
                (folder / name).write_text(body)
            elif language == "sh":
                must("sh", "-ec", body, cwd=folder,
                     env={**ENVIRONMENT, "PKG_CONFIG_PATH": str(folder)})
        return folder

    def test_the_tutorial(self):
        folder = self.follow("plugin-tutorial.md")
        build(folder / "spot-first.c", folder / "strict.so", "-std=c99", *STRICT)
        got = self.plan_files("-c", folder / "provreq.conf", folder / "test.yaml")
        self.assert_answer(got["batch"], "granted", message="2 pods are on spot nodes.")
        self.assertEqual(details(got["batch"])["spotPods"], "2")

    def test_the_pages_on_classes(self):
        folder = self.follow("classes.md", *ROOT.glob("plugins/*/README.md"))

        def plan(name, *arguments):
            return self.plan_files("-c", folder / "provreq.conf", *arguments,
                                   folder / "cluster.yaml", folder / f"{name}.yaml")[name]
        self.assert_answer(plan("check"), "granted", "CapacityIsFound")
        self.assert_answer(plan("atomic", "--for", "1m"), "refused", "WaitingForNodes", "0 of 2")
        self.assertEqual(minutes_to(plan("atomic", "--for", "5m"), "Provisioned"), 2)
        self.assertEqual(details(plan("part"))["grantedCounts"], "12")


class ExamplesTest(PluginCase):
    def example(self, name, *options):
        source = next(PREFIX.rglob(f"plugin-examples/{name}.c"))
        build(source, self.dir / f"{name}.so", "-std=c11", *STRICT, *SANITIZERS)
        text = config(*(class_entry(f"./{name}.so", each, prefix)
                        for each, prefix in zip(options, ("my.", "other."))))
        self.write("example.conf", text)
        return text

    def check(self, name, *arguments):
        return self.assert_keeps_contract("-c", "example.conf", *arguments, f"{name}.so")

    def test_gpu_budget(self):
        text = self.example("gpu-budget", "budget = 4; namespaces = { research = 10; };",
                            "budget = 9;")
        items = [*CLUSTER, ask("a", 3), ask("b", 2), ask("c", 1),
                 ask("d", 10, namespace="research"), ask("e", 11, namespace="research")]
        got = self.plan(text, items)
        for name in "acd":
            self.assert_answer(got[name], "granted")
        self.assert_answer(got["b"], "refused", "OverBudget", "It needs 2 nvidia.com/gpu")
        got = self.plan(text, items, "--for", "30m")
        self.assertEqual(minutes_to(got["b"], "Provisioned"), 10)
        self.assert_answer(got["e"], "refused", "OverBudget")
        running = objects.pod("p", GPU_POD, "n1")
        got = self.plan(text, [*CLUSTER, running, ask("a", 4), ask("b", 3),
                               ask("c", 10, namespace="research")])
        self.assert_answer(got["a"], "refused", "OverBudget", "uses or has booked 4 of 4")
        for name in "bc":
            self.assert_answer(got[name], "granted")
        self.check("gpu-budget")

    def test_time_window(self):
        text = self.example("time-window", "", 'opens = "11h"; closes = "12h4m";')
        items = [*CLUSTER, ask("night", 1), ask("day", 1, class_name="other.example.com")]
        got = self.plan(text, items, "--for", "9h")
        self.assert_answer(got["night"], "refused", "OutsideWindow", "22:00 UTC")
        self.assertEqual(minutes_to(got["day"], "BookingExpired"), 4)
        got = self.plan(text, items, "--for", "11h")
        self.assert_answer(got["night"], "granted")
        self.assertEqual(minutes_to(got["night"], "Provisioned"), 600)
        self.assertNotIn("never answered pending", self.check("time-window"))

    def test_time_window_rejects_an_empty_window(self):
        self.example("time-window", 'opens = "6h";')
        self.assertIn("must differ", self.provreq("check-config", "example.conf").stderr)

    def test_approval_holds_room_until_its_patience_ends(self):
        text = self.example("approval", f'folder = "{self.dir}"; patience = "20m";')
        items = [*CLUSTER, ask("a", 64), ask("b", 1)]
        got = self.plan(text, items, "--for", "1m")
        self.assert_answer(got["a"], "refused", "WaitingForApproval")
        self.assert_answer(got["b"], "refused", "CapacityIsNotFound")
        got = self.plan(text, items, "--for", "30m")
        self.assert_answer(got["a"], "failed", "NotApproved", "Nobody answered.")
        self.assertEqual(minutes_to(got["a"], "Failed"), 20)


if __name__ == "__main__":
    unittest.main()
