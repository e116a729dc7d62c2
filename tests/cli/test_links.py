"""Every link between the manual's pages leads to a file, and to a heading in it."""

import re
import unittest

from program import ROOT

PAGES = [ROOT / "README", *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/**/*.md")]


def prose(path):
    return re.sub(r"^ *```.*?^ *```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(path):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


class Links(unittest.TestCase):
    def test_no_link_is_broken(self):
        links = [(page, link) for page in PAGES
                 for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))]
        self.assertTrue(links)
        self.assertEqual([f"{page.relative_to(ROOT)}: {link}" for page, link in links
                          if not leads_somewhere(page, link)], [])
