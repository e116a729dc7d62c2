#!/usr/bin/env python3
"""CPU time and peak memory of `provreq plan` on both exports of tests/live/load.py."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

LOAD = Path(__file__).resolve().parent.parent / "live" / "load.py"
sys.path.insert(0, str(LOAD.parent))

from objects import verdict  # noqa: E402


def measure(provreq, trace, size, folder):
    manifest, answer = folder / f"{size}.json", folder / "answer.json"
    with manifest.open("w") as out:
        subprocess.run([sys.executable, "-B", LOAD, "--trace", trace, "--size", size, "--export"],
                       stdout=out, check=True)
    with answer.open("w") as out:
        child = subprocess.Popen([provreq, "plan", "-o", "json", manifest], stdout=out)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"provreq plan failed on the {size} export")
    granted = sum(verdict(r) == "granted" for r in json.loads(answer.read_text())["items"])
    print(f"{size:6} {manifest.stat().st_size / 1e6:9.0f} {seconds:8.2f}"
          f" {usage.ru_maxrss / 1024:9.0f} {granted:8}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("provreq")
    parser.add_argument("trace", nargs="?", help="the folder of the trace: see load.py --help")
    args = parser.parse_args()
    if not args.trace:
        print("provreq plan was NOT measured: give TRACE=FOLDER (see tests/live/load.py --help)")
        return
    print(f"{'export':6} {'input MB':>9} {'seconds':>8} {'peak MiB':>9} {'granted':>8}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for size in ("trace", "large"):
            measure(args.provreq, args.trace, size, Path(folder))


if __name__ == "__main__":
    main()
