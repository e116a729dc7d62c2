"""Configuration files as people save them, and finding the plugins wherever the program is."""

import json
import os
import shutil
import unittest
from pathlib import Path

from program import PROVREQ, ROOT, InFolder, provreq, run

SAMPLE = '''# für alle
classes = (
  { prefix = "mine."; plugin = "check-capacity"; booking_time = "90s"; }
);
'''
SAVED_AS = [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")]


class Files(InFolder):
    def write(self, text, encoding="utf-8", newline="\n"):
        path = self.folder / "provreq.conf"
        path.write_bytes(text.replace("\n", newline).encode(encoding))
        return path

    def refusal(self, path):
        result = provreq("check-config", path)
        self.output(result, 2)
        return result.stderr

    def test_encoding_changes_neither_result_nor_line(self):
        clean = self.output(provreq("classes", "-ojson", "-c", self.write(SAMPLE)))
        self.assertIn("mine.", json.dumps(json.loads(clean)))
        for form in SAVED_AS:
            with self.subTest(form):
                path = self.write(SAMPLE, *form)
                self.assertEqual(self.output(provreq("classes", "-ojson", "-c", path)), clean)
                self.write(SAMPLE.replace("90s", "soon"), *form)
                self.assertIn(f"{path}:3: booking_time", self.refusal(path))

    def test_what_is_not_a_configuration_is_named(self):
        huge = self.folder / "huge"
        huge.write_text("#" * 40_000_000)
        for path in (self.folder, self.folder / "absent", huge, "/dev/zero", PROVREQ):
            self.assertIn(f"provreq: {path}", self.refusal(path))
        self.assertIn(":1: @include", self.refusal(self.write(f'@include "{self.folder}"\n')))

    def test_a_missing_plugin_is_named_with_its_line(self):
        path = self.write(SAMPLE.replace("check-capacity", "absent"))
        self.assertRegex(self.refusal(path), r"provreq.conf:3: .*absent")

    def test_a_missing_certificate_is_named(self):
        path = self.write('extender = { listen = "127.0.0.1:1"; tls_cert = "a.pem"; '
                          'tls_key = "b.pem"; client_ca = "c.pem"; };')
        self.assertIn(f"tls_cert: cannot use {self.folder}/a.pem", self.refusal(path))

    def test_paths_start_at_the_file(self):
        shutil.copy(Path(PROVREQ).parent / "plugins/.libs/check-capacity.so", self.folder / "a.so")
        path = self.write(SAMPLE.replace("check-capacity", "./a.so"))
        self.assertIn("ok, 1 class", self.output(provreq("check-config", path, cwd="/")))

    def test_shipped_files_are_valid(self):
        for name in ("provreq.conf", "deploy/controller/provreq.conf", "deploy/full/provreq.conf"):
            self.output(provreq("classes", "-c", ROOT / "conf" / name))


@unittest.skipUnless(os.environ.get("PROVREQ_PREFIX"), "there is no staged install")
class Installed(InFolder):
    def test_a_moved_install_uses_its_own_plugins(self):
        moved = shutil.copytree(os.environ["PROVREQ_PREFIX"], self.folder / "moved", symlinks=True)
        link = self.folder / "link"
        link.symlink_to(next(moved.rglob("kubectl-provreq")))
        self.assertIn(str(next(moved.rglob("check-capacity.so"))),
                      self.output(run(link, "classes", "-o", "json")))
