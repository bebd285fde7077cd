"""Each built-in study, cut down, shows on synthetic voices the thing that it is there to vary."""

import numpy as np
import pytest
from runs import run_inline

from segvox.kernels.evaluation.analyses import mean_duration
from segvox.pipeline.graph.catalogue import recipe_names
from segvox.pipeline.report import read_figures

FEW = ["seed.states=12"]
SHORT_CHAINS = [f"{name}.schedule=[{{passes: 2}}]" for name in ("hmm", "hmm-deltas", *"cde")]
CUTS = {
    "liu2009": FEW,
    "study-alignment": FEW,
    "study-cepstra": [*FEW, "mfcc.cepstra={sweep: [0, 9]}"],
    "study-codebooks": [
        *("codebook.size=8", "codebook.test_size=4", "gmm.states=2", "seed.states=2"),
        *("fixed.size=8", "fixed.test_size=4", "equal.size=16", "equal.test_size=16"),
        *("lbg.size=8", "lbg.test_size=4", "frames.size=8", "alone.states=2", "ratio.states=2"),
    ],
    "study-defaults": ["sgmm-seed.states=8", "gmm-seed.states=8", "front-seed.states=8"],
    "study-deltas": [*FEW, "gmm-seed.states=12"],
    "study-duration": FEW,
    "study-fusion": ["ubm.states=4", "deltas-ubm.states=4"],
    "study-held-slopes": [*FEW, "ubm.initial_slope={sweep: [0, 0.3]}"],
    "study-penalty": [*FEW, "penalised.penalty=50"],
    "study-prompted": [
        *SHORT_CHAINS,
        *(f"{name}.schedule=[{{passes: 2, update: [midpoints, variances]}}]" for name in "ab"),
        *("flat-speakers.passes=2", "sloped-speakers.passes=2", "gmm-ubm.states={sweep: [4, 8]}"),
    ],
    "study-pruning": FEW,
    "study-rasta": ["ubm.states=4"],
    "study-seeding": [*FEW, "chain.schedule=[{passes: 2}]"],
    "study-sgmm-prompted": FEW,
    "study-sgmm-rasta": FEW,
    "study-slopes": FEW,
    "study-states": ["seed.states={sweep: [6, 12]}"],
    "study-weight-scale": [*FEW, "ubm.weight_scale={sweep: [0, 3], as: training}"],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return str(tmp_path_factory.mktemp("studies") / "store.zarr")


@pytest.fixture
def study(small_corpus, store, tmp_path):
    def run(name):
        done = run_inline(name, small_corpus, tmp_path / "out", *CUTS[name], store=store)
        assert all(np.isfinite(scores).all() for scores in done.runner.scores.values())
        assert done.assessment.ranked[0].eer_percent < 35
        return done.runner.products, done.runner.scores

    return run


def all_differ(scores):
    return len({each.tobytes() for each in scores.values()}) == len(scores)


def test_no_study_is_left_out():
    assert {name for name in recipe_names() if name.startswith("study-")} == {*CUTS} - {"liu2009"}


def test_lius_system_has_19_statics_of_every_frame_and_nine_passes(study):
    made, _ = study("liu2009")
    ubm = made["ubm"]
    assert ubm.states.midpoints.shape == (12, 19) and ubm.states.max_duration == 5
    assert ubm.features.shaping.speech == "none" and made["speakers"].relevance == 0
    assert len(curve := ubm.trained.arrays["curve"]) == 9 and (np.diff(curve) > 0).all()


@pytest.mark.parametrize("name", ["study-slopes", "study-sgmm-rasta", "study-sgmm-prompted"])
def test_the_three_schemes_of_slopes(study, name):
    made, scores = study(name)
    assert not made["flat"].states.slopes.any() and made["ubm"].states.slopes.all()
    assert len(scores) == 6 and all_differ(scores)
    assert made["mfcc"].shaping.rasta == ("rasta" in name)


def test_a_higher_limit_gives_longer_segments(study, tmp_path):
    made, _ = study("study-duration")
    assert "Are longer segments better" in (tmp_path / "out/report.html").read_text("utf-8")
    means = [mean_duration(made[f"ubm,max_duration={limit}"].usage) for limit in (1, 5, 10, 15)]
    assert means[0] == 1 and (np.diff(means) > 0).all()


def test_a_penalty_lengthens_segments_in_tests_and_in_training(study, tmp_path):
    made, _ = study("study-penalty")
    assert mean_duration(made["penalised"].usage) > mean_duration(made["ubm"].usage)
    marks = read_figures(tmp_path / "out")["durations-tests"].marks
    means = {mark.label.split()[0]: np.dot(mark.x, mark.y) / 100 for mark in marks if mark.label}
    rising = [means[f"testing,penalty={penalty}"] for penalty in (-10, -2, 0, 2, 5, 15, 50)]
    assert rising[0] < 1.5 and rising[-1] > 8 and (np.diff(rising) > 0).all()


def test_a_weight_scale_in_training_makes_each_segment_dearer(study):
    made, scores = study("study-weight-scale")
    level, sharp = (mean_duration(made[f"ubm,training={scale}"].usage) for scale in (0, 3))
    assert sharp > level and len(scores) == 6 and all_differ(scores)


def test_a_models_own_alignment_is_at_least_as_likely_as_the_backgrounds(study):
    _, scores = study("study-alignment")
    gains = scores["ratio,method=separate"] - scores["ratio,method=shared"]
    assert gains.min() > -1e-3 and gains.mean() > 0.01


def test_a_narrower_search_moves_scores_further(study):
    _, scores = study("study-pruning")
    whole = scores["beam,paths=viterbi,beam=none"]
    moved = {name: np.abs(each - whole).mean() for name, each in scores.items()}
    assert moved["beam,paths=viterbi,beam=2"] == 0  # only one path goes on from a frame anyway
    assert all_differ({name: each for name, each in scores.items() if "forward" in name})
    assert moved["durations,least=0.1"] > moved["durations,least=0.01"]


def test_a_mixture_seeded_by_a_chain_has_its_states(study):
    made, _ = study("study-seeding")
    assert made["ubm,start=chain"].states.n_states == made["chain"].states.n_states > 80


def test_the_fewest_cepstra_are_c0_alone(study):
    made, _ = study("study-cepstra")
    assert [made[f"ubm,cepstra={count}"].states.n_features for count in (0, 9)] == [1, 10]


def test_more_states_fit_six_features_better(study):
    made, _ = study("study-states")
    few, more = (made[f"ubm,states={count}"] for count in (6, 12))
    assert more.states.n_features == 6
    assert more.trained.arrays["curve"][-1] > few.trained.arrays["curve"][-1]


def test_slopes_are_drawn_beside_delta_means(study, tmp_path):
    study("study-deltas")
    labels = {mark.label for mark in read_figures(tmp_path / "out")["slopes"].marks if mark.label}
    assert labels == {"ubm slopes", "gmm delta means"}


def test_held_slopes_keep_their_size(study):
    made, _ = study("study-held-slopes")
    sizes = np.abs(made["ubm,initial_slope=0.3"].states.slopes)
    assert sizes == pytest.approx(0.3 * np.sqrt(made["seed"].states.variances))
    assert not made["ubm,initial_slope=0"].states.slopes.any()


def test_rasta_goes_without_c0(study):
    made, scores = study("study-rasta")
    widths = [each.states.n_features for name, each in made.items() if name.startswith("ubm")]
    assert sorted(widths) == [18, 18, 19, 19, 36, 38] and all_differ(scores)


def test_fusion_weighs_the_systems_before_and_after_t_norm(study):
    _, scores = study("study-fusion")
    for fused, part in (("before", "ratio"), ("after", "tnorm")):
        expected = 0.2 * scores[part] + 0.8 * scores[f"deltas-{part}"]
        assert scores[f"{fused},weights=0.2+0.8"] == pytest.approx(expected)


def test_systems_a_to_e_have_their_slopes_and_durations(study):
    made, scores = study("study-prompted")
    assert [made[name].states.slopes.any() for name in "abcde"] == [False, False, True, True, True]
    durations = {name: made[name].states.durations[made[name].scored] for name in "abcde"}
    falling = [(np.diff(durations[name]) <= 0).all() for name in "abcde"]
    level = [(np.diff(durations[name]) == 0).all() for name in "abcde"]
    assert falling == [True] * 4 + [False] and level == [False, True, False, True, False]
    assert len(scores) == 9


def test_the_codebook_comparisons_are_all_different_systems(study):
    _, scores = study("study-codebooks")
    assert all_differ({name: each for name, each in scores.items() if name.startswith("fixed")})


def test_the_defaults_are_measured_on_twelve_other_front_ends(study):
    _, scores = study("study-defaults")
    front_ends = {name: each for name, each in scores.items() if name.startswith("front-end")}
    assert len(front_ends) == 24
    # These utterances are shorter than the sliding window, which so equals `variance`.
    assert all_differ({name: each for name, each in front_ends.items() if "sliding" not in name})
