import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from segvox.kernels.evaluation import bootstrap
from segvox.kernels.evaluation.fusion import fit_fusion, speaker_folds
from segvox.kernels.evaluation.metrics import COSTS, Costs, ErrorCurve, actual_dcf, cllr

SRE08 = COSTS["sre08"]
tied_scores = st.lists(st.integers(-6, 6), min_size=1, max_size=25).map(
    lambda scores: np.array(scores, float)
)


def rates_at_every_threshold(targets, nontargets):
    thresholds = [*np.unique([*targets, *nontargets]), np.inf]
    return np.array([((targets < t).mean(), (nontargets >= t).mean()) for t in thresholds]).T


@pytest.mark.parametrize(
    ("targets", "nontargets", "expected"),
    [
        ([-0.5, 1, 2, 3], [-3, -2, -1, 0, 1], [2 / 9, 0.25, 0.5, 0.623786, 0.445984]),
        ([1, 3], [0, 2], [0.25, 0.5, 0.5, 1.147637, 0.5]),
        ([0, 0], [0, 0, 0], [0.5, 0.5, 1, 1, 1]),
    ],
)
def test_known_metrics(targets, nontargets, expected):
    scores = np.array(targets, float), np.array(nontargets, float)
    curve = ErrorCurve.of(*scores)
    found = [curve.hull().eer(), curve.eer(), curve.min_dcf(SRE08), cllr(*scores), curve.min_cllr()]
    assert found == pytest.approx(expected, abs=1e-6)


@settings(derandomize=True, deadline=None)
@given(tied_scores, tied_scores)
def test_metrics_equal_their_definitions(targets, nontargets):
    curve = ErrorCurve.of(targets, nontargets)
    miss, false_alarm = rates_at_every_threshold(targets, nontargets)
    assert curve.eer() == pytest.approx(np.interp(0, miss - false_alarm, miss))
    assert curve.min_dcf(SRE08) == pytest.approx((miss + 9.9 * false_alarm).min())
    both = ((miss + 99 * false_alarm).min() + (miss + 199 * false_alarm).min()) / 2
    assert curve.min_dcf(COSTS["sre16"]) == pytest.approx(both)
    assert curve.misses.tolist() == [(targets < t).sum() for t in curve.thresholds]
    assert curve.false_alarms.tolist() == [(nontargets >= t).sum() for t in curve.thresholds]

    priors = np.linspace(0, 1, 4001)[:, None]  # the ROCCH EER is the worst prior's Bayes error
    worst = (priors * miss + (1 - priors) * false_alarm).min(axis=1).max()
    assert curve.hull().eer() == pytest.approx(worst, abs=3e-4)

    labels = np.arange(len(targets) + len(nontargets)) < len(targets)
    posterior = IsotonicRegression().fit_transform([*targets, *nontargets], labels).astype(float)
    with np.errstate(divide="ignore"):
        ratios = np.log(posterior / (1 - posterior) * len(nontargets) / len(targets))
    nats = np.logaddexp(0, -ratios[labels]).mean() + np.logaddexp(0, ratios[~labels]).mean()
    assert curve.min_cllr() == pytest.approx(nats / np.log(4))


def test_actual_cost_uses_the_bayes_threshold():
    assert SRE08.thresholds == pytest.approx([np.log(9.9)])
    cost = actual_dcf(np.array([2.2, 2.3, 5, 6]), np.array([0, 1, 2, 2.29, 2.3]), SRE08)
    assert cost == pytest.approx(1 / 4 + 9.9 / 5)


def test_huge_ratios_do_not_overflow():
    assert cllr(np.array([-1e4]), np.array([-1e4])) == pytest.approx(1e4 / np.log(4))


@pytest.mark.parametrize("targets", [[], [np.nan], [np.inf]])
def test_empty_classes_and_nan_are_refused(targets):
    with pytest.raises(ValueError, match="target scores"):
        ErrorCurve.of(np.array(targets), np.zeros(2))


@pytest.mark.parametrize("costs", [(0, 1, (0.5,)), (1, 1, (1,)), (1, np.nan, (0.5,)), (1, 1, ())])
def test_impossible_costs_are_refused(costs):
    with pytest.raises(ValueError, match="must"):
        Costs(*costs)


def population(random, n_speakers, tests_each):
    """All models against all tests, where speakers differ in how well they match themselves."""
    models, tests = np.indices((n_speakers, n_speakers * tests_each)).reshape(2, -1)
    speakers = np.array([models, tests // tests_each])
    is_target = speakers[0] == speakers[1]
    own = random.normal(2.5, 1, n_speakers)[models]
    return own * is_target + random.normal(size=len(models)), is_target, speakers


def resample(scores, is_target, speakers):
    curve = ErrorCurve.of(scores[is_target], scores[~is_target])
    return bootstrap.resample(scores, is_target, speakers, curve, SRE08)


@pytest.mark.parametrize(("n_speakers", "tolerance"), [(8, 1e-6), (60, 0.012)])
def test_a_replicate_is_the_result_on_repeated_trials(n_speakers, tolerance):
    scores, is_target, speakers = population(np.random.default_rng(1), n_speakers, 10)
    replicates = resample(scores, is_target, speakers)
    for index, drawn in enumerate(bootstrap._draws(n_speakers).T[:10].astype(int)):
        assert drawn.sum() == n_speakers
        times = drawn[speakers[0]] * np.where(is_target, 1, drawn[speakers[1]])
        curve = ErrorCurve.of(*(scores[own].repeat(times[own]) for own in (is_target, ~is_target)))
        assert replicates.eer[index] == pytest.approx(curve.eer(), abs=tolerance / 4)
        assert replicates.min_dcf[index] == pytest.approx(curve.min_dcf(SRE08), abs=tolerance)


def test_intervals_cover_the_truth_and_twins_seldom_differ():
    random = np.random.default_rng(2)
    truth = 0.15021  # Φ(-2.5 / (1 + √2))
    covered = differed = 0
    for _ in range(150):
        first, second = (resample(*population(random, 40, 8)).eer for _ in range(2))
        low, high = bootstrap.interval(first)
        covered += low <= truth <= high
        differed += bootstrap.p_value(first - second) < 0.05
    assert 135 <= covered < 150
    assert differed <= 12


def test_connected_ids_share_a_number():
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.random.default_rng(3).integers(500, size=(2, 300))
    _, expected = connected_components(coo_array((np.ones(300), (first, second)), shape=(500, 500)))
    assert bootstrap.connect(first, second, 500).tolist() == expected.tolist()


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_fusion_agrees_with_scikit_learn(prior):
    random = np.random.default_rng(4)
    is_target = random.random(100_000) < 0.2
    scores = (random.normal(size=(len(is_target), 2)) + np.outer(is_target, [1, 0.5])) * [1, 30]
    weights = np.where(is_target, prior / is_target.mean(), (1 - prior) / (~is_target).mean())
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(scores, is_target, weights)
    fusion = fit_fusion(scores + 1e4, is_target, prior=prior)
    expected = peer.decision_function(scores) - np.log(prior / (1 - prior))
    assert fusion(scores + 1e4) == pytest.approx(expected, abs=5e-3)


def test_separable_copied_and_constant_scores_give_modest_ratios():
    is_target = np.arange(110) < 10
    scores = np.column_stack([is_target, is_target, np.full(110, 0.1)]).astype(float)
    ratios = fit_fusion(scores, is_target)(scores)
    assert np.exp(ratios[[0, -1]]) == pytest.approx([10 / 11 * 101, 1 / 11 * 101 / 100], rel=1e-4)


@pytest.mark.parametrize("n_folds", [3, 5, 8])
def test_folds_share_no_speaker_and_cover_each_trial_once(n_folds):
    speakers = np.random.default_rng(5).integers(20, size=(2, 2000))
    folds = list(speaker_folds(speakers, n_folds))
    assert (sum(applied for _, applied in folds) == 1).all()
    for fitted, applied in folds:
        assert fitted.any()
        assert not set(speakers[:, fitted].flat) & set(speakers[:, applied].flat)
