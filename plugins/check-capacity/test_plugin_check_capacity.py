"""check-capacity books ready nodes, for all pods or for none."""

import unittest

from class_kit import CHECK, ClassCase
from plugin_kit import ask, details


class CheckCapacityTest(ClassCase):
    def test_it_grants_what_fits(self):
        got = self.decide(ask("job", 4, class_name=CHECK))
        self.assert_answer(got, "granted", "CapacityIsFound", "Room is booked for 4 pods.")

    def test_it_books_no_part_and_buys_nothing(self):
        got = self.decide(ask("job", 5, class_name=CHECK, minCount="1"), "max = 9;", wait="5m")
        self.assert_answer(got, "refused", "CapacityIsNotFound")
        self.assertNotIn("provreq.record", details(got))


if __name__ == "__main__":
    unittest.main()
