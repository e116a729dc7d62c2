"""atomic-scale-up, on simulated node groups."""

import unittest

from class_kit import ATOMIC, ClassCase
from plugin_kit import ask, details, minutes_to, objects


class AtomicScaleUpTest(ClassCase):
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
