#!/usr/bin/env python3
"""A running controller: leases and hand-over, reloading, and Events."""

import signal
import socket

from controlplane import NAMESPACE, wait_for
from objects import CHECK_CAPACITY, node, pod_template, request, resource, shape, verdict
from probes import (
    LEASES,
    QUICK_CONFIG,
    await_log,
    await_metric,
    await_ready,
    kubeconfig,
    metric,
    stop,
)
from proxies import HttpProxy
from world import CORE_CONFIG, TIMEOUT, check, main, scenario

LEASE = resource("coordination.k8s.io/v1", "Lease", "provreq", NAMESPACE)
EVENTS = "/apis/events.k8s.io/v1/namespaces/default/events"
OTHER_CLASS = 'classes = ( { prefix = "other."; plugin = "check-capacity"; } );\n'


def leader_and_standby(w, config):
    w.create(node("n0"))
    leader = w.serve(config)
    w.verdict(w.ask("first", 3), "granted")
    standby = w.serve(config)
    await_ready(standby)
    await_log(w, "standing by")
    return leader, standby


@scenario
def lease__sigterm_hands_over_without_waiting(w):
    """The Lease would outlast the test's timeout."""
    config = CORE_CONFIG + 'timings = { lease_duration = "10m"; };\n'
    leader, standby = leader_and_standby(w, config)
    stop(leader)
    w.verdict(w.ask("second", 2), "refused")
    w.verdict(w.ask("third", 1), "granted")
    stop(standby)
    check(not w.get(LEASE)["spec"].get("holderIdentity"), "the Lease was not released")


@scenario
def lease__a_grant_that_never_left_does_not_hold_up_the_hand_over(w):
    w.create(node("n0"))
    with HttpProxy(w.cluster, lambda r: "/status" in r.path and r.answer(429, 30)) as proxy:
        leader = w.serve(kubeconfig=kubeconfig(w, proxy))
        asked = w.ask("job", 4)
        await_metric(leader, "provreq_write_errors_total", 1, code=429)
        stop(leader)
    check(not w.get(LEASE)["spec"].get("holderIdentity"), "the Lease was not released")
    w.serve()
    w.verdict(asked, "granted")


@scenario
def lease__a_paused_leader_writes_nothing_when_it_wakes(w):
    leader, standby = leader_and_standby(w, QUICK_CONFIG)
    written = metric(leader, "provreq_writes_total", resource="provisioningrequests")
    leader.send_signal(signal.SIGSTOP)
    asked = [w.ask(name, 1) for name in ("second", "third")]
    await_metric(standby, "provreq_leader", 1)
    leader.send_signal(signal.SIGCONT)
    await_metric(leader, "provreq_leader", 0)
    w.verdict(asked[0], "granted")
    w.verdict(asked[1], "refused")
    check(metric(leader, "provreq_writes_total", resource="provisioningrequests") == written
          and not metric(leader, "provreq_write_errors_total", resource="provisioningrequests"),
          "the old leader wrote")
    stop(standby)
    await_metric(leader, "provreq_leader", 1)
    stop(leader)


@scenario
def lease__a_deleted_or_unlabelled_lease_is_restored(w):
    w.create(node("n0"))
    w.create({**LEASE, "spec": {}})
    controller = w.serve()
    w.verdict(w.ask("first", 1), "granted")
    w.delete(LEASE)
    w.verdict(w.ask("second", 1), "granted")
    check(wait_for(lambda: w.cluster.call("GET", LEASES)["items"], TIMEOUT), "there is no Lease")
    stop(controller)


@scenario
def lease__alone_only_while_no_other_shard_lives(w):
    w.create(node("n0"))
    first = w.serve(QUICK_CONFIG, "a-")
    await_metric(first, "provreq_alone", 1)
    elsewhere = w.serve(QUICK_CONFIG, "b.", w.cluster.kubeconfig)  # in another namespace
    w.verdict(w.ask("job", 1, class_name="b." + CHECK_CAPACITY), "granted")
    check(not metric(first, "provreq_alone") and not metric(elsewhere, "provreq_alone"),
          "one of two says that it is alone")
    w.cluster.kill(elsewhere)
    await_metric(first, "provreq_alone", 1)
    stop(first)


@scenario
def reload__classes_come_and_go_and_bookings_stay(w):
    w.create(node("n0"))
    controller = w.serve()
    w.verdict(w.ask("first", 3), "granted")
    early = w.ask("early", 2, class_name="other.example.com")
    controller.config.write_text(OTHER_CLASS + 'timings = { silence_limit = "20s"; };\n')
    controller.send_signal(signal.SIGHUP)
    w.verdict(early, "refused")
    await_log(w, "timings has changed, which needs a restart")
    dropped = w.ask("dropped", 1)
    w.verdict(w.ask("fits", 1, class_name="other.example.com"), "granted")
    check(w.get(dropped) == dropped, "a class that is gone was still served")
    stop(controller)


@scenario
def reload__a_bad_file_leaves_the_old_one_in_force(w):
    w.create(node("n0"))
    controller = w.serve()
    await_ready(controller)
    for count, text in enumerate(["classes = (", OTHER_CLASS.replace("check-capacity", "gone")]):
        controller.config.write_text(text)
        controller.send_signal(signal.SIGHUP)
        await_metric(controller, "provreq_config_reloads_total", count + 1, result="error")
        w.verdict(w.ask(f"job{count}", 1), "granted")
    await_log(w, f"keeping the old configuration: {controller.config}:1")
    stop(controller)


@scenario
def reload__a_swapped_config_map_is_noticed(w):
    """The files are laid out as the kubelet does it."""
    mount = w.cluster.dir / "mount"
    for version, text in (("..one", CORE_CONFIG), ("..two", OTHER_CLASS)):
        (mount / version).mkdir(parents=True)
        (mount / version / "provreq.conf").write_text(text)
    (mount / "..data").symlink_to("..one")
    (mount / "provreq.conf").symlink_to("..data/provreq.conf")
    w.create(node("n0"))
    controller = w.serve(options=[f"--config={mount}/provreq.conf"])
    await_ready(controller)
    (mount / "..new").symlink_to("..two")
    (mount / "..new").replace(mount / "..data")
    w.verdict(w.ask("job", 1, class_name="other.example.com"), "granted")
    stop(controller)


@scenario
def start__a_taken_port_that_was_asked_for_is_an_error(w):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        check(w.serve(options=[f"--listen={address}"]).wait(TIMEOUT) == 2, "it went on")
    await_log(w, address)


@scenario
def events__tell_each_transition(w):
    def told():
        return {(e["regarding"]["uid"], e["type"], e["reason"])
                for e in w.cluster.call("GET", EVENTS)["items"]}

    w.create(node("n0"))
    controller = w.serve()
    granted, refused = w.ask("g" * 253, 4), w.ask("refused", 5, noRetry="true")
    want = {(granted["metadata"]["uid"], "Normal", "CapacityIsFound"),
            (refused["metadata"]["uid"], "Warning", "CapacityIsNotFound")}
    check(wait_for(lambda: want <= told(), TIMEOUT), f"the Events are {told()}")
    stop(controller)


@scenario
def events__wait_for_verdicts(w):
    """While the last verdict is held up, the Events of the others must not be sent."""
    events_meanwhile = []

    def lease_writes():
        return sum(method == "PUT" and "/leases/" in path for method, path in proxy.seen)

    def rule(relay):
        if "/job9/status" in relay.path and not events_meanwhile:
            await_metric(w.children[0], "provreq_verdicts_total", 9)
            # A renewal of the Lease shows that the loop has run well past the Events' quiet time.
            renewals = lease_writes()
            wait_for(lambda: lease_writes() > renewals + 1, TIMEOUT)
            events_meanwhile.append([path for _, path in proxy.seen if "/events" in path])

    w.create(node("n0"))
    w.create(pod_template("pod", shape("1")))
    asked = [w.create(request(f"job{i}", {"pod": 1})) for i in range(10)]
    with HttpProxy(w.cluster, rule) as proxy:
        controller = w.serve(kubeconfig=kubeconfig(w, proxy))
        w.expect(asked[-1], lambda obj: verdict(obj) is not None, True)
        check(events_meanwhile == [[]], f"it sent {events_meanwhile}")
        check(wait_for(lambda: len(w.cluster.call("GET", EVENTS)["items"]) >= 10, TIMEOUT),
              "the Events never came")
        stop(controller)


if __name__ == "__main__":
    main(__doc__)
