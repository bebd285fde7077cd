"""What a dry run foretells, against what the run then does."""

import shutil

import numpy as np
import pytest
from encoders import write_encoder
from runs import SMALL, command, computed, read_rows, run_inline

from segvox.cluster.storage.index import StoreIndex
from segvox.pipeline.graph import runner
from segvox.pipeline.graph.catalogue import recipe_names
from segvox.pipeline.running.dry_run import plan
from segvox.pipeline.running.job import Job
from segvox.stages.engine import dry_work
from segvox.stages.engine.dealing import LONGEST_BLOCK, in_blocks


def planned(corpus, out, *assignments, recipe="sgmm"):
    return plan(Job(recipe, str(corpus), out, assignments))


def total(stages, count):
    return sum(getattr(stage, count) for stage in stages.values())


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("settings", [[], ["ratio.method=separate", "ubm.max_duration=1"]])
def test_it_foretells_the_tasks_results_and_space(small_corpus, tmp_path, settings, monkeypatch):
    # Side by side, a stage may ask for a result that another's tasks would have made on the way.
    monkeypatch.setattr(runner, "STAGES_AT_ONCE", 1)
    monkeypatch.setattr(StoreIndex, "discard_temporary", lambda self: None)  # it needs room too
    out, settings = tmp_path / "out", ["seed.states=32", *settings]
    foretold = planned(small_corpus, out, *settings)
    assert not out.exists() and total(foretold.stages, "reused") == 0
    done = run_inline("sgmm", small_corpus, out, *settings).runner.progress
    for count in ("tasks", "computed"):
        assert total(foretold.stages, count) == total(done, count)
    size = sum(map(len, contents(out / "store.zarr").values()))
    assert total(foretold.costs, "bytes") == pytest.approx(size, rel=0.1)


def test_it_counts_the_frames_of_each_pass_and_each_model(corpus, tmp_path):
    foretold = planned(corpus, tmp_path / "dry", *SMALL, "ratio.method=separate").costs
    data = run_inline("sgmm", corpus, tmp_path / "out", *SMALL).runner.data
    background = sum(each.seconds for each in data.background)
    tests = np.array([test.seconds for (test,) in data.trials.tests])
    assert foretold["ubm"].frames == pytest.approx(5 * 100 * background)
    decodings = tests[data.trials.columns].sum() + tests.sum()
    enrolment = sum(each.seconds for model in data.trials.models for each in model)
    assert foretold["ratio"].frames == pytest.approx(100 * (decodings + enrolment))


def test_it_finds_what_is_there_and_changes_nothing(corpus, finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    before, change = contents(out), [*SMALL, "speakers.relevance=3"]
    assert total(planned(corpus, out, *SMALL).stages, "tasks") == 0
    foretold = planned(corpus, out, *change)
    assert contents(out) == before and foretold.costs["ubm"].frames == 0
    to_do = {name: stage.computed for name, stage in foretold.stages.items() if stage.computed}
    assert to_do == computed(run_inline("sgmm", corpus, out, *change))


def test_it_guesses_the_lengths_of_many_new_files_from_a_sample(corpus, tmp_path, monkeypatch):
    exact = total(planned(corpus, tmp_path).costs, "frames")
    monkeypatch.setattr(dry_work, "FILES_READ", 4)
    guessed = planned(corpus, tmp_path)
    assert total(guessed.costs, "frames") == pytest.approx(exact, rel=0.01)
    assert "guessed" in guessed.stages["(audio)"].remarks[0]


@pytest.mark.parametrize("recipe", recipe_names())
def test_every_recipe_has_one(small_corpus, tmp_path, recipe):
    settings, reads_frames = [], recipe not in ("neural", "vectors")
    if recipe == "neural":
        settings = [f"encoder.model={write_encoder(tmp_path / 'encoder.onnx')}"]
    if recipe == "vectors":
        ids = [row["utterance"] for row in read_rows(small_corpus / "utterances.tsv")]
        vectors = np.random.default_rng(0).standard_normal((len(ids), 8))
        np.savez(tmp_path / "vectors.npz", ids=ids, vectors=vectors)
        settings = [f"vectors.file={tmp_path / 'vectors.npz'}"]
    foretold = planned(small_corpus, tmp_path / "out", *settings, recipe=recipe)
    assert total(foretold.stages, "tasks") > 0 and not (tmp_path / "out").exists()
    assert total(foretold.costs, "frames") > 0 or not reads_frames


def test_the_command_prints_it_and_starts_no_cluster(corpus, tmp_path):
    options = ["--corpus", corpus, "--out", tmp_path / "out", "--scheduler", "tcp://127.0.0.1:1"]
    ran = command("run", "sgmm", *options, "--dry-run")
    assert ran.returncode == 0 and not ran.stderr
    assert all(text in ran.stdout for text in ("cosine-t", "frames to decode", "Disk space needed"))


@pytest.mark.parametrize(("hours", "n_blocks"), [(1, 4), (37, 64), (3000, 1024), (7400, 2048)])
def test_blocks_grow_only_once_there_are_enough_for_hundreds_of_workers(hours, n_blocks):
    seconds = [60.0] * (hours * 60)
    blocks = in_blocks(seconds, seconds)
    assert len(blocks) == n_blocks and max(map(sum, blocks)) <= LONGEST_BLOCK
