"""What a loaded system holds between calls changes no answer."""

import shutil
from pathlib import Path

from segvox.pipeline.system import System

SPECIMEN = Path(__file__).with_name("format-2") / "compensated"
TEST = SPECIMEN.with_name("test.flac")


def test_an_unusable_member_of_the_cohort_shifts_no_others_values():
    scoring = System(SPECIMEN)._scoring
    key = next(iter(scoring.names))
    memory = {(key, ("bad",)): None, (key, ("good",)): {"vector": [1.0]}}
    assert scoring.restored(*scoring.saved_form(memory)) == memory


def test_verifying_and_identifying_in_turn_give_the_scores_of_a_fresh_system(tmp_path):
    system = System(shutil.copytree(SPECIMEN, tmp_path / "system"))
    system.enrol("other", TEST)
    alone = {name: system.verify(name, TEST).score for name in ("speaker", "other")}
    assert {each.speaker: each.score for each in system.identify(TEST).ranking} == alone
