"""A stage that is left out has no row, file or name, and no fusion goes on as if it had run."""

import json

import numpy as np
import pytest
from runs import SMALL, read_rows, run_inline

from segvox.cluster.errors import InputError
from segvox.pipeline.running.arrays import as_xarray
from segvox.pipeline.system.exporting import export
from segvox.stages.corpus.synthetic import write_corpus

FUSIONS = """
extends: sgmm
stages:
  given:  {do: fuse, scores: [ratio-t, cosine], weights: [0.6, 0.4]}
  fitted: {do: fuse, scores: [ratio-t, cosine], folds: 3}
  llr:    {do: calibrate, scores: given}
result: llr
"""


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    return write_corpus(folder, background=8, targets=12, sessions=2, utterances=1, digits=3)


def systems_in(out):
    files = {file.stem for file in out.glob("scores/*")}
    assert files == {row["system"] for row in read_rows(out / "results.tsv")}
    return files


def test_without_a_cohort_the_result_of_vq_is_the_codebook(few, tmp_path, capsys):
    results = as_xarray(run_inline("vq", few, tmp_path))
    assert systems_in(tmp_path) == {*results.system.values} == {"codebook", "gmm"}
    assert (tmp_path / "scores.tsv").read_bytes() == (tmp_path / "scores/codebook.tsv").read_bytes()
    assert results.attrs["result"] == "codebook"
    assert "fused was left out, so the result is codebook" in capsys.readouterr().err


def test_later_stages_and_the_exported_system_have_the_stand_in(few, tmp_path):
    runner = run_inline(FUSIONS, few, out := tmp_path / "run", *SMALL).runner
    assert systems_in(out) == {"ratio", "cosine", "fitted", "llr"}
    assert runner.products["llr"].raw is runner.products["ratio"]
    assert "fitted on ratio, since ratio-t was left out" in runner.progress["fitted"].remarks
    export(out, tmp_path / "system", None)
    stages = json.loads((tmp_path / "system/system.json").read_text())["stages"]
    assert stages["llr"]["scores"] == "ratio" and not stages.keys() & {"given", "ratio-t"}
    with pytest.raises(InputError, match=r"cosine-t was left out.*--system ratio"):
        export(out, tmp_path / "other", "cosine-t")


def test_an_uncalibrated_system_is_not_exported_as_calibrated(tmp_path):
    corpus = write_corpus(tmp_path / "c", background=3, targets=2, sessions=2, utterances=1)
    recipe = "extends: gmm\nstages:\n  calibrated: {do: calibrate, scores: tnorm}\nresult:"
    run_inline(recipe, corpus, tmp_path / "run", *SMALL)
    assert export(tmp_path / "run", tmp_path / "system", None).name == "raw"


def test_a_sweep_has_a_gap_where_a_stage_was_left_out(few, tmp_path):
    results = as_xarray(
        run_inline("gmm", few, tmp_path, *SMALL, "tnorm.min_cohort={sweep: [9, 8]}")
    )
    assert systems_in(tmp_path) == {"raw", "tnorm,min_cohort=8"}
    assert np.isnan(results.eer_percent.sel(system="tnorm")).values.tolist() == [True, False]
