#!/usr/bin/env python3
"""A request's lifecycle, as users see it."""

from controlplane import address, wait_for
from objects import (
    GPU,
    REQUESTS,
    condition,
    container,
    node,
    pod,
    pod_template,
    request,
    shape,
)
from world import (
    TAKEOVER,
    TIMEOUT,
    ago,
    check,
    main,
    scenario,
)


@scenario
def core__first_is_booked_second_waits(w):
    w.create(node("n0"))
    w.serve()
    first = w.ask("first", 4)
    w.reason(first, "Provisioned", "CapacityIsFound")
    w.reason(first, "Accepted", "Accepted")
    w.reason(w.ask("second", 1), "Provisioned", "CapacityIsNotFound")


@scenario
def core__booking_ends_after_ten_minutes(w):
    w.create(node("n0"))
    first = w.ask("first", 4, since=ago(minutes=9, seconds=50))
    second = w.ask("second", 4)
    w.serve()
    w.verdict(second, "refused")
    w.reason(first, "BookingExpired", "CapacityReservationTimeExpired")
    w.verdict(first, "granted")
    w.verdict(second, "granted", 75)


@scenario
def core__no_retry_fails_at_once(w):
    w.create(node("n0"))
    w.serve()
    w.reason(w.ask("once", 5, noRetry="true"), "Failed", "CapacityIsNotFound")
    w.verdict(w.ask("again", 5, noRetry="false"), "refused")
    w.verdict(w.ask("fits", 4, noRetry="true"), "granted")


def consume(w, pods):
    w.create(node("n0", "8"))
    w.serve()
    first = w.ask("first", 4)
    w.verdict(first, "granted")
    for i in range(pods):
        w.create(pod(f"p{i}", shape("1"), "n0", consumes="first"))
    w.sync()
    w.verdict(w.ask("second", 4), "granted")
    w.verdict(w.ask("third", 1), "refused")
    return first


@scenario
def core__consumed_booking_ends(w):
    w.reason(consume(w, 4), "BookingExpired", "CapacityBookingConsumed")


@scenario
def core__partly_consumed_booking_counts_once(w):
    check(not condition(w.get(consume(w, 3)), "BookingExpired"), "the booking ended early")


@scenario
def core__freed_room_goes_to_the_oldest_at_once(w):
    """The first retry by the clock would come after a minute."""
    w.create(node("n0"))
    blocker = w.create(pod("blocker", shape("4"), "n0"))
    w.serve()
    waiting = []
    for name in ("m", "z", "a"):
        waiting.append(w.ask(name, 4))
        w.verdict(waiting[-1], "refused")
        # Creation times are in whole seconds.
        wait_for(lambda: ago() > waiting[-1]["metadata"]["creationTimestamp"], TIMEOUT)
    w.delete(blocker)
    w.verdict(waiting[0], "granted")
    w.delete(waiting[0])
    w.verdict(waiting[1], "granted")
    w.verdict(waiting[2], "refused")


@scenario
def core__template_may_come_late(w):
    w.create(node("n0"))
    w.serve()
    early = w.create(request("early", {"late": 1}))
    w.reason(early, "Accepted", "Accepted")
    w.create(pod_template("late", shape("1")))
    w.verdict(early, "granted")


@scenario
def core__deadline_is_kept(w):
    w.create(node("n0"))
    w.serve()
    w.reason(w.ask("hopeless", 5, ValidUntilSeconds="4"), "Failed", "Expired")


@scenario
def core__refusal_names_its_cause(w):
    w.create(node("n0", extra={GPU: "2"}))
    w.serve()
    asked = w.ask("gpus", 3, shape(containers=[container({GPU: "1"}, {GPU: "1"})]))
    w.verdict(asked, "refused")
    message = condition(w.get(asked), "Provisioned")["message"]
    check(GPU in message and "2 of 3" in message, f"the message is: {message}")


@scenario
def core__lost_room_is_reported(w):
    w.create(node("n0"))
    w.serve()
    asked = w.ask("first", 1, shape("4"))
    w.verdict(asked, "granted")
    w.create(pod("non-owner", shape("1"), "n0"))
    w.reason(asked, "BookingExpired", "CapacityLost")


@scenario
def core__only_own_old_requests_are_collected(w):
    w.create(node("n0"))
    own = w.ask("own", 1, since=ago(days=8))
    foreign = w.ask("foreign", 1, class_name="queued.example.com", since=ago(days=8))
    w.serve()
    check(wait_for(lambda: not w.cluster.exists(address(own)), TIMEOUT), "own was kept")
    w.sync()
    check(w.cluster.exists(address(foreign)), "another controller's request was deleted")
    check(w.get(foreign) == foreign, "another controller's request was changed")


@scenario
def core__booking_survives_a_kill(w):
    w.create(node("n0"))
    controller = w.serve()
    w.verdict(w.ask("first", 3), "granted")
    w.cluster.kill(controller)
    second, third = w.ask("second", 2), w.ask("third", 1)
    w.serve()
    w.verdict(second, "refused", TAKEOVER)
    w.verdict(third, "granted")


@scenario
def core__outlives_the_api_server(w):
    w.create(node("n0"))
    w.serve()
    w.verdict(w.ask("first", 3), "granted")
    w.cluster.kill(w.cluster.apiserver)
    w.cluster.start_apiserver()
    wait_for(lambda: w.cluster.exists(REQUESTS), TIMEOUT)
    w.verdict(w.ask("second", 2), "refused", 60)
    w.verdict(w.ask("third", 1), "granted")


if __name__ == "__main__":
    main(__doc__)
