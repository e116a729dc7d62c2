"""The two scale-up plugins, on simulated node groups."""

import unittest

from plugin_kit import PluginCase, ask, class_entry, config, details, minutes_to, objects

ATOMIC = "atomic-scale-up.autoscaling.x-k8s.io"
WHOLE = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
PART = "best-effort.autoscaling.x-k8s.io"
CLASSES = config(class_entry("atomic-scale-up", prefix="atomic-scale-up."),
                 class_entry("best-effort", prefix="best-effort"))
CLUSTER = [objects.node("n1"), objects.pod_template("pod", objects.shape()),
           objects.pod_template("vast", objects.shape("100"))]


class ScaleUpTest(PluginCase):
    def decide(self, request, *groups, wait="1s", more=()):
        """Every node takes four pods. New ones boot in 2m, or are given up at 5m."""
        listed = ", ".join(f'{{ name = "g{index}"; cpu = "4"; memory = "16Gi"; boot_time = "2m"; '
                           f'provision_time = "5m"; {group} }}'
                           for index, group in enumerate(groups))
        text = f'{CLASSES}node_groups = {{ provider = "simulated"; groups = ( {listed} ); }};'
        return self.plan(text, [*CLUSTER, *more, request], "--for", wait)["job"]

    def test_free_room_needs_no_wait(self):
        for name in (ATOMIC, WHOLE, PART):
            got = self.decide(ask("job", 4, class_name=name), "max = 9;")
            self.assert_answer(got, "granted", "CapacityIsFound")

    def test_atomic_counts_its_nodes_and_books_from_the_grant(self):
        job = ask("job", 20, class_name=ATOMIC)
        got = self.decide(job, "max = 9; stock = 3;", wait="3m")
        self.assert_answer(got, "refused", "WaitingForNodes", "3 of 4 nodes ready")
        got = self.decide(job, "max = 9;", wait="20m")
        self.assert_answer(got, "granted", "CapacityIsProvisioned")
        self.assertEqual(minutes_to(got, "Provisioned"), 2)
        self.assertEqual(minutes_to(got, "BookingExpired"), 12)

    def test_atomic_tries_the_next_group_at_once(self):
        got = self.decide(ask("job", 20, class_name=ATOMIC), "max = 9; stock = 3; priority = 1;",
                          "max = 9;", wait="9m")
        self.assert_answer(got, "granted", "CapacityIsProvisioned")
        self.assertEqual(minutes_to(got, "Provisioned"), 7)

    def test_atomic_with_no_retry_fails_instead(self):
        got = self.decide(ask("job", 20, class_name=ATOMIC, noRetry="true"),
                          "max = 9; stock = 3; priority = 1;", "max = 9;", wait="9m")
        self.assert_answer(got, "failed", "CapacityIsNotFound", "did not all come")

    def test_a_whole_job_past_the_maximum_is_refused(self):
        for name in (ATOMIC, WHOLE):
            got = self.decide(ask("job", 13, class_name=name, minCount="1"), "max = 2;")
            self.assert_answer(got, "refused", "CapacityIsNotFound", "maximum size of 2")

    def test_best_effort_does_not_wait_for_nodes(self):
        got = self.decide(ask("job", 12, class_name=WHOLE), "max = 2; stock = 0;")
        self.assert_answer(got, "granted", "CapacityIsProvisioned")
        self.assertNotIn("grantedCounts", details(got))

    def test_min_count(self):
        for least, verdict, words in [("12", "granted", "12 of 20"),
                                      ("13", "refused", "12 can be had in all, and minCount is 13"),
                                      ("0", "failed", "minCount"), ("21", "failed", "minCount"),
                                      ("half", "failed", "minCount")]:
            with self.subTest(least):
                got = self.decide(ask("job", 20, class_name=PART, minCount=least), "max = 2;")
                self.assert_answer(got, verdict, message=words)

    def test_granted_counts_has_every_pod_set(self):
        got = self.decide(objects.request("job", {"vast": 1, "pod": 6}, PART), "max = 2;")
        self.assertEqual(details(got)["grantedCounts"], "0,6")
        self.assert_answer(self.decide(ask("job", 1, "vast", PART), "max = 2;"), "refused")

    def test_the_topology_value_of_new_nodes(self):
        got = self.decide(ask("job", 8, class_name=WHOLE, topologyKey="rack"),
                          'max = 1; labels = ["rack=r1"];', 'max = 2; labels = ["rack=r2"];')
        self.assertEqual(details(got)["topologyValue"], "r2")

    def test_a_hostname_is_told_once_its_node_exists(self):
        job = ask("job", 4, "pinned", ATOMIC, topologyKey=objects.HOSTNAME)
        pinned = objects.pod_template("pinned", objects.shape(nodeSelector={"new": "yes"}))
        group = 'max = 1; labels = ["new=yes"];'
        self.assertNotIn("topologyValue", details(self.decide(job, group, more=[pinned])))
        got = self.decide(job, group, wait="3m", more=[pinned])
        self.assert_answer(got, "granted")
        self.assertRegex(details(got)["topologyValue"], r"^g0[\w.-]+$")


if __name__ == "__main__":
    unittest.main()
