"""Runs the program under test. `make check-cli` sets PROVREQ and PROVREQ_PREFIX."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROVREQ = os.environ.get("PROVREQ", str(ROOT / "build" / "provreq"))


def run(*argv, **options):
    return subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                          timeout=300, **options)


def provreq(*arguments, **options):
    return run(PROVREQ, *arguments, **options)


class InFolder(unittest.TestCase):
    """Gives each test an empty `folder`."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="provreq-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def output(self, result, status=0):
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout
