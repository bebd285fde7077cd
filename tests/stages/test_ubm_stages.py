"""Training, adapting and scoring on frames that lie so far apart that their states are certain."""

import numpy as np
import pytest

from segvox.kernels.states import Search, States
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.domain.adapt_ubm import AdaptUbmStage
from segvox.stages.products import Features, Speech
from segvox.stages.scoring.ratio import RatioStage
from segvox.stages.ubm.adapt import AdaptStage
from segvox.stages.ubm.kmeans import KmeansStage
from segvox.stages.ubm.mixtures import MixtureBackground
from segvox.stages.ubm.read_gmm import GivenStates
from segvox.stages.ubm.score import ScoreStage
from segvox.stages.ubm.split import SplitStage
from segvox.stages.ubm.train import TrainStage
from segvox.stages.vectors.ivectors import IvectorsStage
from segvox.stages.vectors.supervectors import SupervectorsStage

MEANS = np.array([[-10.0, 0], [10, 0]])
UBM = States.gaussians(MEANS, np.full((2, 2), 4.0), np.array([0.5, 0.5]))
rng = np.random.default_rng(0)
# Each utterance has 12 frames of the first state, and then 4 of the second.
FRAMES = (MEANS.repeat([12, 4], 0) + rng.normal(0.7, 1, (8, 16, 2))).astype(np.float32)
COUNTS = np.array([[12], [4]])


class Given(Features):
    kept = False
    factor: float = 1.0

    def compute(self, item):
        return Speech(FRAMES[int(item.utterance.name)] * np.float32(self.factor), np.array([0]), "")


def group(*numbers):
    return tuple(Utterance(str(n), str(n), "", seconds=0.16) for n in numbers)


def by_state(*numbers):
    return [own.reshape(-1, 2).astype(float) for own in np.split(FRAMES[[*numbers]], [12], axis=1)]


def map_means(numbers, relevance):
    sums = np.array([own.sum(axis=0) for own in by_state(*numbers)])
    return (sums + relevance * MEANS) / (len(numbers) * COUNTS + relevance)


def ratio(means, numbers):
    """The log-likelihood ratio per frame of a model that differs from the UBM in its means."""
    states = zip(by_state(*numbers), MEANS, means, strict=True)
    gain = sum(((own - old) ** 2 - (own - new) ** 2).sum() for own, old, new in states)
    return gain / (2 * 4) / (16 * len(numbers))


@pytest.fixture
def work(new_work):
    return new_work({"ann": group(0, 1), "bob": group(2, 3)})


@pytest.fixture
def run(work):
    """Runs a stage, whose inputs are by default the hand-made UBM or its frames."""
    ubm = MixtureBackground(Given(), work.keep(GivenStates(UBM)), Search())
    made = {"ubm": ubm, "frames": Given(), "wider": Given(1.1)}
    return lambda stage, **inputs: stage.given(made | inputs).run(work)


TRIAL = Pairs.every([group(4, 5)], [group(6, 7)])


@pytest.mark.parametrize("method", ["shared", "separate", "top"])
@pytest.mark.parametrize(
    ("settings", "relevance"),
    [
        ({"relevance": 3}, 3),
        ({"relevance": 3, "relevance_growth": 2}, 32),
        ({"relevance": 40, "relevance_growth": 2}, 40),
        ({"relevance": 3, "passes": 3, "scale": 0.5}, 3),
    ],
)
def test_groups_are_pooled_and_scored_by_the_ratio_per_frame(
    work, run, method, settings, relevance
):
    models = run(AdaptStage(background="ubm", **settings))
    scorer = run(ScoreStage(models="models", method=method), models=models)
    assert scorer.score(work, TRIAL) == pytest.approx(
        [ratio(map_means([4, 5], relevance), [6, 7])], 1e-3
    )


def test_adapted_variances_stop_at_their_share_of_the_ubms(work, run):
    settings = {"update": ["midpoints", "variances"], "relevance": 0}
    for floor in (0.01, 0.8):
        models = run(AdaptStage(background="ubm", variance_floor=floor, **settings))
        found = models.states(*work.values(models, [group(4, 5)])).variances
        expected = np.maximum([own.var(axis=0) for own in by_state(4, 5)], 4 * floor)
        np.testing.assert_allclose(found, expected, 1e-3)


@pytest.mark.parametrize(("relevance", "used"), [(60, 60), (5, 48)])
def test_the_ratio_stage_weighs_ratios_whose_relevance_grows(work, run, relevance, used):
    vectors = run(SupervectorsStage(background="ubm"))
    scorer = run(RatioStage(vectors=["a", "a"], weights=[2, 3], relevance=relevance), a=vectors)
    assert scorer.score(work, TRIAL) == pytest.approx(
        [5 * ratio(map_means([4, 5], used), [6, 7])], 1e-3
    )


def test_the_cosine_of_supervectors_has_its_own_relevance(work, run):
    model, test = ((map_means(own, 30) - MEANS).ravel() for own in ([4, 5], [6, 7]))
    cosine = model @ test / np.linalg.norm(model) / np.linalg.norm(test)
    stage = ScoreStage(models="models", method="cosine", cosine_relevance=30)
    scorer = run(stage, models=run(AdaptStage(background="ubm", relevance=1)))
    assert scorer.score(work, TRIAL) == pytest.approx([cosine], 1e-5)
    vectors = run(SupervectorsStage(background="ubm", weighting="map", relevance=30))
    model, test = (each["vector"] for each in work.values(vectors, [group(4, 5), group(6, 7)]))
    assert model @ test == pytest.approx(cosine, 1e-5)


def test_further_passes_in_a_domain_keep_the_first_prior(run):
    states = run(
        AdaptUbmStage(background="ubm", update=["midpoints"], relevance=7, passes=3)
    ).states
    np.testing.assert_allclose(states.midpoints, map_means([0, 1, 2, 3], 7), 1e-4)
    np.testing.assert_equal(states.variances, UBM.variances)


def test_each_phase_updates_what_it_names_on_the_named_frames(run):
    schedule = [{"update": ["weights"]}, {"update": ["midpoints"], "passes": 2}]
    made = run(TrainStage(start="ubm", features="wider", schedule=schedule))
    np.testing.assert_allclose(made.states.midpoints, 1.1 * map_means([0, 1, 2, 3], 0), 1e-4)
    np.testing.assert_allclose(made.states.weights, [0.75, 0.25], 1e-3)
    np.testing.assert_equal(made.states.variances, UBM.variances)
    assert len(made.trained.arrays["curve"]) == 3


def test_convergence_ends_a_phase_and_not_the_training(run):
    schedule = [{"update": [name], "passes": 9} for name in ("midpoints", "weights")]
    made = run(TrainStage(start="ubm", schedule=schedule, min_gain=1e-3))
    # The third pass of each phase finds that the second gained nothing.
    assert len(made.trained.arrays["curve"]) == 6
    np.testing.assert_allclose(made.states.weights, [0.75, 0.25], 1e-3)


@pytest.mark.parametrize("is_absolute", [False, True])
def test_the_variance_floor_is_a_share_unless_it_is_absolute(run, is_absolute):
    stage = TrainStage(start="ubm", schedule=[{}], variance_floor=3, absolute_floor=is_absolute)
    unit = np.ones(2) if is_absolute else FRAMES[:4].reshape(-1, 2).var(axis=0)
    np.testing.assert_allclose(run(stage).states.variances, [3 * unit] * 2, 1e-3)


def test_a_starved_state_keeps_its_values_or_takes_half_of_the_heaviest(run):
    def midpoints(**settings):
        return run(TrainStage(start="ubm", schedule=[{}], **settings)).states.midpoints

    np.testing.assert_allclose(midpoints(min_frames=15), map_means([0, 1, 2, 3], 0), 1e-4)
    assert midpoints(min_frames=17)[1].tolist() == [10, 0]
    assert (midpoints(min_frames=17, starved="reseed")[:, 0] < -8).all()


def test_search_settings_are_inherited_unless_set_even_to_zero(run):
    first = run(TrainStage(start="ubm", schedule=[], penalty=2, weight_scale=3, scale=0.5))
    second = run(TrainStage(start="first", schedule=[], penalty=0), first=first)
    assert second.search == Search(scale=0.5, weight_scale=3)
    models = run(AdaptStage(background="second", weight_scale=0), second=second)
    scorer = run(ScoreStage(models="models", scale=0.25), models=models)
    assert models.evidence.search == Search(scale=0.5, weight_scale=0)
    assert scorer.tests.evidence.search == Search(scale=0.25, weight_scale=0)


@pytest.mark.parametrize(("method", "steps"), [("binary", 3), ("heaviest", 4)])
def test_splitting_ends_at_a_size_that_is_no_power_of_two(run, method, steps):
    made = run(SplitStage(features="frames", states=5, method=method, passes=3))
    assert made.states.n_states == 5 and len(made.trained.arrays["curve"]) == 3 * steps


@pytest.mark.parametrize(
    ("kind", "given", "changes"),
    [
        (
            KmeansStage,
            {"features": "frames", "states": 6},
            {"seed": 1, "standardise": False, "frames_per_state": 5},
        ),
        (
            TrainStage,
            {"start": "ubm", "max_duration": 3, "initial_slope": 1, "schedule": []},
            {"seed": 1, "initial_slope": 2, "max_duration": 2},
        ),
        (
            SupervectorsStage,
            {"background": "ubm"},
            {
                "weighting": "map",
                "relevance": 9,
                "remove_shift": 0.5,
                "scale": 0.01,
                "paths": "viterbi",
            },
        ),
        (
            IvectorsStage,
            {"background": "ubm", "dimensions": 2, "passes": 1},
            {
                "dimensions": 1,
                "passes": 2,
                "frame_weight": 1,
                "seed": 1,
                "scale": 0.01,
                "paths": "viterbi",
            },
        ),
    ],
)
def test_each_setting_changes_the_result_on_one_store(work, run, kind, given, changes):
    if "paths" in changes:  # the two kinds of path differ only where posteriors are flat
        given = {**given, "scale": 0.03, "paths": "forward-backward"}

    def result(**change):
        made = run(kind(**given | change))
        if isinstance(made, MixtureBackground):
            return [values.tolist() for values in vars(made.states).values()]
        return work.values(made, [group(4)])[0]["vector"].tolist()

    usual = result()
    assert not [name for name, value in changes.items() if result(**{name: value}) == usual]


@pytest.mark.parametrize("method", ["shared", "separate", "top"])
@pytest.mark.parametrize("n_trials", [8, 30])
def test_sparse_and_dense_tiles_give_each_trial_its_own_ratio(work, run, method, n_trials):
    everyone = [group(n) for n in range(8)]
    rows, columns = np.arange(n_trials) * 3 % 8, (np.arange(n_trials) * 9 // 8 + 2) % 8
    scorer = run(ScoreStage(models="m", method=method), m=run(AdaptStage(background="ubm")))
    expected = [ratio(map_means([m], 16), [t]) for m, t in zip(rows, columns, strict=True)]
    found = scorer.score(work, Pairs(everyone, everyone, rows, columns))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_more_top_components_count_where_states_overlap(work, run):
    models = run(AdaptStage(background="ubm", scale=0.01, paths="forward-backward"))
    one, two, every = (
        run(ScoreStage(models="m", **settings), m=models).score(work, TRIAL)
        for settings in (
            {"method": "top", "top": 1},
            {"method": "top", "top": 2},
            {"method": "separate"},
        )
    )
    assert one != pytest.approx(every, 1e-2) and two == pytest.approx(every, 1e-2)


def test_ivectors_learn_from_every_batch(new_work, run, work, monkeypatch):
    stage = IvectorsStage(background="ubm", dimensions=2, passes=2)
    whole = run(stage)
    monkeypatch.setattr("segvox.stages.vectors.ivectors.BATCH", 3)
    again = new_work(work.data.speakers, store="other").keep(whole.learnt.training)
    np.testing.assert_allclose(again.arrays["loadings"], whole.learnt.arrays["loadings"], 1e-3)


def test_slopes_count_only_where_they_are_asked_for(work, run):
    made = run(TrainStage(start="ubm", max_duration=4, schedule=[]))

    def vector(stage):
        return work.values(run(stage, segmental=made), [group(4)])[0]["vector"]

    for weighting in ("even", "map"):
        stages = (
            SupervectorsStage(background="segmental", weighting=weighting, slopes=s)
            for s in (True, False)
        )
        assert [len(vector(stage)) for stage in stages] == [8, 4]
    stages = (IvectorsStage(background="segmental", passes=1, slopes=s) for s in (True, False))
    assert [len(run(each, segmental=made).learnt.arrays["loadings"]) for each in stages] == [4, 2]
    for update, size in ((["midpoints", "slopes"], 8), (["midpoints"], 4)):
        models = run(
            AdaptStage(background="segmental", update=update, scale="auto"), segmental=made
        )
        scorer = run(ScoreStage(models="m", method="cosine"), m=models)
        assert len(work.values(scorer.tests, [group(4)])[0]["vector"]) == size
        assert models.evidence.search.scale == 0.25
