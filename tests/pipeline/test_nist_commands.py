"""A NIST evaluation as a user goes through it: prepare, run, export and evaluate."""

import pytest
from runs import SMALL, command, read_rows
from source_trees import Trees
from typer.testing import CliRunner

from segvox import pipeline
from segvox.cluster.errors import InputError
from segvox.pipeline.cli import app

BY = "condition2=Y+sex"
SUBSETS = {"all", "condition2=Y+sex=f", "condition2=Y+sex=m"}


def segvox(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def folder(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nist")
    release = Trees(small_corpus, folder).nist_2008()
    segvox("prepare", "nist-sre", release, "--out", folder / "corpus")
    where = "--corpus", folder / "corpus", "--out", folder / "run"
    ran = command("run", "gmm", *where, "--set", *SMALL, "--by", BY, "--workers", 1)
    assert ran.returncode == 0, ran.stderr
    (folder / "printed.txt").write_text(ran.stdout)
    return folder


def test_a_run_crosses_columns_and_prints_them(folder):
    assert {row["subset"] for row in read_rows(folder / "run/results.tsv")} == SUBSETS
    assert "condition2=Y+sex=f" in (folder / "printed.txt").read_text()


def test_a_mistyped_split_leaves_the_last_results(folder):
    def results():
        return {file: file.read_bytes() for file in (folder / "run").iterdir() if file.is_file()}

    before = results()
    with pytest.raises(InputError, match="cannot split results by 'sx'"):
        segvox("run", "gmm", "--corpus", folder / "corpus", "--out", folder / "run", "--by", "sx")
    with pytest.raises(InputError, match="no trial has condition2=yes"):
        pipeline.run("gmm", folder / "corpus", folder / "run", by=["condition2=yes"])
    assert results() == before


@pytest.mark.parametrize("year", [2003, 2004, 2008, 2010])
def test_exported_lines_score_as_the_run_did(folder, tmp_path, year):
    lines, key = tmp_path / "results.txt", next(folder.rglob("*.trial.key"))
    segvox("export", "scores", folder / "run", "--nist", year, "--threshold", 0, "--out", lines)
    segvox("evaluate", folder / "run/scores.tsv", folder / "corpus", "--out", tmp_path / "plain")
    expected = read_rows(tmp_path / "plain/results.tsv")[0] | {"system": "results"}
    for trials in (key, folder / "corpus"):
        out = tmp_path / f"on-{trials.name}"
        segvox("evaluate", lines, trials, "--by", "condition2=Y", "--out", out)
        overall, of_condition = read_rows(out / "results.tsv")
        assert (overall["unscored"], of_condition["subset"]) == ("0", "condition2=Y")
        for column in ("targets", "eer_percent", "min_dcf", "cllr"):
            assert float(overall[column]) == pytest.approx(float(expected[column]))


@pytest.mark.parametrize("header", ["", "modelid\tsegmentid\tside\tLLR\n"])
def test_the_key_of_2018_with_kaldis_scores_or_a_submission(tmp_path, header):
    key = ["modelid\tsegmentid\tside\ttargettype\tnum_enroll_segs\tphone_num_match\tgender"]
    scores = []
    # All three men are accepted, and the one woman is missed: half of the partitions' targets.
    for number, sex in enumerate(["male"] * 3 + ["female"]):
        for label, score in (("target", 9 if sex == "male" else -9), ("nontarget", 0)):
            pair = f"m{number}\t{label}{number}.sph"
            key.append(f"{pair}\ta\t{label}\t1\tN\t{sex}")
            scores.append(f"{pair}\ta\t{score}" if header else f"{pair}\t{score}")
    (tmp_path / "key.tsv").write_text("\n".join(key))
    (tmp_path / "scores").write_text(header + "\n".join(scores))
    files = tmp_path / "scores", tmp_path / "key.tsv"
    segvox("evaluate", *files, "--costs", "sre16", "--out", tmp_path / "out")
    overall = read_rows(tmp_path / "out/results.tsv")[0]
    assert (overall["min_dcf"], overall["equalised_min_dcf"]) == ("0.25", "0.5")
