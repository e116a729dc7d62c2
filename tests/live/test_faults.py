#!/usr/bin/env python3
"""Faults of the API server and of the way to it. After each, no booking is lost or made twice."""

import itertools
import re
import shutil
import signal
import threading
import time

from controlplane import wait_for
from objects import REQUESTS, node, pod, request, shape, verdict
from probes import QUICK_CONFIG, await_log, await_metric, await_ready, kubeconfig, metric, stop
from proxies import HttpProxy, TcpProxy
from world import TIMEOUT, check, fetch, main, scenario


def begin(w, **options):
    """Books 3 of a node's 4 CPUs."""
    w.create(node("n0"))
    controller = w.serve(**options)
    w.verdict(w.ask("first", 3), "granted")
    return controller


def one_cpu_is_left(w, controller, seconds=TIMEOUT):
    w.verdict(w.ask("too-large", 2), "refused", seconds)
    w.verdict(w.ask("fits", 1), "granted")
    stop(controller)


def is_verdict(relay):
    return relay.command == "PUT" and "/status" in relay.path


@scenario
def faults__etcd_and_the_api_server_restart(w):
    cluster = w.cluster
    controller = begin(w, config=QUICK_CONFIG)
    cluster.kill(cluster.apiserver)
    cluster.etcd.terminate()
    cluster.etcd.wait()
    await_ready(controller, False)
    cluster.etcd = cluster.spawn("etcd", cluster.etcd.args)
    cluster.start_apiserver()
    wait_for(lambda: cluster.exists(REQUESTS), TIMEOUT)
    one_cpu_is_left(w, controller, 60)
    check(w.log().count("the API server at") <= 4, "the outage filled the log")


@scenario
def faults__etcd_restarts_under_the_api_server(w):
    cluster = w.cluster
    controller = begin(w, config=QUICK_CONFIG)
    cluster.etcd.terminate()
    cluster.etcd.wait()
    await_log(w, "no longer leading")
    cluster.etcd = cluster.spawn("etcd", cluster.etcd.args)
    wait_for(lambda: cluster.exists(REQUESTS), 60)
    one_cpu_is_left(w, controller, 60)


@scenario
def faults__etcd_is_restored_from_a_backup(w):
    """The leader sees the outage. The standby sleeps through it, and then resumes its watches from
    versions that the server has not reached."""
    cluster, data, backup = w.cluster, w.cluster.dir / "etcd", w.cluster.dir / "etcd-backup"
    leader = begin(w, config=QUICK_CONFIG)
    standby = w.serve(QUICK_CONFIG)
    cluster.etcd.send_signal(signal.SIGSTOP)
    shutil.copytree(data, backup)
    cluster.etcd.send_signal(signal.SIGCONT)
    gone = w.create(node("gone", "8"))
    for i in range(200):
        cluster.patch(gone, {"metadata": {"annotations": {"example.com/beat": str(i)}}})
    w.verdict(w.ask("undone", 8), "granted")
    await_ready(standby)
    await_metric(standby, "provreq_requests", 2)
    standby.send_signal(signal.SIGSTOP)
    cluster.kill(cluster.apiserver)
    cluster.kill(cluster.etcd)
    shutil.rmtree(data)
    backup.rename(data)
    cluster.etcd = cluster.spawn("etcd", cluster.etcd.args)
    cluster.start_apiserver()
    wait_for(lambda: cluster.exists(REQUESTS), TIMEOUT)
    w.verdict(w.ask("for-the-leader", 2), "refused", 60)
    stop(leader)
    standby.send_signal(signal.SIGCONT)
    one_cpu_is_left(w, standby)
    check(w.log().count("as after a restore of etcd") == 2, "each must notice it once")


@scenario
def faults__a_silent_watch_on_leases_is_replaced(w):
    """Its Lease is written, and no news of that comes, so the next write conflicts."""
    def mute(relay):
        if "/leases?" in relay.path and "watch=" in relay.path and not muted:
            muted.append(relay.path)
            relay.path = re.sub(r"resourceVersion=\d+", "resourceVersion=999999999", relay.path)

    muted = []
    with HttpProxy(w.cluster, mute) as proxy:
        controller = begin(w, config=QUICK_CONFIG, kubeconfig=kubeconfig(w, proxy))
        await_metric(controller, "provreq_lists_total", 2, resource="leases")
        one_cpu_is_left(w, controller)


@scenario
def faults__one_that_cannot_lead_is_not_ready(w):
    with HttpProxy(w.cluster) as proxy:
        controller = begin(w, config=QUICK_CONFIG, kubeconfig=kubeconfig(w, proxy))
        proxy.rule = lambda relay: "/leases/" in relay.path and relay.answer(403)
        await_ready(controller, False)
        check("Lease cannot be written" in fetch(controller, "/readyz")[1], "it gave no cause")
        proxy.rule = lambda _: False
        await_ready(controller)
        one_cpu_is_left(w, controller)


@scenario
def faults__a_compacted_watch_is_listed_again(w):
    def too_old(relay):
        if relay.command == "GET":
            changed.wait(TIMEOUT)
        if "watch=" in relay.path and relay.path.split("?")[0] not in aged:
            aged.add(relay.path.split("?")[0])
            relay.path = re.sub(r"resourceVersion=\d+", "resourceVersion=1", relay.path)

    aged, changed = set(), threading.Event()
    with HttpProxy(w.cluster) as proxy:
        w.create(node("gone", "8"))
        w.create(pod("tenant", shape("8"), "gone"))
        controller = begin(w, kubeconfig=kubeconfig(w, proxy))
        proxy.rule = too_old
        proxy.cut()
        await_ready(controller, False)
        w.delete(node("gone"))
        w.delete(pod("tenant", shape()))
        changed.set()
        for name in ("nodes", "pods", "provisioningrequests"):
            await_metric(controller, "provreq_watch_errors_total", 1, resource=name, code=410)
        one_cpu_is_left(w, controller)


@scenario
def faults__nothing_is_decided_on_a_broken_watch(w):
    with HttpProxy(w.cluster) as proxy:
        controller = begin(w, kubeconfig=kubeconfig(w, proxy))
        proxy.rule = lambda relay: "/pods?" in relay.path and relay.answer(500)
        proxy.cut()
        await_log(w, "cannot watch pods: HTTP 500")
        w.create(pod("unseen", shape("1"), "n0"))
        asked = w.ask("second", 1)
        await_metric(controller, "provreq_queue_depth", 1)
        await_ready(controller, False)
        check(verdict(w.get(asked)) is None, "it decided without knowing the pods")
        proxy.rule = lambda _: False
        w.verdict(asked, "refused")
        stop(controller)


@scenario
def faults__retry_after_is_honoured(w):
    sent = []

    def rule(relay):
        if not is_verdict(relay):
            return False
        sent.append((time.monotonic(), relay.path))
        return len(sent) == 1 and relay.answer(429, retry_after=2)

    with HttpProxy(w.cluster, rule) as proxy:
        controller = begin(w, kubeconfig=kubeconfig(w, proxy))
        check(sent[1][0] - sent[0][0] >= 1.99, "it wrote again too soon")
        check(sent[0][1].endswith("timeout=10s"), f"it wrote to {sent[0][1]}")
        check(metric(controller, "provreq_write_errors_total", code=429) == 1, "no 429 was counted")
        stop(controller)


@scenario
def faults__a_storm_of_errors_loses_nothing(w):
    """Every other request fails. Some of the writes that fail have been applied."""
    faults = itertools.cycle([429, None, 500, None, "lost", None, 503, None, 504, None])

    def storm(relay):
        fault = next(faults)
        if fault == "lost":
            return relay.forward(lose_reply=True)
        return fault and relay.answer(fault)

    for i in range(5):
        w.create(node(f"n{i}"))
    with HttpProxy(w.cluster, storm) as proxy:
        controller = w.serve(kubeconfig=kubeconfig(w, proxy))
        asked = [w.ask(f"job{i}", 4) for i in range(12)]
        check(wait_for(lambda: w.granted() >= 2, 60), "nothing was granted during the storm")
        proxy.rule = lambda _: False
        for one in asked:
            w.expect(one, lambda obj: verdict(obj) is not None, True, 60)
        wait_for(lambda: w.granted() >= 5, TIMEOUT)
        check(w.granted() == 5, f"{w.granted()} requests were granted 5 nodes")
        stop(controller)


@scenario
def faults__a_write_whose_reply_is_lost_is_not_sent_blindly_again(w):
    lost = []

    def rule(relay):
        if is_verdict(relay) and not lost:
            lost.append(relay.body)
            return relay.forward(lose_reply=True)
        return False

    with HttpProxy(w.cluster, rule) as proxy:
        controller = begin(w, kubeconfig=kubeconfig(w, proxy))
        await_metric(controller, "provreq_write_errors_total", 1, code=0,
                     resource="provisioningrequests")
        one_cpu_is_left(w, controller)


@scenario
def faults__silent_connections_are_replaced(w):
    with TcpProxy(w.cluster) as proxy:
        controller = begin(w, config=QUICK_CONFIG, kubeconfig=kubeconfig(w, proxy))
        check(len(proxy.connections) <= 4, f"it opened {len(proxy.connections)} connections")
        proxy.silence()
        await_log(w, "the connection is silent")
        one_cpu_is_left(w, controller)


@scenario
def faults__an_expired_token_is_read_again(w):
    def accept(name):
        def rule(relay):
            if relay.headers["Authorization"] == f"Bearer {name}":
                relay.headers.replace_header("Authorization",
                                             f"Bearer {w.cluster.controller_token}")
        return rule

    token = w.cluster.dir / "rotating-token"
    token.write_text("secret-one")
    with HttpProxy(w.cluster, accept("secret-one")) as proxy:
        controller = begin(w, kubeconfig=kubeconfig(w, proxy, {"tokenFile": str(token)}),
                           options=["--log-level=debug"])
        proxy.rule = accept("secret-two")
        await_log(w, "does not accept the credentials")
        token.write_text("secret-two")
        one_cpu_is_left(w, controller)
    check("secret-" not in w.log(), "a token was logged")


@scenario
def faults__a_request_made_again_gets_no_verdict_of_the_old_one(w):
    """The swap happens while the grant for the old one is on its way."""
    swapped = []

    def rule(relay):
        if is_verdict(relay) and not swapped:
            w.delete(request("job", {}))
            swapped.append(w.create(request("job", {"job": 5})))

    w.create(node("n0"))
    with HttpProxy(w.cluster, rule) as proxy:
        controller = w.serve(kubeconfig=kubeconfig(w, proxy))
        w.ask("job", 4)
        check(wait_for(lambda: swapped, TIMEOUT), "nothing was written")
        w.verdict(swapped[0], "refused")
        w.verdict(w.ask("next", 4), "granted")
        stop(controller)


if __name__ == "__main__":
    main(__doc__)
