"""The image, the Debian package and a clone each work alone, away from the source tree."""

import configparser
import os
import shutil
import unittest

from program import ROOT, InFolder, run
from shipped import BUILD, ENVIRONMENT, VERSION, bootstrap, build_image, must, needs

MIB = 1 << 20
GRANT = "CapacityIsFound"


class Installed(InFolder):
    def assert_works(self, prefix):
        """An installation plans the demo, and builds and checks a new plugin."""
        user = {**ENVIRONMENT, "PATH": f"{prefix}/bin{os.pathsep}{os.environ['PATH']}"}
        share = prefix / "share"
        plan = run("provreq", "plan", "--for=15m", share / "provreq/examples/demo.yaml",
                   cwd=self.folder, env=user)
        self.assertIn(GRANT, self.output(plan))
        must("provreq", "new-plugin", "mine", cwd=self.folder, env=user)
        self.assertIn(str(prefix / "include"), must("make", "-C", self.folder / "mine", "check",
                                                    env=user))
        for path in ("doc/provreq/deploy.md", "provreq/deploy/kustomization.yaml",
                     "provreq/helm/provreq/deploy/access/rbac.yaml",
                     "provreq/monitoring/alerts.yaml", "bash-completion/completions/provreq.bash"):
            self.assertTrue((share / path).is_file(), path)


@needs("umoci", "unshare")
class TheImage(InFolder):
    def test_it_runs_alone_with_a_plugin_of_ones_own(self):
        # The plugin needs a library that the program does not.
        must("c++", "-shared", "-fPIC", f"-I{ROOT}/core/include", ROOT / "tests/plugins/even.cpp",
             "-Wl,--no-as-needed", "-o", self.folder / "even.so")
        image = build_image(self.folder, "even.so")
        files = [path for path in image.root.rglob("*") if not path.is_symlink()]
        self.assertLess(sum(path.stat().st_size for path in files), 40 * MIB)
        self.assertEqual(image.config["User"], "65532:65532")
        self.assertTrue(any(path.name.startswith("libstdc++") for path in files))
        authorities = image.root / must("curl-config", "--ca").strip().lstrip("/")
        self.assertIn("BEGIN CERTIFICATE", authorities.read_text())

        for name in ("scale-up.conf", "scale-up.yaml"):
            image.put(name, (ROOT / "conf" / "examples" / name).read_text())
        image.put("own.conf", 'classes = ({ prefix = "my."; plugin = "even"; });')
        self.assertIn(VERSION, must(*image.command("--version")))
        self.assertIn("CapacityIsProvisioned", must(*image.command(
            "plan", "--for=15m", "--config=scale-up.conf", "scale-up.yaml")))
        must(*image.command("check-config", "own.conf"))

    def test_a_file_that_is_no_plugin_is_refused(self):
        (self.folder / "text.so").write_text("text")
        result = bootstrap("image", "text.so", cwd=self.folder)
        self.output(result, 1)
        self.assertIn("not a shared object", result.stderr)


@needs("dpkg-shlibdeps", "lintian", "systemd-analyze")
class ThePackage(Installed):
    @classmethod
    def setUpClass(cls):
        made = bootstrap("deb")
        assert made.returncode == 0, made.stderr
        cls.package = made.stdout.splitlines()[-1]

    def dpkg(self, *arguments):
        """Works on a root of its own, in which the package's libraries are not installed."""
        root = self.folder / "root"
        (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
        must("dpkg", f"--root={root}", "--log=/dev/null",
             "--force-depends,not-root,bad-path,script-chrootless", *arguments)
        return root

    def test_lintian_misses_only_the_licence(self):
        found = run("lintian", self.package).stdout.splitlines()
        self.assertEqual([line for line in found if line.startswith("E:")],
                         ["E: provreq: no-copyright-file"])

    def test_it_installs_works_and_is_purged(self):
        root = self.dpkg("--install", self.package)
        self.assert_works(root / "usr")
        for path in ("man/man1/provreq.1.gz", "man/man5/provreq.conf.5.gz",
                     "zsh/vendor-completions/_provreq"):
            self.assertTrue((root / "usr/share" / path).is_file(), path)
        self.assertEqual(must("pkg-config", "--variable=plugindir", next(root.rglob("provreq.pc"))),
                         "/usr/lib/provreq\n")
        self.dpkg("--purge", "provreq")
        self.assertEqual([path.name for path in root.iterdir()], ["var"])

    def test_systemd_accepts_the_unit(self):
        root = self.dpkg("--install", self.package)
        units = root / "lib/systemd/system"
        # What the unit refers to in other packages.
        shutil.copy(shutil.which("true"), root / "usr/bin/kill")
        for target in ("sysinit", "network-online"):
            (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        verified = run("systemd-analyze", "verify", "--man=no", f"--root={root}", "provreq.service")
        self.assertEqual(self.output(verified) + verified.stderr, "")
        # An exposure of at most 2.5, out of 10.
        must("systemd-analyze", "security", "--offline=true", "--threshold=25",
             units / "provreq.service")

        unit = configparser.ConfigParser(strict=False, interpolation=None)
        unit.read(units / "provreq.service")
        program, *arguments = unit["Service"]["ExecStart"].replace("=/etc", f"={root}/etc").split()
        started = run(root / "usr/bin" / program, *arguments)
        self.output(started, 2)
        self.assertIn("${CREDENTIALS_DIRECTORY}/kubeconfig", started.stderr)


@needs("git")
@unittest.skipUnless((ROOT / ".git").exists(), "this is no git checkout")
class AClone(Installed):
    def test_it_installs_and_works(self):
        clone, prefix = self.folder / "clone", self.folder / "prefix"
        must("git", "clone", "--quiet", ROOT.as_uri(), clone)
        # With this build's compiler, flags and depth of folder, ccache has every object already.
        build = BUILD.relative_to(ROOT) if ROOT in BUILD.parents else "build"
        must(clone / "bootstrap", "build", env={
            **ENVIRONMENT, "CC": os.environ.get("CC", "cc"), "CFLAGS": os.environ.get("CFLAGS", ""),
            "CCACHE_BASEDIR": str(clone), "BUILD_DIR": str(build),
            "CONFIGURE_FLAGS": f"--enable-werror --prefix={prefix}"})
        must("make", "-C", clone / build, "install", env=ENVIRONMENT)
        shutil.rmtree(clone)
        self.assert_works(prefix)
