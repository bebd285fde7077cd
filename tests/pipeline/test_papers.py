"""Swept settings in results.tsv, tables for papers, and evaluating runs by name."""

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from runs import read_rows, run_inline
from trial_lists import all_against_all, scores_of
from typer.testing import CliRunner

from segvox.cluster.errors import InputError
from segvox.pipeline.cli import app
from segvox.pipeline.results.assessment import assess, write_assessment

RECIPE = """
stages:
  mfcc: {do: features}
  seed: {do: kmeans, features: mfcc, states: 4}
  plain: {do: adapt, background: seed}
  speakers: {do: adapt, background: seed, relevance: {sweep: [16, 2], as: speakers}}
  fixed: {do: score, models: plain}
  raw: {do: score, models: speakers}
"""
NAMES = ["=a_b & 50% #1 $x$", "[x]|*y* <b>`z`</b> &amp;", "\\input{x}~^--"]


def segvox(*words):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def cells(markdown):
    table = ElementTree.fromstring(MarkdownIt().enable("table").render(markdown))
    return [[cell.text or "" for cell in row] for row in table.iter("tr")]


@pytest.fixture(scope="module")
def run(small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("papers") / "mine"
    run_inline(RECIPE, small_corpus, out)
    return out


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder, trials = tmp_path_factory.mktemp("named"), all_against_all(6, 4)
    assessment = assess({name: scores_of(trials, 1.0, len(name)) for name in NAMES}, trials)
    write_assessment(assessment, folder)
    return folder, assessment


def test_a_sweep_is_a_last_column_and_replaces_none(run):
    rows = {row["system"]: row for row in read_rows(run / "results.tsv") if row["subset"] == "all"}
    assert [*rows["fixed"]][-1] == "swept.speakers"
    values = {name: (row["swept.speakers"], row["speakers"]) for name, row in rows.items()}
    assert values == {
        "fixed": ("", "6"),
        "raw,speakers=16": ("16", "6"),
        "raw,speakers=2": ("2", "6"),
    }
    header, *body = cells(segvox("table", run))
    assert header == ["system", "speakers", "EER (%)", "minDCF"]
    assert sorted(row[:2] for row in body) == [["fixed", ""], ["raw", "16"], ["raw", "2"]]
    assert ["raw", "2", "sex=f"] in [row[:3] for row in cells(segvox("table", run, "--subsets"))]


def test_markdown_renders_as_the_names_and_numbers(named):
    folder, assessment = named
    _, *body = cells(segvox("table", folder, "--column", "cllr", "--column", "targets"))
    assert [row[0] for row in body] == NAMES
    found = assessment.overall[NAMES[0]]
    eer = f"{found.eer_percent:.2f} [{found.eer_low:.2f}, {found.eer_high:.2f}]"
    assert (body[0][1], *body[0][3:]) == (eer, f"{found.cllr:.3f}", "24")


def test_latex_keeps_names_as_text(named):
    lines = segvox("table", named[0], "--format", "latex").splitlines()
    assert lines[:3] == [r"\begin{tabular}{lrr}", r"\hline", r"system & EER (\%) & minDCF \\"]
    first, second, third = (line.split(" & ")[0] for line in lines[4:7])
    assert first == r"=a\_b \& 50\% \#1 \$x\$"
    assert second.startswith(r"{[}x{]}\textbar{}{*}y{*} \textless{}b")
    assert third == r"\textbackslash{}input\{x\}\textasciitilde{}\textasciicircum{}-{}-"


def test_a_table_of_what_is_not_there_is_refused(named, tmp_path):
    with pytest.raises(InputError, match="Did you mean `cllr`"):
        segvox("table", named[0], "--column", "clr")
    with pytest.raises(InputError, match="is missing"):
        segvox("table", tmp_path)
    (tmp_path / "results.tsv").write_text("mine\n1\n")
    with pytest.raises(InputError, match="not as segvox wrote it"):
        segvox("table", tmp_path)


def test_evaluate_takes_runs_and_names(run, small_corpus, tmp_path):
    def rates(folder):
        rows = read_rows(folder / "results.tsv")
        return {row["system"]: row["min_cllr"] for row in rows if row["subset"] == "all"}

    own, other = rates(run), run / "scores/raw,speakers=2.tsv"
    for trials in ([], [small_corpus]):
        segvox("evaluate", run, *trials, "--out", tmp_path)
        assert rates(tmp_path) == {"mine": own["raw,speakers=16"]}
    segvox("evaluate", other, run, "--name", "r = 2", "--name", "Ours", "--out", tmp_path)
    assert rates(tmp_path) == {"r = 2": own["raw,speakers=2"], "Ours": own["raw,speakers=16"]}
    for names, complaint in ((["a"], "needs one name"), (["a", "a "], "tell the systems apart")):
        with pytest.raises(InputError, match=complaint):
            segvox("evaluate", other, run, *(f"--name={n}" for n in names), "--out", tmp_path)
    with pytest.raises(InputError, match="no run's folder"):
        segvox("evaluate", small_corpus, run, "--out", tmp_path)
