"""NIST's summed conditions are known by the names of their lists, or by their keys."""

import nist_trees
import pytest

from segvox.stages.layouts import nist
from segvox.stages.layouts.source import Options


@pytest.mark.parametrize(
    ("training", "index", "voices"),
    [
        ("short2", "short2-summed", ("", "2")),
        ("3summed", "3summed-short3", ("2", "")),
        ("3conv2w", "3conv2w-1conv2w.male", ("2", "2")),
        ("3convs", "3convs-1side", ("2", "")),
        ("8conv", "8conv-core", ("", "")),
        ("3conv", "3conv-core", ("", "")),
    ],
)
def test_a_lists_name_says_which_side_is_summed(tmp_path, training, index, voices):
    lists = {f"{training}.trn": ["1 a.sph,b.sph"], f"{index}.ndx": ["1 m c.sph"]}
    folder = nist_trees.write(tmp_path, lists, ["a.sph", "b.sph", "c.sph"])
    found = {(row.role, row.voices) for row in nist.read(folder, "", Options()).rows}
    assert found == {*zip(("enrol", "test"), voices, strict=True)}


def test_the_key_of_2004_says_it_too(tmp_path):
    lists = {"a.ndx": ["1 m xx.sph", "1 m yy.sph"], "key.txt": ["xx X1 1", "xx X2 2", "yy A 1"]}
    folder = nist_trees.write(tmp_path, lists, ["xx.sph", "yy.sph", "1.sph"])
    rows = nist.read(folder, "", Options(key_columns=("segment=1,speaker=3",))).rows
    assert {row.utterance: row.voices for row in rows} == {"1": "", "xx": "2", "yy": ""}
