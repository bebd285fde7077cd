"""Users' stores stay true: the same key has the same result, and the same result keeps its key."""

import pytest
from built_in_classes import computations
from golden import entries

from segvox.cluster.keys import tag_of
from segvox.stages.items import PairScorer, Training

TOLERANCE = 1e-3  # of an array's root mean square, which allows for other processors' rounding
NOISE = 1e-6  # for arrays that are zero but for rounding
ADD = "in tests/, run `python -m golden.entries`"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return entries.computed(tmp_path_factory.mktemp("golden"))


@pytest.fixture(scope="module")
def pairs(found):
    return {name: (old, found[name]) for name, old in entries.recorded().items() if name in found}


def agree(old, new):
    return old.keys() == new.keys() and all(
        new[name][0] == count
        and new[name][1:] == pytest.approx(rest, abs=TOLERANCE * rest[0] + NOISE)
        for name, (count, *rest) in old.items()
    )


def test_no_result_moves_unless_a_version_is_raised(pairs):
    moved = [name for name, (old, new) in pairs.items() if not agree(old["arrays"], new["arrays"])]
    assert not moved, f"if this is meant, raise the first one's `version`; then, {ADD}"


def test_no_key_changes(pairs):
    changed = [name for name, (old, new) in pairs.items() if old["keys"] != new["keys"]]
    assert not changed, "keep tags and the names of fields, and declare new fields with `added`"


def test_no_tag_is_renamed(found):
    def without_versions(names):
        return {tuple(name.split()[:2]) for name in names}

    assert not without_versions(entries.recorded()) - without_versions(found)


def test_every_result_has_an_entry(found):
    assert not found.keys() - entries.recorded().keys(), ADD


def test_every_stored_computation_is_tried(found):
    stored = {
        tag_of(kind)
        for kind in computations()
        if issubclass(kind, Training | PairScorer) or getattr(kind, "kept", False)
    }
    untried = stored - {name.split()[1] for name in found}
    assert not untried, f"add a stage that uses each to a recipe in tests/golden; then, {ADD}"
