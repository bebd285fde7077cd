"""The page of figures has a place for each table that its benchmark writes."""

import re
import shutil

from figures import PAGE, PARTS, marker
from pages import END, markdown, rewrite


def test_the_pages_markers_are_the_scripts_parts():
    comments = re.findall(r"<!--.*?-->", PAGE.read_text("utf-8"))
    assert comments == [comment for part in PARTS for comment in (marker(part), END)]


def test_a_table_replaces_only_the_last_one_of_its_part(tmp_path):
    page = shutil.copyfile(PAGE, tmp_path / "figures.md")
    rewrite(page, marker("busy"), "the last table")
    before = page.read_text("utf-8")
    rewrite(page, marker("busy"), markdown([("a", "b"), ("1",)]))
    table = "| a | b |\n| --- | --- |\n| 1 |  |"
    assert page.read_text("utf-8") == before.replace("the last table", table)
    assert all(marker(part) in before for part in PARTS)
