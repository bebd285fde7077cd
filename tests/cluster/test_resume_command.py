"""`segvox resume`, and Dask's scheduler file."""

import json
import re

import pytest
import yaml
from runs import SMALL, run_inline
from typer.testing import CliRunner

from segvox.pipeline import ClusterError, InputError, open_run
from segvox.pipeline.cli import app


def segvox(*words):
    assert CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False).exit_code == 0


def test_it_goes_on_with_the_latest_attempt(corpus, finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out, recipe = tmp_path / "out", tmp_path / "mine.yaml"
    recipe.write_text("extends: sgmm\n")
    typed = ["run", recipe.name, "--corpus", corpus, "--out", "out", "--set", *SMALL]
    typed += ["--scheduler-file", "absent.json", "--wait", 0]
    with pytest.raises(ClusterError, match="names no scheduler"):
        segvox(*typed)
    with pytest.raises(InputError, match="segvox resume"):
        open_run(out)
    run_inline("gmm", corpus, out, *SMALL)
    with pytest.raises(ClusterError):
        segvox(*typed)
    recipe.unlink()
    monkeypatch.chdir(out)
    with pytest.raises(ClusterError, match=re.escape(str(tmp_path / "absent.json"))):
        segvox("resume", ".")
    segvox("resume", ".", "--workers", 1)
    assert (out / "scores.tsv").read_bytes() == (finished / "scores.tsv").read_bytes()
    assert (
        yaml.safe_load((out / "recipe-as-run.yaml").read_text())["stages"]["seed"]["states"] == 16
    )
    assert json.loads((out / "segvox-run.json").read_text())["cluster"] == {"workers": 1}


@pytest.mark.slow
def test_a_run_waits_for_the_scheduler_file_and_sends_a_plugins_files(job, daemons, tmp_path):
    job.plugin.rename(job.plugin.with_name("gating.py"))
    job.plugin.write_text("import gating\n\nclass Gate(gating.Gate):\n    pass\n")
    run = daemons.segvox(*job.arguments("--scheduler-file", file := tmp_path / "later.json"))
    run.wait_to_say("Waiting for a scheduler")
    job.plugin.with_name("gating.py").unlink()
    daemons.scheduler()
    daemons.worker()
    next(daemons.folder.glob("scheduler-*.json")).rename(file)
    assert run.wait(120) == 0, run.output
    assert job.scores_are_right()
