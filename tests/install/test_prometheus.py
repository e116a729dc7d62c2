#!/usr/bin/env python3
"""A real Prometheus scrapes a leader and a standby, and runs the alerts and the dashboard."""

import http.client
import json
import shutil
from urllib.parse import urlencode

from controlplane import ROOT, free_port, wait_for
from objects import node
from world import ATOMIC, SCALE_CONFIG, TIMEOUT, check, main, scenario

MONITORING = ROOT / "conf" / "monitoring"
VARIABLES = {"$job": "provreq", "$resource": "cpu", "$__rate_interval": "1m"}
# Their counters have no series until something goes wrong, or room is held.
MAY_BE_EMPTY = ("_errors_total", "_lost_total", "_failures_total", "_hand_overs_total")


class Prometheus:
    def __init__(self, w, controllers):
        self.port = free_port()
        config = w.cluster.dir / "prometheus.json"
        config.write_text(json.dumps({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(MONITORING / "alerts.yaml")],
            "scrape_configs": [{"job_name": "provreq", "static_configs": [
                {"targets": [f"127.0.0.1:{controller.port}" for controller in controllers]}]}]}))
        w.children.append(w.cluster.spawn("prometheus", [
            "prometheus", f"--config.file={config}", f"--storage.tsdb.path={w.cluster.dir}/tsdb",
            f"--web.listen-address=127.0.0.1:{self.port}"]))

    def get(self, path, **parameters):
        """A reply's data, or {} while the server is starting."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            reply = connection.getresponse()
            text = reply.read()
        except OSError:
            return {}
        finally:
            connection.close()
        check(reply.status in (200, 503), f"{parameters}: {text}")
        return json.loads(text)["data"] if reply.status == 200 else {}

    def values(self, query):
        return [float(series["value"][1])
                for series in self.get("query", query=query).get("result", [])]

    def expect(self, query, want):
        check(wait_for(lambda: self.values(query) == want, 4 * TIMEOUT, 0.3),
              f"{query}: want {want}, got {self.values(query)}")

    def expect_alerts(self, **want):
        def states():
            return {alert["labels"]["alertname"]: alert["state"]
                    for alert in self.get("alerts")["alerts"]}
        check(wait_for(lambda: states() == want, TIMEOUT, 0.3), f"want {want}, got {states()}")


def dashboard():
    queries = {}
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"]
            for name, value in VARIABLES.items():
                query = query.replace(name, value)
            queries[panel["title"], target["refId"]] = query
    return queries


@scenario
def prometheus__the_dashboard_and_the_alerts_follow_a_run(w):
    only = w.create(node("n0"))
    w.group("spare")
    controllers = [w.serve(SCALE_CONFIG), w.serve(SCALE_CONFIG)]
    prometheus = Prometheus(w, controllers)
    granted = w.ask("fits", 3)
    w.verdict(granted, "granted")
    prometheus.expect("sum(provreq_ready)", [2])
    w.verdict(w.ask("waits", 3), "refused")
    w.verdict(w.ask("too-big", 1000, class_name=ATOMIC), "refused")

    queries = dashboard()
    for query in queries.values():
        found = wait_for(lambda query=query: prometheus.values(query) or
                         any(word in query for word in MAY_BE_EMPTY), TIMEOUT, 0.3)
        check(found, f"no data: {query}")
    # Both replicas count the booking, but the dashboard must show it once.
    prometheus.expect(next(q for q in queries.values() if "booked_resources" in q), [3])
    prometheus.expect(queries["Booked room by namespace", "A"], [3])
    prometheus.expect(queries["Leaders", "A"], [1])
    prometheus.expect_alerts()

    w.delete(only)
    w.reason(granted, "BookingExpired", "CapacityLost")
    prometheus.expect_alerts(ProvreqBookingLost="firing")
    for controller in controllers:
        controller.config.write_text("no configuration")
    prometheus.expect_alerts(ProvreqBookingLost="firing", ProvreqReloadFailed="pending")
    for controller in controllers:
        w.cluster.kill(controller)
    prometheus.expect_alerts(ProvreqBookingLost="firing", ProvreqDown="pending")
    rules = prometheus.get("rules")["groups"][0]["rules"]
    check(all(rule["health"] == "ok" for rule in rules), f"a rule fails: {rules}")


if __name__ == "__main__":
    if shutil.which("prometheus"):
        main(__doc__)
    print("Prometheus ... skipped: ./bootstrap tools installs it")
