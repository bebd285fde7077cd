import numpy as np
import pytest
from runs import copy_of, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.kernels.evaluation.fusion import fit_fusion

RECIPE = """
extends: gmm
stages:
  seed: {states: 8}
  ubm: {schedule: [{passes: 1}]}
  theirs: {do: read_scores, file: theirs.tsv}
  fused: {do: fuse, scores: [tnorm, theirs]}
result: fused
"""


class Bench:
    def __init__(self, corpus, folder, store):
        self.folder, self.corpus, self.store = folder, copy_of(corpus, folder), str(store)
        self.trials = read_rows(self.corpus / "trials.tsv")
        self.is_target = np.array([row["label"] == "target" for row in self.trials])
        self.theirs = np.random.default_rng(0).normal(self.is_target).round(3)
        self.give(self.theirs)

    def give(self, scores):
        rows = [row | {"score": score} for row, score in zip(self.trials, scores, strict=True)]
        write_rows(self.folder / "theirs.tsv", [r for r in rows[::-1] if not np.isnan(r["score"])])

    def run(self, *settings, stage=""):
        recipe = RECIPE.replace("result:", f"  {stage}\nresult:")
        return run_inline(recipe, self.corpus, self.folder / "out", *settings, store=self.store)

    def scores(self, *settings):
        return self.run(*settings).runner.scores


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("fusion") / "store"


@pytest.fixture
def bench(small_corpus, tmp_path, store):
    return Bench(small_corpus, tmp_path, store)


def test_given_weights_follow_an_edited_file_and_keep_gaps(bench):
    scores = bench.scores("fused.weights=[0.25, 0.75]", "fused.offset=1")
    assert scores["fused"] == pytest.approx(0.25 * scores["tnorm"] + 0.75 * bench.theirs + 1)
    bench.give([np.nan, *-bench.theirs[1:]])
    again = bench.run("fused.weights=[0, 1]")
    np.testing.assert_array_equal(again.runner.scores["fused"], [np.nan, *-bench.theirs[1:]])
    assert again.assessment.overall["fused"].unscored == 1
    assert "no score for 1 of" in again.runner.progress["theirs"].remarks[0]


def test_cross_validation_learns_nothing_from_a_trials_own_speakers(bench):
    before = bench.scores()["fused"]
    rows = read_rows(bench.corpus / "utterances.tsv")
    speaker_of, speaker = {r["utterance"]: r["speaker"] for r in rows}, bench.trials[0]["model"]
    own = np.array([speaker in (t["model"], speaker_of[t["test"]]) for t in bench.trials])
    kept = np.arange(len(own)) % 2 == 0
    bench.give(np.where(own & ~kept, bench.theirs + 9, bench.theirs))
    after = bench.scores()["fused"]
    assert (after == before)[own & kept].all()
    assert (after != before)[~own].any()
    assert "Tippett plot of fused" in (bench.folder / "out/report.html").read_text()


def test_development_trials_fit_a_fusion_for_blind_ones(bench):
    whole = bench.scores("fused.weights=[1, 1]")
    inputs, half = np.column_stack([whole["tnorm"], whole["theirs"]]), len(bench.trials) // 2
    write_rows(bench.folder / "development.tsv", bench.trials[:half])
    blind = [{"model": row["model"], "test": row["test"]} for row in bench.trials[half:]]
    write_rows(bench.corpus / "trials.tsv", blind)
    fused = bench.scores(f"fused.development={bench.folder / 'development.tsv'}")["fused"]
    expected = fit_fusion(inputs[:half], bench.is_target[:half])(inputs[half:])
    assert fused == pytest.approx(expected, abs=1e-4)
    with pytest.raises(InputError, match="cross-validation needs labelled trials"):
        bench.run()


def test_development_trials_that_a_bad_file_spoils_are_counted(bench):
    half, spoilt = len(bench.trials) // 2, bench.trials[0]["test"]
    write_rows(file := bench.folder / "development.tsv", development := bench.trials[:half])
    write_rows(bench.corpus / "trials.tsv", [t for t in bench.trials[half:] if t["test"] != spoilt])
    rows = read_rows(bench.corpus / "utterances.tsv")
    (bench.corpus / next(row["path"] for row in rows if row["utterance"] == spoilt)).write_text("")
    remarks = bench.run(f"fused.development={file}").runner.progress["fused"].remarks
    n_spoilt = sum(trial["test"] == spoilt for trial in development)
    assert f"left out {n_spoilt} development trials that lack a score" in remarks


def test_reported_trials_are_refused_for_development(bench):
    with pytest.raises(InputError, match="a trial that the run reports"):
        bench.run(f"fused.development={bench.corpus / 'trials.tsv'}")


@pytest.mark.parametrize(
    ("stage", "complaint"),
    [
        ("{do: fuse, scores: [raw, theirs], weights: [1]}", "as many weights"),
        ("{do: fuse, scores: [raw], offset: 1}", "goes with `weights`"),
        ("{do: normalise, scores: theirs}", "none for a cohort"),
        ("{do: normalise, scores: fused}", "Normalise before fusing"),
        ("{do: fuse, scores: [fused, raw]}", "cannot feed another"),
    ],
)
def test_impossible_fusions_are_explained(bench, stage, complaint):
    with pytest.raises(InputError, match=complaint):
        bench.run(stage=f"late: {stage}")
