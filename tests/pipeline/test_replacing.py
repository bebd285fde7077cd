"""What runs, exports, `prepare` and the demo may replace, and when."""

import json
import multiprocessing
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from runs import SMALL, command, run_inline

from segvox.cluster.errors import InputError, SegvoxError
from segvox.pipeline.commands import export
from segvox.pipeline.commands.demo import demo
from segvox.pipeline.graph.runner import Runner
from segvox.pipeline.report import read_figures
from segvox.pipeline.running.housekeeping import status_of
from segvox.pipeline.running.resuming import last_job
from segvox.pipeline.system import System
from segvox.stages.corpus.synthetic import write_corpus
from segvox.stages.formats.kaldi import read_array, read_scp
from segvox.stages.formats.output import RECORD
from segvox.stages.layouts.preparing import Request, prepare
from segvox.stages.layouts.source import Options

OTHER = "mfcc.normalise=none"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    return write_corpus(folder, background=12, targets=4, sessions=2, utterances=1, digits=3)


@pytest.fixture(scope="module")
def finished(corpus, tmp_path_factory):
    run_inline("gmm", corpus, out := tmp_path_factory.mktemp("run") / "out", *SMALL)
    return out


@pytest.fixture
def out(finished, tmp_path):
    return copied(finished, tmp_path / "out")


@pytest.fixture
def rerun(corpus, out):
    return partial(run_inline, "gmm", corpus, out, *SMALL)


def copied(folder, to):
    """With new times of modification, as `cp -r` gives."""
    return shutil.copytree(folder, to, copy_function=shutil.copy)


def results_in(out):
    patterns = ("*.tsv", "*.yaml", "*.html", "scores/*", "figures/*")
    return {f.relative_to(out): f.read_bytes() for each in patterns for f in out.glob(each)}


def edit(file):
    file.write_bytes(edited := file.read_bytes() + b"# mine\n")
    return edited


def drop_digests(out):
    (out / RECORD).unlink()
    about = json.loads((out / "segvox-run.json").read_text())
    del about["has_digests"]
    (out / "segvox-run.json").write_text(json.dumps(about))


@pytest.mark.parametrize("name", ["recipe-as-run.yaml", "results.tsv", "figures/det.svg"])
def test_an_edit_stops_a_run_before_its_work(out, rerun, name):
    edited, log = edit(out / name), (out / "run.log").read_bytes()
    with pytest.raises(InputError, match=f"{name} was edited"):
        rerun()
    assert ((out / name).read_bytes(), (out / "run.log").read_bytes()) == (edited, log)
    rerun(overwrite=True)
    assert (out / name).read_bytes() != edited


def test_a_rerun_that_cannot_start_leaves_the_results_and_their_export(out, rerun, tmp_path):
    before = results_in(out)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="no such column"):
        rerun("tnorm.by=sexx", store=str(tmp_path / "elsewhere"))
    with pytest.raises(SegvoxError, match="store"):
        rerun(store=str(tmp_path / "file/store"))
    assert results_in(out) == before
    export.gmm(out, tmp_path / "ubm")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("moving_in", [False, True])
def test_a_kill_leaves_whole_results_and_the_next_run_needs_no_flag(out, rerun, moving_in):
    before, replace = results_in(out), Path.replace

    def replace_or_die(self, target):
        if target.name == "report.html" and (target.parent == out) == moving_in:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(self, target)

    def run_until_killed():
        Path.replace = replace_or_die
        rerun(OTHER)

    (child := multiprocessing.get_context("fork").Process(target=run_until_killed)).start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    if moving_in:
        with pytest.raises(InputError, match="stopped while its results moved in"):
            export.scores(out, out.parent / "scores")
    else:
        assert results_in(out) == before
    rerun(OTHER)
    assert results_in(out)[Path("scores.tsv")] != before[Path("scores.tsv")]
    assert not any(out.glob(".segvox-run-*"))


def test_a_run_without_digests_is_run_again_and_an_edit_is_copied_aside(out, rerun):
    drop_digests(out)
    edited = edit(out / "results.tsv")
    rerun()
    assert (out / "earlier-results/results.tsv").read_bytes() == edited
    assert not (out / "earlier-results/scores.tsv").exists()


def test_without_digests_the_report_shows_that_the_recipe_was_edited(out, rerun):
    drop_digests(out)
    edit(out / "recipe-as-run.yaml")
    with pytest.raises(InputError, match=r"(?s)recipe-as-run.yaml.*--overwrite"):
        rerun()


@pytest.mark.parametrize("is_own", [True, False])
def test_status_and_resume_agree_on_the_store_of_a_run_without_a_name(finished, out, is_own):
    about = json.loads((out / "segvox-run.json").read_text())
    del about["name"]
    store = str((out if is_own else finished).resolve() / "store.zarr")
    (out / "segvox-run.json").write_text(json.dumps(about | {"store": None if is_own else store}))
    assert last_job(out)[0].open_store().url == store
    assert f"The store {store} holds" in status_of(str(out))


def test_the_demo_spares_a_run_on_another_corpus(out):
    with pytest.raises(InputError, match="holds a run on"):
        demo(out=out)
    assert not (out / "synthetic-corpus").exists()


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (lambda run, to, **flag: export.scores(run, to / "trials.tsv", **flag), "trials.tsv"),
        (lambda run, to, **flag: export.gmm(run, to / "ubm", **flag), "ubm"),
        (export.features, "feats.scp"),
        (partial(export.features, file_format="htk"), "t01-s2-1.htk"),
    ],
)
def test_an_export_replaces_only_its_own_files(finished, tmp_path, write, name):
    write(finished, tmp_path)
    write(finished, tmp_path)
    edited = edit(tmp_path / name)
    with pytest.raises(InputError, match="--overwrite"):
        write(finished, tmp_path)
    assert (tmp_path / name).read_bytes() == edited
    write(finished, tmp_path, overwrite=True)
    assert (tmp_path / name).read_bytes() != edited


def test_an_export_spares_the_runs_own_scores_and_lists_features_where_they_are(out):
    refused = command("export", "scores", out, "--out", out / "scores.tsv")
    assert refused.returncode == 2 and "--overwrite" in refused.stderr
    export.features(out, out / "kaldi")
    assert read_array(dict(read_scp(str(out / "kaldi/feats.scp")))["t01-s2-1"]).shape[1] == 40


def test_exporting_a_system_writes_nothing_in_the_run(out, tmp_path):
    """So it may be read-only, which a test that runs as root could not show by permissions."""
    before = {file: file.stat().st_mtime_ns for file in out.rglob("*")}
    assert System.export(out, tmp_path / "system").calibration
    assert {file: file.stat().st_mtime_ns for file in out.rglob("*")} == before


@pytest.mark.parametrize("has_record", [True, False])
def test_prepare_tells_an_edit_in_a_copied_folder(corpus, tmp_path, has_record):
    for file in corpus.glob("audio/*.wav"):
        (folder := tmp_path / "voices" / file.name.partition("-")[0]).mkdir(0o777, True, True)
        shutil.copy(file, folder)
    again = partial(prepare, [Request("folders", tmp_path / "voices")], options=Options())
    again(tmp_path / "first")
    if not has_record:
        (tmp_path / "first" / RECORD).unlink()
    again(copied(tmp_path / "first", tmp_path / "unedited"))
    edited = edit(tmp_path / "first/trials.tsv")
    copy = copied(tmp_path / "first", tmp_path / "edited")
    (copy / "prepared.txt").touch()
    with pytest.raises(InputError, match=r"(?s)trials.tsv.*--overwrite"):
        again(copy)
    assert (copy / "trials.tsv").read_bytes() == edited


@pytest.mark.parametrize("content", ['{"mine": 1}', "[1]", '[{"name": "a"}]', "null", "\xff"])
def test_a_foreign_description_of_figures_is_named_and_kept(corpus, tmp_path, content):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/figures.json").write_text(content, "latin-1")
    for use in (read_figures, partial(run_inline, "gmm", corpus)):
        with pytest.raises(InputError, match=r"figures\.json"):
            use(tmp_path)


def test_runs_in_threads_keep_their_logs_apart(corpus, tmp_path, monkeypatch):
    both, run = threading.Barrier(2, timeout=120), Runner.run

    def run_together(runner):
        both.wait()
        run(runner)
        both.wait()

    monkeypatch.setattr(Runner, "run", run_together)
    with ThreadPoolExecutor(2) as threads:
        [*threads.map(lambda r: run_inline(r, corpus, tmp_path / r, *SMALL), ["gmm", "sgmm"])]
    gmm, sgmm = ((tmp_path / each / "run.log").read_text() for each in ("gmm", "sgmm"))
    assert "tnorm" in gmm and "cosine" not in gmm
    assert "cosine" in sgmm and "tnorm" not in sgmm
