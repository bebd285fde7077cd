"""Identifying among more speakers than a calibration can vouch for."""

import pytest

from segvox.pipeline.system import System
from segvox.pipeline.system.answers import Answer, Identification, Match


@pytest.mark.parametrize(("n_speakers", "speaker"), [(2, "0"), (2000, None)])
def test_a_rule_that_would_accept_most_strangers_only_ranks(exported, n_speakers, speaker):
    calibration = System(exported).calibration
    answer = Answer((), "", calibration, calibration.at_rate(None, n_speakers), ())
    matches = [Match(str(n), 1e4 - n, 1.0, False, True) for n in range(n_speakers)]
    found = Identification.of(matches, answer, by_default_rule=True)
    assert (found.speaker, found.ranking[0].speaker) == (speaker, "0")
    assert f"among {n_speakers:,} speakers" in found.warnings[0]
    assert str(found).startswith("Identified" if speaker else "No decision")
