"""What only large runs and systems meet, with the limits lowered so that a tiny one does."""

import numpy as np
import pytest
from golden.test_references import SEGMENTAL, runner_of

from segvox.stages.engine import tasks, tiles


@pytest.mark.parametrize(
    ("module", "limit", "value"), [(tasks, "PACK_BYTES", 1000), (tiles, "MOST_VALUES", 2)]
)
def test_work_in_several_parts_gives_the_same_scores(module, limit, value, tmp_path, monkeypatch):
    def scores(name):
        (tmp_path / name).mkdir()
        runner = runner_of(SEGMENTAL, tmp_path / name)
        runner.run()
        return runner.scores["ratio"]

    whole = scores("whole")
    monkeypatch.setattr(module, limit, value)
    np.testing.assert_allclose(scores("parts"), whole, rtol=1e-6)
