import numpy as np
import pytest
from browser import faults_in_browser
from runs import copy_of, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.pipeline.report import read_figures
from segvox.pipeline.report.state_scores import score_states
from segvox.stages.ubm import adaptation

RECIPE = """
stages:
  mfcc: {do: features}
  seed: {do: kmeans, features: mfcc, states: 12}
  ubm:
    do: train
    start: seed
    max_duration: 4
    schedule: {sweep: [[{passes: 2}], [{passes: 2, update: [midpoints]}]], as: slopes}
  speakers:
    do: adapt
    background: ubm
    update: {sweep: [[midpoints, slopes], [midpoints]], as: slopes}
  raw: {do: score, models: speakers}
"""
SLOPED = "slopes=2"


@pytest.fixture(scope="module")
def finished(small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "out"
    return out, run_inline(RECIPE, small_corpus, out)


def test_every_analysis_is_drawn_from_the_runs_own_models(finished):
    out, evaluation = finished
    figures, ubm = read_figures(out), evaluation.runner.products[f"ubm,{SLOPED}"]
    assert {name.split("-")[0] for name in figures} == {
        *("det", "intervals", "sweep", "scores", "scatter", "states", "training", "durations"),
        *("slopes", "speaker", "state", "binned", "stages"),
    }
    assert figures["training"].marks[0].y == pytest.approx(ubm.trained.arrays["curve"])
    curves = {mark.label: mark for mark in figures["slopes-cumulative"].marks}
    for name, values in (
        ("slopes", ubm.states.slopes[:, :20]),
        ("delta means", ubm.states.midpoints[:, 20:]),
    ):
        curve = curves[f"ubm,{SLOPED} {name}"]
        assert curve.y[30] == pytest.approx(100 * (np.abs(values) <= curve.x[30]).mean())
    labels = [mark.label for mark in figures[f"binned-scores-speakers,{SLOPED}"].marks]
    assert "target, no slopes" in labels


def test_states_scores_add_up_to_the_trials_scores(finished):
    runner, assessment = finished[1].runner, finished[1].assessment
    speakers, work = runner.products[f"speakers,{SLOPED}"], runner.work("mfcc")
    found, pairs = score_states(speakers, assessment, work), runner.data.trials
    speech = work.values(speakers.background.features, pairs.tests)
    frames = np.array([len(each.frames) for each in speech])[pairs.columns]
    is_target, ratios = assessment.trials["target"], runner.scores[f"raw,{SLOPED}"] * frames
    for row, own in enumerate((is_target, ~is_target)):
        assert found.frames[row].sum() == frames[own].sum()
        assert found.ratios[row].sum() == pytest.approx(ratios[own].sum(), rel=1e-4)


def test_damage_that_only_the_report_meets_is_mended(small_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation, "SHORTEST_STORED", 0)
    run_inline(RECIPE, small_corpus, tmp_path / "out")
    figure = tmp_path / f"out/figures/state-scores-speakers,{SLOPED}.svg"
    before = figure.read_text()
    chunks = [*tmp_path.glob("out/*/evidence-*/*/sums/c*")]
    assert chunks
    for file in chunks:
        file.write_bytes(file.read_bytes()[::-1])
    run_inline(RECIPE, small_corpus, tmp_path / "out")
    assert figure.read_text() == before


def test_a_blind_run_names_its_skipped_files_as_text(small_corpus, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    rows, trials = read_rows(corpus / "utterances.tsv"), read_rows(corpus / "trials.tsv")
    (corpus / "empty.wav").touch()
    test = next(row for row in rows if row["role"] == "test")
    write_rows(corpus / "utterances.tsv", [*rows, test | {"utterance": "<b>", "path": "empty.wav"}])
    trials.append(trials[0] | {"test": "<b>"})
    write_rows(corpus / "trials.tsv", [{"model": t["model"], "test": t["test"]} for t in trials])
    run_inline(RECIPE, corpus, tmp_path / "out", skip_bad_files=True)
    page = (tmp_path / "out/report.html").read_text()
    assert "<td>&lt;b&gt;" in page
    assert "no labels" in page


def test_a_users_figure_is_not_replaced(small_corpus, tmp_path):
    (tmp_path / "out/figures").mkdir(parents=True)
    (tmp_path / "out/figures/det.svg").write_text("mine")
    with pytest.raises(InputError, match=r"det\.svg is not on record"):
        run_inline(RECIPE, small_corpus, tmp_path / "out")


@pytest.mark.slow
def test_a_runs_report_in_a_browser(finished):
    assert faults_in_browser(finished[0] / "report.html") == []
