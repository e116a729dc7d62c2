"""Makes and unpacks what users install, from the build that $PROVREQ is in."""

import fcntl
import json
import os
import re
import shutil
import tarfile
import unittest
from pathlib import Path

from program import PROVREQ, ROOT, run

BUILD = Path(PROVREQ).parent
CHART = ROOT / "conf" / "helm" / "provreq"
VERSION = re.search(r"\[([\d.]+)\]", (ROOT / "configure.ac").read_text())[1]
# A user's: nothing in it leads to this build.
ENVIRONMENT = {key: value for key, value in os.environ.items()
               if not re.fullmatch("PROVREQ.*|MAKE.*|MFLAGS|CC|CFLAGS|BUILD_DIR", key)}


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return unittest.skipIf(missing, f"./bootstrap tools installs {', '.join(missing)}")


def must(*argv, **options):
    result = run(*argv, **options)
    assert result.returncode == 0, f"{argv}:\n{result.stdout}{result.stderr}"
    return result.stdout


def bootstrap(*arguments, **options):
    return run(ROOT / "bootstrap", *arguments, env={**ENVIRONMENT, "BUILD_DIR": str(BUILD)},
               **options)


class Image:
    """An image as umoci unpacks it, which checks its digests."""

    def __init__(self, archive, folder):
        with tarfile.open(archive) as tar:
            tar.extractall(folder / "layout")
        must("umoci", "unpack", "--rootless", f"--image={folder}/layout:{VERSION}",
             folder / "bundle")
        self.root = folder / "bundle" / "rootfs"
        blobs = folder / "layout" / "blobs" / "sha256"
        entry = json.loads((folder / "layout" / "index.json").read_text())["manifests"][0]
        manifest = json.loads((blobs / entry["digest"].split(":")[1]).read_text())
        self.config = json.loads(
            (blobs / manifest["config"]["digest"].split(":")[1]).read_text())["config"]
        # All that the program uses of the /proc that a container runtime mounts.
        (self.root / "proc" / "self").mkdir(parents=True)
        (self.root / "proc" / "self" / "exe").symlink_to(self.config["Entrypoint"][0])

    def put(self, path, text):
        (self.root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path.lstrip("/")).write_text(text)

    def command(self, *arguments, environment=()):
        """Runs the entry point with the image's files, variables and user alone."""
        user, group = self.config["User"].split(":")
        become = ([f"--setuid={user}", f"--setgid={group}"] if os.geteuid() == 0 else
                  [f"--map-user={user}", f"--map-group={group}"])
        return ["env", "-i", *self.config["Env"], *environment, shutil.which("unshare"),
                f"--root={self.root}", *become, *self.config["Entrypoint"], *arguments]


def build_image(folder, *plugins):
    """Unpacks a new image in a folder. Tests take turns, since the archive has one name."""
    with open(BUILD / "config.status") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        made = bootstrap("image", *plugins, cwd=folder)
        assert made.returncode == 0, made.stderr
        archive = shutil.move(BUILD / "provreq-image.tar", folder / "image.tar")
    return Image(archive, folder)
