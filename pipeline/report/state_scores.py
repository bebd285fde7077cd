"""Splitting a sample of trials' likelihood ratios by state (Liu, 9.4)."""

import numpy as np

from ...kernels.evaluation.analyses import state_ratios
from ...kernels.scoring import statistics_vector
from ...stages.products import statistics_from
from ...stages.ubm.adaptation import SpeakerModels
from ...stages.ubm.inner_products import ModelVectors
from ...stages.work import Work
from ..results.assessment import Assessment
from .model_figures import StateScores
from .score_figures import evenly

MOST_TESTS, FEWEST_TESTS = 200, 20
MOST_VALUES = 1_200_000  # states x features x tests, which bounds the time and the memory


def score_states(speakers: SpeakerModels, assessment: Assessment, work: Work) -> StateScores | None:
    """Splits scores on the background's alignment, or gives None without usable targets."""
    if not assessment.curves:
        return None
    pairs, states = work.data.trials, speakers.background.states
    is_target = assessment.trials["target"].to_numpy()
    count = min(max(MOST_VALUES // states.midpoints.size, FEWEST_TESTS), MOST_TESTS)
    targets = evenly(np.flatnonzero(is_target), count)
    columns = np.unique(pairs.columns[targets])
    on_tests = np.flatnonzero(np.isin(np.arange(len(pairs.tests)), columns)[pairs.columns])
    rows = np.unique(pairs.rows[[*targets, *evenly(on_tests[~is_target[on_tests]], count)]])
    vectors = ModelVectors(speakers, speakers.evidence.search.weight_scale)
    models = dict(zip(rows, work.values(vectors, [pairs.models[i] for i in rows]), strict=True))
    statistics = work.values(speakers.evidence, [pairs.tests[i] for i in columns])
    models = {row: model["vector"] for row, model in models.items() if model}
    tests = {i: statistics_from(test) for i, test in zip(columns, statistics, strict=True) if test}
    chosen = on_tests[
        np.isin(pairs.rows[on_tests], [*models]) & np.isin(pairs.columns[on_tests], [*tests])
    ]
    if not is_target[chosen].any():
        return None
    trials = np.zeros((2, len(models), len(tests)))  # targets, then non-targets
    places = np.searchsorted([*models], pairs.rows[chosen])
    classes = np.where(is_target[chosen], 0, 1)
    trials[classes, places, np.searchsorted([*tests], pairs.columns[chosen])] = 1
    frames = np.array([test.frames for test in tests.values()])
    left = np.array([*models.values()])
    right = np.array([statistics_vector(test, speakers.adapted) for test in tests.values()])
    ratios = [state_ratios(left, right, own * frames.sum(axis=1), states) for own in trials]
    counts = trials.sum(axis=(1, 2)).astype(int)
    basis = f"A sample of {counts[0]:,} target and {counts[1]:,} non-target trials."
    return StateScores(np.array(ratios), trials.sum(axis=1) @ frames, basis)
