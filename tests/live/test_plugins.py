#!/usr/bin/env python3
"""Third-party plugins under a real controller: the approval example, built out of tree."""

import sys
from pathlib import Path

from controlplane import wait_for
from objects import node
from world import TAKEOVER, TIMEOUT, check, main, scenario

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from plugin_kit import ROOT, SANITIZERS, build, class_entry, config, details  # noqa: E402

GATED = "my.example.com"


def gated_config(w):
    plugin = build(ROOT / "plugins/examples/approval.c", w.cluster.dir / "approval.so", *SANITIZERS)
    return config(class_entry(plugin, f'folder = "{w.cluster.dir}"; poll = "50ms";'),
                  class_entry("check-capacity", prefix="check-capacity."))


def file_of(w, asked, ending):
    return w.cluster.dir / f"{asked['metadata']['uid']}.{ending}"


@scenario
def plugins__approval_wakes_and_survives_a_kill(w):
    w.create(node("n0"))
    text = gated_config(w)
    controller = w.serve(text)
    good, bad, gone = (w.ask(name, 1, class_name=GATED) for name in ("good", "bad", "gone"))
    for asked in (good, bad, gone):
        w.reason(asked, "Provisioned", "WaitingForApproval")
        check(wait_for(file_of(w, asked, "asked").exists, TIMEOUT), "nobody was asked")
    probe = w.ask("probe", 2)
    w.verdict(probe, "refused")

    w.delete(gone)
    w.verdict(probe, "granted")
    check(wait_for(lambda: not file_of(w, gone, "asked").exists(), TIMEOUT), "the question stays")
    file_of(w, bad, "no").touch()
    w.reason(bad, "Failed", "NotApproved")

    deadline = details(w.get(good))["approvalDeadline"]
    w.cluster.kill(controller)
    file_of(w, good, "yes").touch()
    w.serve(text)
    w.verdict(good, "granted", TAKEOVER)
    check(details(w.get(good))["approvalDeadline"] == deadline, "the wait began again")


if __name__ == "__main__":
    main(__doc__)
