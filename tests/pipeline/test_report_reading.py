"""What a reader must be able to tell from a report: which curve is whose, and what it means."""

from dataclasses import replace

import numpy as np
import pytest
from browser import faults_in_browser
from trial_lists import all_against_all, scores_of

from segvox.pipeline.report.error_figures import (
    Variant,
    det_figure,
    interval_figure,
    sweep_figures,
    system_looks,
)
from segvox.pipeline.report.figure import Axis, Figure, Mark
from segvox.pipeline.report.page import Section, write_report
from segvox.pipeline.report.score_sections import score_sections
from segvox.pipeline.report.worst_cases import worst_section
from segvox.pipeline.results.assessment import assess
from segvox.pipeline.results.summary import calibration_verdict, summary
from segvox.stages.corpus import read_corpus, write_table

TRIALS = all_against_all(10, 10)


@pytest.fixture(scope="module")
def swept():
    """Five stages at three values. Two stages only rescale others, and 8 states are far worse."""
    variants, scores = {}, {}
    for states, separation in ((128, 3.0), (8, 1.0), (32, 2.5)):
        own = {stage: scores_of(TRIALS, separation, states + n) for n, stage in enumerate("abc")}
        for stage, values in (own | {"scaled": 2 * own["a"], "shifted": own["b"] + 1}).items():
            scores[name := f"{stage},states={states}"] = values
            variants[name] = Variant(stage, {"states": f"{states}"})
    return replace(assess(scores, TRIALS), result="c,states=8"), variants


def legend(figure):
    return {mark.label.split()[0]: mark for mark in figure.marks if mark.label}


def test_the_coloured_curves_hold_the_best_the_result_and_every_swept_value(swept):
    assessment, variants = swept
    entries = legend(det_figure(assessment, system_looks(assessment, variants)))
    assert {assessment.ranked[0].system, "c,states=8"} <= entries.keys()
    assert {variants[name].settings["states"] for name in entries} == {"8", "32", "128"}
    for trait in ("colour", "symbol"):
        assert len({getattr(mark, trait) for mark in entries.values()}) == len(entries) == 8
    assert max(entries, key=lambda name: entries[name].layer) == assessment.ranked[0].system


def test_systems_with_one_curve_share_an_entry(swept):
    figure = det_figure(swept[0], system_looks(*swept))
    assert legend(figure)["a,states=128"].label.endswith("and 1 more")
    assert "scaled,states=128 lies on that of a,states=128" in figure.caption


def test_a_colour_stays_with_its_system(swept):
    assessment, variants = swept
    looks = system_looks(assessment, variants)
    dots = [mark for mark in interval_figure(assessment, looks).marks if mark.kind == "dots"]
    colours = {each.system: dot.colour for each, dot in zip(assessment.ranked, dots, strict=True)}
    in_det = {name: mark.colour for name, mark in legend(det_figure(assessment, looks)).items()}
    assert in_det.items() <= colours.items()
    (sweep,) = sweep_figures(assessment, variants, looks)
    for stage, line in legend(sweep).items():
        own = {colour for name, colour in colours.items() if variants[name].stage == stage}
        assert line.colour in own or line.colour not in in_det.values()


def test_numbers_rise_along_a_sweeps_axis(swept):
    (figure,) = sweep_figures(*swept)
    assert [text for _, text in figure.x.ticks] == ["8", "32", "128"]
    expected = [swept[0].overall[f"a,states={states}"].eer_percent for states in (8, 32, 128)]
    assert legend(figure)["a"].y.tolist() == expected


@pytest.mark.parametrize(
    ("shift", "word"), [(0, "is well"), (1.1, "is roughly"), (2.3, "is poorly"), (6, "is not")]
)
def test_calibration_has_a_verdict(shift, word):
    trials = all_against_all(10, 300)
    assessment = assess({"a": scores_of(trials, 2.0) + shift}, trials)
    assert f"a {word} calibrated" in calibration_verdict(assessment.ranked[0])
    assert ("not calibrated" in summary(assessment, calibrated=["a"])) == (word == "is not")
    assert "not calibrated" not in summary(assessment, all_costs=True)


def test_comparisons_among_many_systems_grow_with_their_number():
    trials = all_against_all(5, 2)
    assessment = assess({f"s{n}": scores_of(trials, 1.0, n) for n in range(101)}, trials)
    names = [result.system for result in assessment.ranked]
    assert {each.against for each in assessment.comparisons} == set(names[:10])
    assert {each.system for each in assessment.comparisons} == set(names[1:])


def test_worst_cases_are_the_results_and_say_where_to_listen(tmp_path):
    rows = {
        "utterance": ["ann-1", "ann-2", "bob-1", "x", "y"],
        "path": ["a1.wav", "a2.wav", "b1.wav", "x.wav", "call.wav"],
        "speaker": ["ann", "ann", "bob", "ann", "bob"],
        "role": ["enrol"] * 3 + ["test"] * 2,
        "channel": ["", "", "", "", "2"],
        "start": ["", "", "", "", "1.5"],
        "end": ["", "", "", "", "4"],
    }
    for name in rows["path"]:
        (tmp_path / name).write_text(name)
    write_table(tmp_path / "utterances.tsv", rows)
    labels = ["target", "nontarget", "nontarget", "target"]
    trials = {"model": ["ann", "ann", "bob", "bob"], "test": [*"xyxy"], "label": labels}
    write_table(tmp_path / "trials.tsv", trials)
    corpus = read_corpus(tmp_path)
    scores = {"best": np.array([9.0, 0, 1, 8]), "own": np.array([3.0, 5, 1, 2])}
    assessment = replace(assess(scores, corpus.trials, corpus), result="own")
    about, _, impostors, *_ = worst_section(assessment, corpus).blocks
    assert "errors of own" in about
    test = "call.wav, channel 2, 1.50 s to 4.00 s"
    assert impostors.rows[1] == ("ann", "y", "5", "bob", test, "a1.wav\na2.wav")


@pytest.mark.slow
def test_every_legend_entry_shows_even_among_near_copies_and_extremes(tmp_path):
    base, target = scores_of(TRIALS, 2.0), TRIALS["target"].to_numpy(float)
    scores = {f"near{n}": base + 0.02 * scores_of(TRIALS, 1.0, n + 1) for n in range(4)}
    scores |= {"base": base, "copy": 2 * base, "perfect": target, "reversed": -base - 9 * target}
    sections = score_sections(assess(scores, TRIALS), calibrated=scores)
    axis = Axis("", 0, 1, [(0, "0")])
    covered = [Mark("line", [0, 1], [0.5, 0.5], colour, colour) for colour in ("#f00", "#00f")]
    control = Section("Control", [Figure("control", "", "", axis, axis, covered)])
    page = write_report(tmp_path, "Copies", [control, *sections])
    assert faults_in_browser(page) == ["no curve for #f00 in control"]
