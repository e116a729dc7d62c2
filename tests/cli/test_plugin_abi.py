"""The installed header, loading and its errors, other languages, and the promise of ABI 1.0."""

import json
import re
import shutil
import unittest
from pathlib import Path

from plugin_kit import (
    CC,
    PREFIX,
    ROOT,
    STRICT,
    PluginCase,
    ask,
    build,
    class_entry,
    config,
    details,
    must,
    objects,
    pkg_config,
)

FROZEN = ROOT / "tests/plugins/abi-1.0"
CLUSTER = [objects.node("n1"), objects.node("n2"), objects.pod_template("pod", objects.shape())]
needs_cxx = unittest.skipUnless(shutil.which("c++"), "there is no C++ compiler")


def plugin_source(fields, book="PROVREQ_REFUSED", symbol="provreq_descriptor"):
    return f"""#include <provreq/plugin.h>
        int pr_fit_place(void);
        int book(const struct provreq_host *h, provreq_call *c, void *s) {{ return {book}; }}
        int init(const struct provreq_host *h, provreq_class *c, void **s) {{ return 1; }}
        const struct provreq_plugin {symbol} = {{ {fields} }};"""


GOOD = '.abi = PROVREQ_ABI, .name = "x", .book = book'
SIZE = "sizeof(struct provreq_plugin)"
UNLOADABLE = [
    (plugin_source(GOOD, symbol="other"), "does not export the symbol provreq_descriptor"),
    (plugin_source(GOOD, book="pr_fit_place()"), "undefined symbol: pr_fit_place"),
    (plugin_source(f".abi = {{ 2, 0, {SIZE} }}"), r"ABI 2\.0, and this provreq has 1\.\d"),
    (plugin_source(f".abi = {{ 0, 9, {SIZE} }}"), r"ABI 0\.9, and this provreq has 1\.\d"),
    (plugin_source(f".abi = {{ 1, 99, {SIZE} }}"), r"ABI 1\.99, and this provreq has 1\.\d"),
    (plugin_source(".abi = { 1, 0, 16 }"), "descriptor has 16 bytes"),
    (plugin_source(".abi = PROVREQ_ABI, .book = book"), "has no name"),
    (plugin_source('.abi = PROVREQ_ABI, .name = "x"'), "has no book"),
    (plugin_source(GOOD + ", .init = init"), "its init failed"),
]


def layout_probe(header):
    """A program that prints each of the header's constants, and each field's offset and size."""
    text = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    facts = re.findall(r"^ +(PROVREQ_\w+) = ", text, re.MULTILINE)
    facts = [name for name in facts if "_MOST_" not in name] + ["PROVREQ_NO_NODE"]
    for name, body in re.findall(r"^struct (\w+) \{(.*?)^\};", text, re.MULTILINE | re.DOTALL):
        for member in body.split(";")[:-1]:
            field = (re.search(r"\(\*(\w+)\)", member) or re.search(r"(\w+)$", member))[1]
            facts += [f"offsetof(struct {name}, {field})", f"sizeof((struct {name} *)0)->{field}"]
    lines = "".join(f'printf("%s %ld\\n", "{fact}", (long)({fact}));\n' for fact in facts)
    return f"#include <stdio.h>\n#include <provreq/plugin.h>\nint main(void) {{\n{lines}}}\n"


class InstalledTest(PluginCase):
    def test_the_header_stands_alone_as_c99(self):
        source = self.write("alone.c", "#include <provreq/plugin.h>\n" * 2)
        must(*CC, "-std=c99", *STRICT, *pkg_config("--cflags"), "-fsyntax-only", source)

    @needs_cxx
    def test_the_header_stands_alone_as_cxx(self):
        source = self.write("alone.cpp", "#include <provreq/plugin.h>\n")
        for standard in ("c++11", "c++20"):
            must("c++", f"-std={standard}", *STRICT, *pkg_config("--cflags"), "-fsyntax-only",
                 source)

    def test_the_plugin_folder_holds_three_files_of_one_symbol_each(self):
        folder = Path(*pkg_config("--variable=plugindir"))
        self.assertTrue(folder.is_relative_to(PREFIX))
        self.assertEqual(sorted(path.name for path in folder.iterdir()),
                         ["atomic-scale-up.so", "best-effort.so", "check-capacity.so"])
        for path in folder.iterdir():
            symbols = must("nm", "-D", "--defined-only", "--format=just-symbols", path).split()
            self.assertEqual([name for name in symbols if not name.startswith("_")],
                             ["provreq_descriptor"])

    def test_classes_lists_what_is_loaded(self):
        self.assertRegex(self.provreq("classes").stdout,
                         r"\ncheck-capacity\. +check-capacity +1\.\d +10m ")
        self.write("my.conf", config(class_entry("best-effort", settings='booking_time = "90s";')))
        row, = json.loads(self.provreq("classes", "-c", "my.conf", "--class-prefix=a.", "-o",
                                       "json").stdout)
        self.assertEqual((row["prefix"], row["plugin"], row["bookingTime"]),
                         ("a.my.", "best-effort", "1m30s"))
        self.assertTrue(Path(row["file"]).is_file())


class LoadingTest(PluginCase):
    def assert_stops(self, entry, pattern):
        self.write("my.conf", config(class_entry("check-capacity", prefix="good."), entry))
        result = self.provreq("classes", "-c", "my.conf")
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertRegex(result.stderr, pattern)

    def test_a_missing_file(self):
        self.assert_stops(class_entry("absent"), r"my\.conf:3: .*absent\.so.*No such file")

    def test_an_option_that_the_plugin_does_not_read(self):
        self.assert_stops(class_entry("best-effort", "\ncolour = 1;"),
                          r'my\.conf:4: option "colour".*no such option')

    def test_a_plugin_that_cannot_run_here(self):
        for source, pattern in UNLOADABLE:
            with self.subTest(pattern):
                build(self.write("bad.c", source), self.dir / "bad.so")
                self.assert_stops(class_entry("./bad.so"), rf"my\.conf:3: .*{pattern}")

    def test_a_broken_plugin_fails_its_request_and_frees_the_room(self):
        build(self.write("bad.c", plugin_source(GOOD, "h->place(c, 0), 42")), self.dir / "bad.so")
        got = self.plan(config(class_entry("./bad.so"), class_entry("check-capacity", "", "ok.")),
                        [*CLUSTER, ask("a", 8), ask("b", 8, class_name="ok.example.com")])
        self.assert_answer(got["a"], "failed", "FailedToCheckCapacity", "returned 42 from book")
        self.assert_answer(got["b"], "granted")

    @needs_cxx
    def test_a_plugin_in_cxx(self):
        build(ROOT / "tests/plugins/even.cpp", self.dir / "even.so", "-std=c++17",
              "-fvisibility=hidden", *STRICT, compiler=["c++"])
        got = self.plan(config(class_entry("./even.so", 'nodes = ["n2"];')),
                        [*CLUSTER, ask("a", 3), ask("b", 6), ask("c", 4)])
        self.assert_answer(got["a"], "failed", message="3 is odd")
        self.assert_answer(got["b"], "refused", message="4 of 6")
        self.assert_answer(got["c"], "granted")


class FrozenTest(PluginCase):
    """tests/plugins/abi-1.0 never changes. If these fail, plugins in the field would break."""

    def test_no_constant_or_field_has_moved(self):
        source = self.write("probe.c", layout_probe((FROZEN / "provreq/plugin.h").read_text()))
        layouts = []
        for flags in ([f"-I{FROZEN}"], pkg_config("--cflags")):
            must(*CC, *flags, source, "-o", self.dir / "probe")
            layouts.append(must(self.dir / "probe").splitlines())
        self.assertGreater(len(layouts[0]), 150)
        self.assertEqual(*layouts)

    def test_its_source_still_compiles(self):
        build(FROZEN / "tour.c", self.dir / "new.so", *STRICT)

    def test_a_plugin_of_1_0_can_use_every_host_call(self):
        header, tour = ((FROZEN / name).read_text() for name in ("provreq/plugin.h", "tour.c"))
        table = re.search(r"^struct provreq_host \{.*?^\};", header, re.MULTILINE | re.DOTALL)[0]
        self.assertEqual(set(re.findall(r"\(\*(\w+)\)\(", table)),
                         set(re.findall(r"host->(\w+)\(", tour)))

        build(FROZEN / "tour.c", self.dir / "tour.so", f"-I{FROZEN}", *STRICT)
        options = 'nodes = ["n2"]; size = 7; ratio = 0.5; on = true; wait = "1m";'
        early = ask("early", 1, class_name="ok.example.com")
        job = ask("job", 2, word="hello", size="3", wait="2s")
        job["metadata"].update(labels={"team": "red"}, annotations={"note": "fine"})
        got = self.plan(
            config(class_entry("./tour.so", options), class_entry("check-capacity", "", "ok.")),
            [objects.node("n1", labels={"rack": "r1"}), objects.node("n2", labels={"rack": "r2"}),
             CLUSTER[2], early, job], "--for", "2m")["job"]
        self.assert_answer(got, "granted", "Toured", "The tour is over.")
        self.assertEqual({key: text for key, text in details(got).items() if "." not in key}, {
            "options": "n2 7 0.5 1 60000",
            "request": "default/job my.example.com 1 hello red fine 3 2000",
            "pods": "2 0 1000",
            "node": "n2 r2 4000 2",
            "bookings": "1 early 3 1000",
            "delivery": "0 300000",
            "waited": "yes",
        })


if __name__ == "__main__":
    unittest.main()
