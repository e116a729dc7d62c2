"""Help, bad usage, and the manual pages and completion that must agree with --help."""

import os
import re
import shutil
import subprocess
import unittest

from program import PROVREQ, ROOT, InFolder, provreq, run

MANUAL = ROOT / "docs" / "man"


def section(text, title):
    return text.partition(f"\n{title}:\n")[2].partition("\n\n")[0]


def commands():
    return re.findall(r"^  (\S+)", section(provreq("--help").stdout, "Commands"), re.MULTILINE)


def options(command):
    listed = section(provreq(command, "--help").stdout, "Options")
    return set(re.findall(r"^ +(?:-., )?--([a-z-]+)", listed, re.MULTILINE))


class Usage(InFolder):
    def test_every_command_has_an_example_of_itself(self):
        self.assertLessEqual({"serve", "plan", "explain", "status", "classes", "check-config",
                              "check-plugin"}, set(commands()))
        for command in commands():
            text = self.output(provreq("help", command))
            self.assertIn(f"provreq {command}", section(text, "Examples"))

    def test_version(self):
        self.assertRegex(self.output(provreq("--version")), r"^provreq \d+\.\d+\.\d+\n$")

    def test_bad_usage_exits_2(self):
        for arguments, message in [
            ([], "Usage:"), (["paln"], 'did you mean "plan"'), (["-n", "plan"], "is needed"),
            (["serve", "--kubeconfg=x"], "did you mean --kubeconfig"),
            (["classes", "extra"], "unexpected argument"), (["\x1b[2J"], r"\x1b[2J"),
            (["classes", "--class-prefix=A"], "--class-prefix: no class name"),
        ]:
            result = provreq(*arguments)
            self.assertEqual(self.output(result, 2), "")
            self.assertIn(message, result.stderr)

    def test_options_may_come_first(self):
        self.assertEqual(self.output(provreq("--class-prefix", "plan", "-o", "json", "classes")),
                         self.output(provreq("classes", "--class-prefix=plan", "-ojson")))

    def test_output_that_is_lost_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run([PROVREQ, "classes"], stdout=full, stderr=subprocess.PIPE)
        self.assertEqual(result.returncode, 2)


class Manual(InFolder):
    def test_lists_each_command_with_its_options(self):
        listed, _, explained = (MANUAL / "provreq.1").read_text().partition(".Sh OPTIONS")
        entries = {entry.split()[0]: entry for entry in listed.split(".It Cm ")[1:]}
        self.assertEqual(set(entries), set(commands()))
        described = set(re.findall(r"^\.It Fl (?:. , )?-([a-z-]+)", explained, re.MULTILINE))
        self.assertEqual(described, set().union(*map(options, entries)))
        for command, entry in entries.items():
            self.assertEqual(set(re.findall(r" -([a-z][a-z-]*)", entry)),
                             options(command) - {"help", "log-level", "log-format"}, command)

    def test_names_every_configuration_key(self):
        sources = "".join(path.read_text() for path in ROOT.glob("core/**/*.c"))
        lists = re.findall(r"pr_section_allow\([^;]*?PR_WORDS\(([^)]*)\)", sources)
        keys = set(re.findall(r'"(\w+)"', "".join(lists)))
        self.assertIn("booking_time", keys)
        words = set(re.findall(r"\w+", (MANUAL / "provreq.conf.5").read_text()))
        self.assertEqual(keys - words, set())

    @unittest.skipUnless(shutil.which("mandoc"), "mandoc is not installed")
    def test_pages_are_well_formed(self):
        self.output(run("mandoc", "-Tlint", "-Werror", *MANUAL.iterdir()))


class Completion(InFolder):
    def bash(self, *words):
        script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _provreq; '
                  'echo "${COMPREPLY[@]}"')
        return self.output(run("bash", "-c", script, ROOT / "conf/completion/provreq.bash",
                               PROVREQ, *words)).split()

    def zsh(self, *words):
        """What the script hands to zsh's completion functions."""
        script = ('_describe() { print -l ${(P)2} }; _arguments() { print -l $@ }; '
                  'words=("$@"); CURRENT=$#; PREFIX=$words[-1]; . $SCRIPT')
        return self.output(run("zsh", "-fc", script, "zsh", PROVREQ, *words, env={
            **os.environ, "SCRIPT": str(ROOT / "conf/completion/_provreq")}))

    def test_bash(self):
        self.assertEqual(self.bash(""), commands())
        for command in commands():
            self.assertEqual({word[2:] for word in self.bash(command, "-")}, options(command))
        self.assertEqual(self.bash("plan", "-o", ""), ["table", "json", "yaml"])
        self.assertEqual(self.bash("-n", "a", "plan", "--log-level", "=", "w"), ["warning"])
        self.assertEqual(self.bash("plan", "--live", ""), [])

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
    def test_zsh(self):
        self.assertEqual(re.findall(r"^([a-z-]+):", self.zsh(""), re.MULTILINE), commands())
        for command in commands():
            offered = re.findall(r"^\*--([a-z-]+)", self.zsh(command, "-"), re.MULTILINE)
            self.assertEqual(set(offered), options(command))
        self.assertRegex(self.zsh("plan", "-"), r"\*-o\+\[.*\]:value:\(table json yaml\)")
