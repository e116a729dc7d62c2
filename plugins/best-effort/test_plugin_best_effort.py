"""best-effort, under both of its class names, on simulated node groups."""

import unittest

from class_kit import PART, WHOLE, ClassCase
from plugin_kit import ask, details, objects


class BestEffortTest(ClassCase):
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

    def test_only_the_granted_places_can_go_unused(self):
        got = self.decide(ask("job", 20, class_name=PART), "max = 2;", wait="20m")
        self.assertIn("12 of 12 places went unused",
                      objects.condition(got, "BookingExpired")["message"])


if __name__ == "__main__":
    unittest.main()
