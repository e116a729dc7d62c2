"""check-plugin passes sound plugins, and names the check that each flawed one fails."""

import unittest

from plugin_kit import ROOT, STRICT, PluginCase, build, class_entry, config, pkg_config

FLAWS = [
    ("INIT_FAILS", "loads", "no licence"),
    ("INIT_CRASHES", "loads", "crashed while loading, or in init"),
    ("FINI_CRASHES", "loads", "crashed in fini"),
    ("BOOK_CRASHES", "answers", "crashed in book: Aborted"),
    ("BOOK_EXITS", "answers", "crashed in book: exit status 0"),
    ("GRANTS_WITHOUT_PLACING", "answers", "without placing a pod"),
    ("FILTER_PLACES", "answers", "called place in filter"),
    ("EXPIRE_NEVER_ENDS", "answers", "never finished"),
    ("FILTER_COUNTS", "filter has no effects", "otherwise it is granted"),
    ("SECOND_EXPIRE_CRASHES", "expire twice", "crashed in a second expire"),
    ("SECOND_EXPIRE_COUNTS", "expire twice", "otherwise it is granted"),
    ("DEADLINE_IN_MEMORY", "restart while pending", "otherwise it is granted 2 pods"),
    ("NEEDS_MEMORY_AFTER_RESTART", "restart while pending", "crashed in book"),
    ("DELETION_CRASHES", "deletion at each step", "crashed in expire"),
    ("DELETION_LEAKS", "deletion at each step", "deleted after answer"),
    ("GLOBAL_OPTIONS", "two instances", "otherwise it is granted"),
    ("GLOBAL_FREED", "two instances", "crashed in book"),
]


class CheckPluginTest(PluginCase):
    def flawed(self, flaw):
        build(ROOT / "tests/plugins/flawed.c", self.dir / "flawed.so", f"-DFLAW={flaw}", *STRICT)
        self.write("two.conf", config(class_entry("flawed", "limit = 2;", "a."),
                                      class_entry("flawed", "limit = 5;", "b.")))
        return "-c", "two.conf", "flawed.so"

    def test_a_sound_plugin_passes_every_check(self):
        lines = self.assert_keeps_contract(*self.flawed("NONE")).splitlines()
        self.assertEqual([line.split()[0] for line in lines], ["ok"] * 7)
        self.assertIn("granted 2 pods for 10m after 10m", lines[1])

    def test_the_bundled_plugins_pass(self):
        folder, = pkg_config("--variable=plugindir")
        for name in ("check-capacity", "atomic-scale-up", "best-effort"):
            with self.subTest(name):
                output = self.assert_keeps_contract(f"{folder}/{name}.so")
                self.assertEqual("never answered pending" in output, name == "check-capacity")

    def test_each_flaw_is_caught_by_its_check(self):
        for flaw, check, words in FLAWS:
            with self.subTest(flaw):
                result = self.provreq("check-plugin", *self.flawed(flaw))
                self.assertEqual(result.returncode, 1, result.stdout + result.stderr)
                self.assertRegex(result.stdout, f"(?m)^FAIL {check}: .*{words}")

    def test_a_hang_is_a_report(self):
        result = self.provreq("check-plugin", "--time-limit=2s", *self.flawed("BOOK_HANGS"))
        self.assertEqual(result.returncode, 1)
        self.assertIn("FAIL answers: it hung for 2s in book\nskip ", result.stdout)

    def test_parameters_reach_the_plugin(self):
        folder, = pkg_config("--variable=plugindir")
        output = self.assert_keeps_contract("-p", "minCount=many", f"{folder}/best-effort.so")
        self.assertIn('not "many"', output)

    def test_a_file_that_is_no_plugin_fails_to_load(self):
        self.write("text.so", "hello\n")
        result = self.provreq("check-plugin", "text.so")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stdout, "FAIL loads: .*text.so")

    def test_bad_input(self):
        self.flawed("NONE")
        self.write("other.conf", config(class_entry("other")))
        for arguments, words in [(["missing.so"], "missing.so: No such file"),
                                 (["-c", "other.conf", "flawed.so"], "no class whose plugin is"),
                                 (["-p", "key", "flawed.so"], "KEY=VALUE"),
                                 (["--wait=long", "flawed.so"], "--wait")]:
            with self.subTest(words):
                result = self.provreq("check-plugin", *arguments)
                self.assertEqual(result.returncode, 2)
                self.assertIn(words, result.stderr)


if __name__ == "__main__":
    unittest.main()
