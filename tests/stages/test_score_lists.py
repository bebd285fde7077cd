import numpy as np
import pytest
from typer.testing import CliRunner

from segvox.cluster.errors import InputError
from segvox.pipeline.cli import app
from segvox.pipeline.outside import evaluate
from segvox.pipeline.results.summary import remarks
from segvox.stages.corpus import read_trials
from segvox.stages.corpus.score_lists import read_scores

# One of the eight targets and one of the eight non-targets are on the wrong side: an EER of 12.5%.
SCORES = [0.05, *np.linspace(0.6, 0.9, 7).round(2), 0.95, *np.linspace(0.1, 0.4, 7).round(2)]
KALDI = "{model} {test} {word}"
LABELLED = [
    "{model} {test} {bit} {score}",
    "{bit} {model} {test} {score}",
    "{model} {test} {word} {score}",
    "{model} {test} {score} {word}",
    "{model},{test},{score},{bit}",
    "{score} {model} {test} {bit}",
    "{model}\t{test}\t{bit}.0\t{score:e}",
]


@pytest.fixture(params=["spk{}/a", "{}"], ids=["names", "numbers"])
def write(request, tmp_path):
    def write(name, form, header=""):
        lines = [
            form.format(
                model=request.param.format(row % 4),
                test=request.param.format(100 + row),
                bit=int(row < 8),
                word="target" if row < 8 else "nontarget",
                score=score,
                distance=1 - score,
                points=round(100 * score),
            )
            for row, score in enumerate(SCORES)
        ]
        (tmp_path / name).write_text("\n".join([header, *lines]))
        return str(tmp_path / name)

    return write


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        *(("", form) for form in LABELLED),
        ("", "{model} {test} a {score}"),
        ("", "{score} {model} {test}"),
        ("enroll_id,test_id,score", "{model},{test},{score}"),
        ("model test seconds score", "{model} {test} {points} {score}"),
    ],
)
def test_the_score_is_found_wherever_it_stands(write, header, form):
    trials = read_trials(write("trials", KALDI)).rows
    np.testing.assert_allclose(read_scores(write("scores", form, header), trials), SCORES)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        *(("", form) for form in LABELLED),
        ("", "{model} {test} {bit} {points}"),
        ("score,enrol,test,label", "{score},{model},{test},{word}"),
    ],
)
def test_a_file_with_labels_needs_no_trials(write, header, form):
    file = write("scores", form, header)
    for found in (evaluate([file]), evaluate([file], file)):
        assert found.overall["scores"].eer_percent == pytest.approx(12.5)
        assert not found.splits


@pytest.mark.parametrize(
    ("form", "complaint"),
    [
        ("{model} {test} {score} {distance}", "columns 3 and 4 could each be the score"),
        ("{model} {test} {points} {score}", "columns 3 and 4 could each be the score"),
        ("{model} {test} {bit}", "own labels where scores should be"),
        ("{bit} {model} {test}", "own labels where scores should be"),
        ("{model}.wav {test}.wav {score}", r"Only \.wav differs"),
    ],
)
def test_what_is_no_sure_score_is_refused(write, form, complaint):
    with pytest.raises(InputError, match=complaint):
        read_scores(write("scores", form), read_trials(write("trials", KALDI)).rows)


def test_a_lone_file_without_labels_asks_for_the_trials(write):
    with pytest.raises(InputError, match="last the trials"):
        evaluate([write("scores", "{model} {test} {score}")])


def test_labels_that_start_with_a_long_run_of_one_kind(tmp_path):
    rows = [f"m t{row} {int(row < 12_000)} {row / 7}" for row in range(12_010)]
    (file := tmp_path / "scores").write_text("\n".join(rows))
    trials = read_trials(file).rows
    assert trials["target"].sum() == 12_000
    np.testing.assert_allclose(read_scores(file, trials), np.arange(12_010) / 7)


def test_a_sex_beside_the_label_is_not_the_label(write):
    for form in ("{model} {test} {bit} f", "{model} {test} f {word}"):
        assert read_trials(write("trials", form)).rows["target"].sum() == 8


@pytest.mark.parametrize("write", ["spk{}"], indirect=True)
def test_the_command_takes_a_lone_file_and_keeps_users_files(write, tmp_path):
    file, out = write("scores", LABELLED[0]), tmp_path / "out"
    out.mkdir()
    (out / "results.tsv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        run(file, "--out", out)
    assert (out / "results.tsv").read_text() == "mine"
    assert "12.50" in run(file, "--out", out, "--overwrite").output
    assert "12.50" in run(file, "--out", out).output
    with pytest.raises(InputError, match="is read by this command"):
        run(out / "results.tsv", file, "--out", out, "--overwrite")


@pytest.mark.parametrize("write", ["spk{}"], indirect=True)
def test_distances_draw_a_remark_on_their_sign(write):
    files = [write("far", "{model} {test} {distance}"), write("near", "{model} {test} {score}")]
    found = evaluate(files, write("trials", KALDI))
    assert found.overall["far"].eer_percent == pytest.approx(87.5)
    (remark,) = [line for line in remarks(found) if "looks reversed" in line]
    assert "'far'" in remark


def test_nist_result_lines_are_judged_by_a_nist_key(tmp_path):
    key, results = [], []
    for row, score in enumerate(SCORES):
        model, segment, side = 10_000 + row % 4, f"seg{'abcdefgh'[row // 2]}", "ab"[row % 2]
        key.append(f"{model},{segment},{side},{'target' if row < 8 else 'nontarget'}")
        results.append(f"core core m {model} {segment} {side} {'ft'[row < 8]} {score}")
    (tmp_path / "key").write_text("\n".join(key))
    (tmp_path / "results").write_text("\n".join(results))
    found = evaluate([str(tmp_path / "results")], str(tmp_path / "key")).overall["results"]
    assert (found.unscored, found.eer_percent) == (0, pytest.approx(12.5))
    with pytest.raises(InputError, match="decisions are no labels"):
        evaluate([str(tmp_path / "results")])
