"""Each stage learns from the rows that it chose, as if the corpus had no others."""

import shutil

import numpy as np
import pytest
from runs import computed, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.kernels.compensation import domain
from segvox.kernels.compensation.plda import Plda
from segvox.pipeline.system import System
from segvox.stages.data.utterances import singly
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.vectors.cosine import MeanVector
from segvox.stages.vectors.plda import Covariances

FRONT = """
stages:
  mfcc: {do: features, cepstra: 8}
  seed: {do: kmeans, features: mfcc, states: 4}
"""
GMM = f"""{FRONT}
  ubm: {{do: train, start: seed, schedule: [{{passes: 1}}]}}
  speakers: {{do: adapt, background: ubm}}
  raw: {{do: score, models: speakers}}
  tnorm: {{do: normalise, scores: raw, min_cohort: 3}}
"""
PLDA = f"""{FRONT}
  ivectors: {{do: ivectors, background: seed, dimensions: 5, passes: 1}}
  lda: {{do: lda, vectors: ivectors, dimensions: 4}}
  plda: {{do: plda, vectors: lda}}
"""
PLUGIN = '''
import numpy as np
from segvox.stages import Input, Scorer, Stage, Training, Work
from segvox.stages.items import Stored

class Count(Training):
    def train(self, work):
        return {"rows": np.array(len(work.data.background))}

class Counted(Scorer):
    learnt: Stored

    def score(self, work, pairs):
        rows = 1000 * self.learnt.arrays["rows"] + len(work.data.background)
        return np.full(len(pairs), float(rows))

class Counting(Stage):
    """Scores by the rows that it trained on, and those that it sees when it scores."""

    def run(self, work: Work) -> Scorer:
        return Counted(work.keep(Count()))
'''


@pytest.fixture(scope="module")
def run(small_corpus, tmp_path_factory):
    """Runs on the corpus, whose speakers b01 to b14 are `old` and the others `new`."""
    folder = tmp_path_factory.mktemp("chosen")

    def run(recipe, *settings, change=lambda row: row, **options):
        corpus = tmp_path_factory.mktemp("corpus")
        rows = read_rows(small_corpus / "utterances.tsv")
        for row in rows:
            row["path"] = small_corpus / row["path"]
            row["source"] = "old" if row["speaker"] <= "b14" else "new"
        rows = [change(row) if row["role"] == "background" else row for row in rows]
        write_rows(corpus / "utterances.tsv", [*filter(None, rows)])
        shutil.copy(small_corpus / "trials.tsv", corpus)
        done = run_inline(recipe, corpus, corpus / "out", *settings, store=str(folder), **options)
        done.runner.out = corpus / "out"
        return done

    return run


def only(source):
    return lambda row: row["source"] == source and row


def unnamed(row):
    return row | {"speaker": ""} if row["source"] == "new" else row


def test_choosing_is_like_a_corpus_of_those_rows_and_shares_its_results(run):
    alone = run(GMM, change=only("old"))
    chosen = run(GMM, *(f"{s}.learn_from={{source: old}}" for s in ("seed", "ubm", "tnorm")))
    assert computed(chosen).keys() <= {"(audio)", "mfcc"}
    np.testing.assert_array_equal(chosen.runner.scores["tnorm"], alone.runner.scores["tnorm"])
    assert (
        "learn_from:\n      source: old" in (chosen.runner.out / "recipe-as-run.yaml").read_text()
    )


def test_a_plugin_has_the_setting_too(run, tmp_path):
    (plugin := tmp_path / "counting.py").write_text(PLUGIN)
    recipe = "stages:\n  n: {do: counting, learn_from: {speaker: [b01, b02], session: s1}}"
    assert {*run(recipe, plugins=[str(plugin)]).runner.scores["n"]} == {4004}


def test_cohorts_within_each_other_keep_their_own_rows(run):
    recipe = GMM + "  outer: {do: normalise, scores: tnorm, method: z, min_cohort: 3}"
    runner = run(recipe, "outer.learn_from={source: new}").runner
    work, trials, inner = runner.work("outer"), runner.data.trials, runner.products["tnorm"]
    cohort = [group[:1] for name, group in runner.data.speakers.items() if name > "b14"]
    scores = inner.score(work, trials.every(trials.models, cohort)).reshape(len(cohort), -1)
    means, deviations = scores.mean(axis=0)[trials.rows], scores.std(axis=0)[trials.rows]
    np.testing.assert_allclose(
        runner.scores["outer"], (runner.scores["tnorm"] - means) / deviations
    )


def test_a_system_for_each_sex_is_exported_with_its_cohorts(run, tmp_path):
    more = """
  men: {do: normalise, scores: raw, min_cohort: 3, learn_from: {sex: m}}
  both: {do: route, by: sex, scores: [tnorm, men], values: [f, m]}
"""
    runner = run(GMM + more, "tnorm.learn_from={sex: f, source: old}").runner
    trials, scores = runner.data.trials, runner.scores
    sexes = np.array([runner.data.column("sex", model) for model in trials.models])[trials.rows]
    np.testing.assert_allclose(
        scores["both"], np.where(sexes == "f", scores["tnorm"], scores["men"])
    )
    system = System.export(runner.out, tmp_path / "system")
    for sex in "fm":
        at = np.flatnonzero(sexes == sex)[0]
        system.enrol(sex, [u.path for u in trials.models[trials.rows[at]]], labels={"sex": sex})
        answer = system.verify(sex, trials.tests[trials.columns[at]][0].path)
        assert answer.score == pytest.approx(scores["both"][at], abs=1e-3)


def test_a_stage_that_needs_speakers_leaves_out_the_rows_without(run):
    settings = "lda.learn_from={source: old}", "plda.learn_from={source: old}"
    chosen = run(PLDA, *settings, change=unnamed).runner
    partly = run(PLDA, change=unnamed).runner
    assert "it needs speakers, and 24 more name none" in partly.progress["plda"].remarks[0]
    assert not partly.progress["ivectors"].remarks
    np.testing.assert_array_equal(partly.scores["plda"], chosen.scores["plda"])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("seed.learn_from={sorce: old}", "lacks. Did you mean `source`"),
        ("seed.learn_from={source: [old, neww]}", "'neww', which no background .* mean `new`"),
        ("seed.learn_from={source: new, speaker: b01}", "no background row meets all"),
        ("seed.learn_from=old", "it should give columns and their values"),
        ("plda.learn_from={source: new}", "plda: it needs speakers"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_refused(run, setting, message):
    with pytest.raises(InputError, match=message):
        run(PLDA, setting, change=unnamed)


def test_calibration_trains_each_stage_again_on_its_own_rows(run, monkeypatch):
    seen, keep = {Covariances: [], MeanVector: []}, ClusterWork.keep

    def noting(work, training):
        seen.get(type(training), []).append({*work.data.speakers})
        return keep(work, training)

    monkeypatch.setattr(ClusterWork, "keep", noting)
    recipe = PLDA + "  calibrated: {do: calibrate, scores: plda, learn_from: {sex: f}}"
    data = run(recipe, "plda.learn_from={source: old}").runner.data
    whole, *folds = seen[Covariances]
    women = {name for name in whole if data.column("sex", data.speakers[name]) == "f"}
    assert whole == {name for name in data.speakers if name <= "b14"}
    assert all(whole - women < fold < whole for fold in folds)
    assert set.intersection(*folds) == whole - women


def test_rows_without_a_speaker_make_no_trials_for_calibration(run):
    more = "  copies: {do: augment}\n  calibrated: {do: calibrate, scores: raw, copies: copies}"
    runner = run(GMM + more, change=lambda row: row | {"speaker": ""}).runner
    assert "takes at least" in runner.progress["calibrated"].remarks[0]


def test_vectors_are_centred_and_plda_is_adapted_in_the_domain(run):
    more = """
  centred: {do: centre, vectors: lda, learn_from: {source: new}}
  plain: {do: centre, vectors: ivectors, learn_from: {source: new}}
  adapted:
    do: adapt_plda
    plda: plda
    vectors: centred
    method: {sweep: [excess, coral, centre]}
    learn_from: {source: new}
"""
    runner = run(PLDA + more, change=unnamed).runner
    work, made, trials = runner.work("plda"), runner.products, runner.data.trials
    new = singly([u for u in runner.data.background if runner.data.cell("source", u) == "new"])

    def vectors(stage, groups):
        return np.array([each["vector"] for each in work.values(made[stage], groups)], float)

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    raw = vectors("ivectors", new)
    offsets, axes = raw - raw.mean(axis=0), made["lda"].learnt.arrays["axes"]
    np.testing.assert_allclose(vectors("plain", new), unit(offsets), atol=1e-4)
    np.testing.assert_allclose(rows := vectors("centred", new), unit(offsets @ axes.T), atol=1e-4)
    arrays = made["plda"].models.learnt.arrays
    plda = Plda(arrays["mean"], arrays["axes"], arrays["between"])
    moments = rows.mean(axis=0), np.cov(rows.T, bias=True)
    expected = {
        "excess": domain.with_excess_variance(plda, *moments, within_share=0.3, between_share=0.7),
        "coral": domain.correlation_aligned(plda, *moments, len(rows)),
        "centre": Plda(moments[0], plda.axes, plda.between),
    }
    models, tests = vectors("centred", trials.models), vectors("centred", trials.tests)
    for method, model in expected.items():
        pairs = zip(models[trials.rows], tests[trials.columns], strict=True)
        scores = [model.as_model(a) @ model.as_test(b) for a, b in pairs]
        np.testing.assert_allclose(runner.scores[f"adapted,method={method}"], scores, atol=1e-3)


def test_a_ubm_is_adapted_by_map(run):
    more = "  moved: {do: adapt_ubm, background: ubm, relevance: 500, learn_from: {source: new}}"
    runner = run(GMM + more, "ubm.paths=forward-backward").runner
    new = singly([u for u in runner.data.background if runner.data.cell("source", u) == "new"])
    ubm, moved = runner.products["ubm"], runner.products["moved"].states
    frames = np.concatenate([each.frames for each in runner.work("ubm").values(ubm.features, new)])
    means, variances = ubm.states.midpoints, ubm.states.variances
    logs = -((frames[:, None] - means) ** 2 / variances + np.log(variances)).sum(axis=2) / 2
    shares = ubm.states.weights * np.exp(logs - logs.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    counts = shares.sum(axis=0)[:, None] + 500
    expected = (shares.T @ frames + 500 * means) / counts
    squares = (shares.T @ frames**2 + 500 * (variances + means**2)) / counts
    np.testing.assert_allclose(moved.midpoints, expected, atol=2e-3)
    np.testing.assert_allclose(moved.variances, squares - expected**2, rtol=2e-3)
