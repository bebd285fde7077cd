"""`segvox run` and its Python twin, on the local cluster."""

import re
import signal
import subprocess
import time

import numpy as np
import pytest
from runs import SEGVOX, SMALL, command, copy_of, read_rows, run_inline, write_rows

import segvox.pipeline


def arguments(corpus, out, recipe="sgmm"):
    return ["run", str(recipe), "--corpus", str(corpus), "--out", str(out), "--set", *SMALL]


@pytest.fixture(scope="module")
def expected(small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("inline")
    run_inline("sgmm", small_corpus, out, *SMALL)
    return (out / "scores.tsv").read_bytes()


@pytest.mark.parametrize("workers", [1, 2])
def test_scores_are_the_same_bytes_whatever_the_workers(small_corpus, expected, tmp_path, workers):
    ran = command(*arguments(small_corpus, tmp_path), "--workers", workers)
    assert ran.returncode == 0, ran.stderr
    assert (tmp_path / "scores.tsv").read_bytes() == expected
    assert "EER" in ran.stdout and "scores.tsv" in ran.stdout and "computed" in ran.stderr
    assert "Traceback" not in ran.stderr and "Warning" not in ran.stderr


def test_the_python_twin_has_the_sweeps_as_dimensions(small_corpus, expected, tmp_path):
    settings = {"seed.states": 16, "ubm.max_duration": {"sweep": [5, 1]}}
    results = segvox.pipeline.run("sgmm", small_corpus, tmp_path, settings=settings, quiet=True)
    assert results.score.dims == ("system", "max_duration", "trial")
    assert (tmp_path / "scores.tsv").read_bytes() == expected
    written = [float(r["score"]) for r in read_rows(tmp_path / "scores/ratio,max_duration=1.tsv")]
    np.testing.assert_allclose(
        results.score.sel(system="ratio", max_duration=1), written, rtol=1e-7
    )
    assert results.eer_percent.max() < 45


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("trials", lambda rows: [{**rows[0], "test": "nobody"}, *rows[1:]], "line 2.*nobody"),
        ("utterances", lambda rows: [{**rows[0], "path": "gone.wav"}, *rows[1:]], "line 2.*gone"),
        ("utterances", lambda rows: [{**rows[0], "role": ""}, *rows[1:]], "role.*line 2"),
        ("utterances", lambda rows: [r for r in rows if r["role"] != "background"], "background"),
    ],
)
def test_a_wrong_corpus_stops_the_run_before_any_work(
    small_corpus, tmp_path, table, change, message
):
    file = copy_of(small_corpus, tmp_path) / f"{table}.tsv"
    write_rows(file, change(read_rows(file)))
    ran = command(*arguments(file.parent, tmp_path / "out"))
    assert ran.returncode == 2 and "Traceback" not in ran.stderr
    assert file.name in ran.stderr and re.search(message, ran.stderr, re.DOTALL)
    assert not (tmp_path / "out").exists()


def test_recipes_lists_and_prints_and_refuses(tmp_path):
    assert re.search(r"^sgmm +The segmental GMM", command("recipes").stdout, re.MULTILINE)
    assert "do: kmeans" in command("recipes", "gmm").stdout
    assert command("recipes", "gmmm").returncode == 2


@pytest.mark.slow
def test_kills_and_interrupts_at_random_moments_change_no_byte(small_corpus, expected, tmp_path):
    rng = np.random.default_rng(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGKILL):
        n_packs = len([*tmp_path.glob("store.zarr/*/*")]) + rng.integers(3, 12)
        run = subprocess.Popen([SEGVOX, *arguments(small_corpus, tmp_path)], stderr=subprocess.PIPE)
        while run.poll() is None and len([*tmp_path.glob("store.zarr/*/*")]) < n_packs:
            time.sleep(0.002)
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate()[1]
        assert run.returncode in (-stop, 128 + stop)
    assert command(*arguments(small_corpus, tmp_path)).returncode == 0
    assert (tmp_path / "scores.tsv").read_bytes() == expected
