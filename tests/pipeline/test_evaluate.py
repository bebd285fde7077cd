import numpy as np
import pandas as pd
import pytest
from trial_lists import all_against_all, scores_of
from typer.testing import CliRunner

from segvox.cluster.errors import InputError
from segvox.kernels.evaluation.metrics import ErrorCurve
from segvox.pipeline.cli import app
from segvox.pipeline.outside import evaluate, system_names
from segvox.pipeline.results.assessment import assess
from segvox.pipeline.results.costs import parse_costs
from segvox.pipeline.results.summary import summary
from segvox.stages.corpus import read_corpus, read_trials, write_table
from segvox.stages.corpus.score_lists import read_scores
from segvox.stages.corpus.speakers import find_speakers


def listed(file, *lines):
    file.write_text("".join(f"{line}\n" for line in lines))
    return str(file)


def eer_of(scores, is_target):
    return 100 * ErrorCurve.of(scores[is_target], scores[~is_target]).eer()


def test_a_small_steady_gain_is_real_though_intervals_overlap():
    trials = all_against_all(40, 10)
    base = scores_of(trials, 2.0)
    scores = {
        "base": base,
        "rescaled": 3 * base + 1,
        "better": base + 0.15 * trials["target"].to_numpy(),
    }
    found = assess(scores, trials)
    assert [result.system for result in found.ranked] == ["better", "base", "rescaled"]
    assert found.overall["base"].eer_low < found.overall["better"].eer_percent
    verdicts = {
        (c.system, c.against): c.differs for c in found.comparisons if c.metric == "eer_percent"
    }
    assert verdicts == {
        ("base", "better"): True,
        ("rescaled", "better"): True,
        ("rescaled", "base"): False,
    }


def test_one_score_file_needs_no_list_and_may_be_a_path(tmp_path):
    listed(tmp_path / "scores", "a x 2", "a y 1")
    listed(tmp_path / "trials", "a x target", "a y nontarget")
    assert evaluate(tmp_path / "scores", tmp_path / "trials").overall["scores"].eer_percent == 0


def test_skipping_hard_trials_is_counted_and_wins_no_comparison():
    trials = all_against_all(20, 10)
    whole = scores_of(trials, 2.0)
    hard = trials["target"].to_numpy() & (whole < 1)
    found = assess({"whole": whole, "picky": np.where(hard, np.nan, whole)}, trials)
    assert found.overall["picky"].unscored == hard.sum() > 0
    assert found.overall["picky"].targets == 200 - hard.sum()
    assert [(c.difference, c.differs) for c in found.comparisons] == [(0, False)] * 2
    assert "may flatter" in summary(found)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda trials: trials.drop(columns="target"), "no labels"),
        (lambda trials: trials.assign(target=False), "need both kinds"),
        (lambda trials: trials, "Intervals and comparisons need 5"),
    ],
)
def test_what_cannot_be_told_is_said(change, said):
    trials = all_against_all(3, 4)
    text = summary(assess({"a": scores_of(trials, 1.0)}, change(trials)))
    assert said in text
    assert "nan" not in text


def test_the_codebook_cost_is_the_papers():
    trials = all_against_all(10, 10)
    result = assess({"a": scores_of(trials, 2.0)}, trials, costs=parse_costs("codebook")).ranked[0]
    paid = (0.1 * result.misses_percent + 0.9 * result.false_alarms_percent) / 100
    assert result.min_dcf_unnormalised == pytest.approx(paid) == result.min_dcf / 10


@pytest.mark.parametrize("text", ["sre99", "1,1", "1,1,2", "0,1,0.5", ""])
def test_unknown_costs_are_refused(text):
    with pytest.raises(InputError, match="sre08"):
        parse_costs(text)


@pytest.fixture
def corpus(tmp_path):
    trials = all_against_all(8, 4).assign(noise=lambda rows: np.where(rows.index % 3, "car", "pub"))
    models, tests = trials["model"].cat.categories, trials["test"].cat.categories
    ids = [*(f"enrol-{model}" for model in models), *tests]
    for name in ids:
        (tmp_path / f"{name}.wav").write_text(name)
    rows = {
        "utterance": ids,
        "path": [f"{name}.wav" for name in ids],
        "speaker": [*models, *[""] * len(tests)],
        "role": ["enrol"] * 8 + ["test"] * 32,
        "handset": ["carbon", "electret"] * 20,
        "seconds": [60] * 8 + list(range(1, 33)),
    }
    background = [name.replace("enrol", "other") for name in ids[:1]]
    (tmp_path / "other.wav").write_text("other")
    extra = [[*background, "other.wav", "other", "background", "", 60]]
    frame = pd.concat([pd.DataFrame(rows), pd.DataFrame(extra, columns=list(rows))])
    write_table(tmp_path / "utterances.tsv", frame)
    write_table(tmp_path / "trials.tsv", trials.rename(columns={"target": "label"}))
    return read_corpus(tmp_path)


def test_results_by_columns_of_trials_and_corpus(corpus):
    trials = corpus.trials
    scores, is_target = scores_of(trials, 1.0), trials["target"].to_numpy()
    model, test = trials["model"].cat.codes.to_numpy(), trials["test"].cat.codes.to_numpy()
    expected = {
        "noise=pub": trials.index % 3 == 0,
        "handset=carbon": test % 2 == 0,
        "model.handset=electret": model % 2 == 1,
        "same.handset=yes": model % 2 == test % 2,
        "seconds=9 to 16": (test >= 8) & (test < 16),
    }
    by = [name.split("=")[0] for name in expected]
    found = {r.subset: r for r in assess({"a": scores}, trials, corpus, by=by).splits}
    for subset, chosen in expected.items():
        assert found[subset].trials == chosen.sum()
        assert found[subset].eer_percent == eer_of(scores[chosen], is_target[chosen])
    unasked = {result.subset for result in assess({"a": scores}, trials, corpus).splits}
    assert unasked == {"noise=car", "noise=pub", "handset=carbon", "handset=electret"}
    with pytest.raises(InputError, match=r"'phone'.*noise.*handset"):
        assess({"a": scores}, trials, corpus, by=["phone"])


@pytest.mark.parametrize(
    ("lines", "groups"),
    [
        (["1 a1 a2", "1 a2 a3", "0 a3 b1", "1 b1 b2", "0 a1 c1"], ["aaaba", "aabbc"]),
        (["1 2 target", "2 1 target", "1 1 nontarget", "2 2 nontarget"], ["abab", "abba"]),
    ],
    ids=["one recording on both sides", "ids alike by chance"],
)
def test_speakers_follow_from_target_trials(tmp_path, lines, groups):
    found = find_speakers(read_trials(listed(tmp_path / "trials", *lines)).rows).of_trials
    assert pd.factorize(found.ravel())[0].tolist() == [ord(c) - 97 for c in "".join(groups)]


@pytest.mark.parametrize(
    "lines",
    [
        ["test\tmodel\tscore", "y\t7\t-2", "x\t007\t1.5", "z\t7\t9"],
        ["7 y -2", "007 x 1.5", "007 x 1.5"],
        ["-2 7 y", "1.5 007 x"],
        ["modelid,segmentid,side,LLR", "007,x,a,1.5", "7,y,a,-2"],
    ],
)
def test_scores_are_joined_by_id(tmp_path, lines):
    trials = read_trials(listed(tmp_path / "trials", "007 x target", "007 y imp", "7 y target"))
    scores = read_scores(listed(tmp_path / "scores", *lines), trials.rows)
    np.testing.assert_array_equal(scores, [1.5, np.nan, -2])


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["a x 1", "a x 2"], r"(?s)different score.*line 2"),
        (["a x 1", "a y -inf"], r"(?s)infinite.*line 2"),
        (["a x 1", "a y nan"], "line 2.*'nan'"),
        (["x a 1"], "none of the trials"),
        (["model test score"], "no rows"),
    ],
)
def test_wrong_scores_are_refused(tmp_path, lines, complaint):
    trials = read_trials(listed(tmp_path / "trials", "a x target", "a y nontarget"))
    with pytest.raises(InputError, match=complaint):
        read_scores(listed(tmp_path / "scores", *lines), trials.rows)


def test_systems_are_named_by_what_tells_their_files_apart():
    assert system_names(["out/a.tsv", "b.0.5"]) == ["a", "b.0.5"]
    assert system_names(["r/one/scores.tsv", "r/two/scores.tsv"]) == ["one/scores", "two/scores"]
    assert system_names(["a.tsv", "a.txt"]) == ["a.tsv", "a.txt"]


def test_blind_trials_cannot_judge_scores(tmp_path):
    with pytest.raises(InputError, match="no labels"):
        evaluate([listed(tmp_path / "scores", "a x 1")], listed(tmp_path / "trials", "a x"))


def test_the_commands_from_lists_to_a_figure_for_a_paper(tmp_path):
    scores = {"t1": -0.5, "t2": 1, "t3": 2, "t4": 3} | {f"n{s}": s for s in range(-3, 2)}
    files = [
        listed(tmp_path / "=1+1", *(f"m {test} {score}" for test, score in scores.items())),
        listed(tmp_path / "trials", *(f"{int(test[0] == 't')} m {test}" for test in scores)),
    ]
    out = tmp_path / "out"
    printed = CliRunner().invoke(app, ["evaluate", *files, "--out", str(out)]).output
    assert printed.splitlines()[1].split() == ["=1+1", "25.00", "0.500", "0.750", "0.624"]
    (row,) = pd.read_csv(out / "results.tsv", sep="\t").itertuples()
    assert row.system == "'=1+1"
    assert (row.eer_rocch_percent, row.min_cllr) == pytest.approx((200 / 9, 0.445984), abs=1e-6)
    assert CliRunner().invoke(app, ["figures", str(out), "det"]).exit_code == 0
    assert (out / "figures/det.pdf").read_bytes().startswith(b"%PDF")
