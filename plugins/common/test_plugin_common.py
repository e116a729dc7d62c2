"""What the bundled classes share: node_selector, unneeded nodes, and unused places."""

import unittest

from class_kit import ATOMIC, CHECK, PART, PLUGINS, WHOLE, ClassCase
from plugin_kit import ask, class_entry, config, details, objects

CLASSES = (CHECK, ATOMIC, WHOLE, PART)
SELECTOR = 'node_selector = ["example.com/pool=gpu", "tier="];'
SELECTED = {"example.com/pool": "gpu", "tier": ""}
UNNEEDED = {"key": "DeletionCandidateOfClusterAutoscaler", "value": "1893499200",
            "effect": "PreferNoSchedule"}


class CommonTest(ClassCase):
    def test_free_room_needs_no_wait(self):
        for name in (ATOMIC, WHOLE, PART):
            got = self.decide(ask("job", 4, class_name=name), "max = 9;")
            self.assert_answer(got, "granted", "CapacityIsFound")

    def test_a_whole_job_past_the_maximum_is_refused(self):
        for name in (ATOMIC, WHOLE):
            got = self.decide(ask("job", 13, class_name=name, minCount="1"), "max = 2;")
            self.assert_answer(got, "refused", "CapacityIsNotFound", "maximum size of 2")

    def node_chosen(self, name, count, *groups, **settings):
        got = self.decide(ask("job", count, class_name=name, topologyKey=objects.HOSTNAME),
                          *groups, **settings)
        self.assert_answer(got, "granted")
        return details(got)["topologyValue"]

    def test_the_selector_needs_every_label(self):
        nodes = [objects.node("n2", labels={"example.com/pool": "gpu"}),
                 objects.node("n3", labels={**SELECTED, "example.com/pool": "cpu"})]
        for name in CLASSES:
            with self.subTest(name):
                got = self.decide(ask("job", 1, class_name=name), more=nodes, options=SELECTOR)
                self.assert_answer(got, "refused", message="with example.com/pool=gpu,tier=.")
                more = [*nodes, objects.node("n4", "8", labels=SELECTED)]
                self.assertEqual(self.node_chosen(name, 4, more=more, options=SELECTOR), "n4")

    def test_the_selector_holds_for_new_nodes(self):
        other = 'max = 9; priority = 1; labels = ["rack=r1"];'
        selected = 'max = 9; labels = ["rack=r2", "example.com/pool=gpu", "tier="];'
        for name in (ATOMIC, WHOLE, PART):
            with self.subTest(name):
                job = ask("job", 4, class_name=name, topologyKey="rack")
                self.assert_answer(self.decide(job, other, wait="3m", options=SELECTOR), "refused")
                got = self.decide(job, other, selected, wait="3m", options=SELECTOR)
                self.assert_answer(got, "granted", "CapacityIsProvisioned")
                self.assertEqual(details(got)["topologyValue"], "r2")

    def test_a_bad_selector_names_its_line(self):
        for plugin in PLUGINS:
            for value, words in [('"a=b"', "a list"), ("[1]", "text in quotes"),
                                 ('["a"]', "key=value"), ('["=b"]', "key=value"),
                                 ('["a!=b"]', "key=value"), ('["a=b,c=d"]', "not a label's value"),
                                 ('["a=b", "a=c"]', "repeats")]:
                self.write("bad.conf", config(class_entry(plugin, f"node_selector = {value};")))
                result = self.provreq("check-config", "-c", "bad.conf")
                self.assertNotEqual(result.returncode, 0, value)
                self.assertRegex(result.stderr, f"bad.conf:2: .*node_selector.*{words}")

    def test_an_unneeded_node_comes_last_but_before_a_new_one(self):
        other = {**UNNEEDED, "key": "other"}
        for name in CLASSES:
            with self.subTest(name):
                for taints, node in [([other], "n0"), ([other, UNNEEDED], "n1")]:
                    tight = objects.node("n0", "2", taints=taints)
                    self.assertEqual(self.node_chosen(name, 2, more=[tight]), node)
                large = objects.node("n0", "8", taints=[UNNEEDED])
                got = self.decide(ask("job", 12, class_name=name), "max = 9;", more=[large])
                self.assert_answer(got, "granted", "CapacityIsFound")

    def test_the_end_says_how_many_places_went_unused(self):
        for name in CLASSES:
            got = self.decide(ask("job", 3, class_name=name), wait="11m")
            self.assertEqual(objects.condition(got, "BookingExpired")["message"],
                             "The booking's time is up. 3 of 3 places went unused.")


if __name__ == "__main__":
    unittest.main()
