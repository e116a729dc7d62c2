"""Builds plugins as a third party does, with the installed files alone, and runs them."""

import json
import os
import shlex
import sys
import tempfile
import unittest
from datetime import datetime
from pathlib import Path

import program
from program import ROOT

sys.path.append(str(ROOT / "tests" / "live"))

import objects  # noqa: E402

PREFIX = Path(os.environ["PROVREQ_PREFIX"])
PKG_CONFIG_DIR = next(PREFIX.rglob("provreq.pc")).parent
ENVIRONMENT = {
    **{key: value for key, value in os.environ.items()
       if key not in ("CFLAGS", "MAKEFLAGS", "MAKELEVEL", "MFLAGS", "PROVREQ")},
    "PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}",
    "PKG_CONFIG_PATH": str(PKG_CONFIG_DIR),
}
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
CC = shlex.split(os.environ.get("CC", "cc"))
SANITIZERS = [flag for flag in os.environ.get("CFLAGS", "").split() if "sanitize" in flag]
NOON = "2030-01-01T12:00:00Z"


def run(*argv, cwd=None, env=ENVIRONMENT):
    return program.run(*argv, cwd=cwd, env=env)


def must(*argv, **options):
    result = run(*argv, **options)
    assert result.returncode == 0, f"{argv}:\n{result.stdout}{result.stderr}"
    return result.stdout


def pkg_config(*arguments):
    """The tests' installation is staged, so it is not at the prefix that it was made for."""
    return shlex.split(must("pkg-config", f"--define-variable=prefix={PREFIX}", *arguments,
                            "provreq"))


def build(source, output, *flags, compiler=CC):
    must(*compiler, "-shared", "-fPIC", *flags, *pkg_config("--cflags"), source, "-o", output)
    return output


def class_entry(plugin, options="", prefix="my.", settings=""):
    return f'{{ prefix = "{prefix}"; plugin = "{plugin}"; options = {{ {options} }}; {settings} }}'


def config(*entries):
    return "classes = (\n" + ",\n".join(entries) + "\n);\n"


def ask(name, count, template="pod", class_name="my.example.com", **parameters):
    return objects.request(name, {template: count}, class_name, **parameters)


def details(request):
    return request["status"].get("provisioningClassDetails", {})


def minutes_to(request, kind):
    """From NOON to the condition's last transition."""
    start, end = (datetime.strptime(text, "%Y-%m-%dT%H:%M:%SZ") for text in
                  (NOON, objects.condition(request, kind)["lastTransitionTime"]))
    return (end - start).total_seconds() / 60


class PluginCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.dir = Path(folder.name)

    def write(self, name, text):
        (self.dir / name).write_text(text)
        return self.dir / name

    def provreq(self, *arguments):
        return run("provreq", *arguments, cwd=self.dir)

    def plan_files(self, *arguments):
        """The requests by name."""
        result = self.provreq("plan", "-o", "json", "--now", NOON, *arguments)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        self.assertNotIn("Sanitizer", result.stderr)
        return {item["metadata"]["name"]: item for item in json.loads(result.stdout)["items"]}

    def plan(self, configuration, items, *arguments):
        self.write("plan.conf", configuration)
        self.write("plan.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        return self.plan_files("-c", "plan.conf", *arguments, "plan.json")

    def assert_answer(self, request, verdict, reason=None, message=""):
        condition = objects.condition(request, "Failed" if verdict == "failed" else "Provisioned")
        self.assertEqual(objects.verdict(request), verdict, request.get("status"))
        self.assertIn(message, condition["message"])
        if reason:
            self.assertEqual(condition["reason"], reason)

    def assert_keeps_contract(self, *arguments):
        result = self.provreq("check-plugin", *arguments)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertNotIn("vary", result.stdout)
        return result.stdout
