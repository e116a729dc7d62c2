#!/usr/bin/env python3
"""Runs the test files of one folder of tests side by side, and adds up their results.

The tests in the classes' folders, plugins/*/, run with tests/cli.
A file is either a set of unittest cases, or a program whose last line is "N passed, N failed".
A test that is skipped is named loudly, and counts as failed when CI is set.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

TESTS = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "provreq"
SERVERS = ("etcd", "kube-apiserver", "kube-scheduler", "kubectl")
TIME_LIMIT = 900
HELPERS = os.pathsep.join(str(TESTS / folder) for folder in ("cli", "live"))


def find_programs():
    """Puts what `./bootstrap` has installed within the tests' reach."""
    folders = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ["PATH"],
               CACHE / "servers" / "bin", CACHE / "tools" / "bin"]
    os.environ["PATH"] = os.pathsep.join(str(folder) for folder in folders if folder)


def execute(path):
    if re.search(r"^    def test_", path.read_text(), re.MULTILINE):
        arguments = ["-m", "unittest", "-v", path.stem]
    else:
        arguments = [path.name]
    with subprocess.Popen([sys.executable, "-B", *arguments], cwd=path.parent, text=True,
                          env={**os.environ, "PYTHONPATH": HELPERS},
                          errors="replace", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as child:
        try:
            output = child.communicate(timeout=TIME_LIMIT)[0]
        except subprocess.TimeoutExpired:
            child.terminate()
            output = child.communicate()[0] + f"\nstopped after {TIME_LIMIT} s\n"
    return child.returncode, output


def tally(status, output):
    def last(pattern):
        return int((re.findall(pattern, output, re.MULTILINE) or [0])[-1])

    skipped = last(r"^(?:OK|FAILED) \(.*skipped=(\d+)")
    failed = (last(r"^FAILED \(failures=(\d+)") + last(r"^FAILED \(.*errors=(\d+)")
              + last(r"^\d+ passed, (\d+) failed"))
    passed = max(last(r"^Ran (\d+) test") - failed - skipped, 0)
    passed += last(r"^(\d+) passed, \d+ failed")
    skipped = skipped or output.count("... skipped")
    if not failed and (status or not passed + skipped):
        failed = 1
    return Counter(passed=passed, failed=failed, skipped=skipped)


def run_file(path):
    start = time.monotonic()
    status, output = execute(path)
    counts = tally(status, output)
    word = "FAIL" if counts["failed"] else "PASS"
    report = f"{word}: {path.relative_to(TESTS.parent)} ({counts['passed']} passed, "
    report += f"{time.monotonic() - start:.0f} s)"
    if counts["failed"]:
        return counts, f"{output}\n{report}"
    skips = [f"*** SKIPPED: {line}" for line in output.splitlines() if "... skipped" in line]
    return counts, "\n".join([report, *skips])


def run_files(paths, jobs):
    total = Counter()
    with ThreadPoolExecutor(jobs) as pool:
        for done in as_completed([pool.submit(run_file, path) for path in paths]):
            counts, report = done.result()
            total += counts
            print(report, flush=True)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=("cli", "live", "install"))
    parser.add_argument("words", nargs="*", help="run only the files whose names hold one of these")
    parser.add_argument("--jobs", type=int, default=int(os.environ.get("PROVREQ_TEST_JOBS", 4)))
    args = parser.parse_args()
    paths = sorted((TESTS / args.suite).glob("test_*.py"))
    if args.suite == "cli":
        paths += sorted(TESTS.parent.glob("plugins/*/test_*.py"))
    paths = [path for path in paths if any(word in path.stem for word in args.words or [""])]
    if not paths:
        parser.error("no such test file")
    find_programs()
    missing = [name for name in SERVERS if args.suite != "cli" and not shutil.which(name)]
    if missing:
        print(f"*** SKIPPED: all {len(paths)} files of tests/{args.suite}, for want of "
              f"{', '.join(missing)}.\n*** docs/development.md says how to get them.")
        total = Counter(skipped=len(paths))
    else:
        total = run_files(paths, args.jobs)
    if total["skipped"] and os.environ.get("CI"):
        print("CI is set, so each skip is a failure.")
        total["failed"] += total.pop("skipped")
    skips = f", {total['skipped']} SKIPPED" if total["skipped"] else ""
    print(f"tests/{args.suite}: {total['passed']} passed, {total['failed']} failed{skips}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
