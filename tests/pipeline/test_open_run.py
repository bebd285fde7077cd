"""A finished run opens as labelled data, without its audio, and its models work on arrays."""

import pickle
import shutil

import fsspec
import matplotlib.pyplot as plt
import numpy as np
import pytest
import soundfile
import xarray as xr
from runs import copy_of, read_rows, run_inline
from typer.testing import CliRunner

from segvox.pipeline import InputError, SegmentalGMM, System, open_run
from segvox.pipeline.cli import app
from segvox.pipeline.running.record import RECORD
from segvox.pipeline.workbench import array_files, lazy
from segvox.stages.corpus.synthetic import write_corpus
from segvox.stages.formats.kaldi import read_ark
from segvox.stages.formats.ready_made import read_vectors

RECIPE = """
stages:
  mfcc:     {do: features}
  seed:     {do: kmeans, features: mfcc, states: 8}
  ubm:
    do: train
    start: seed
    max_duration: 5
    schedule: [{passes: 2, update: [midpoints, variances, weights]}, {passes: 3}]
  speakers: {do: adapt, background: ubm, paths: forward-backward, scale: 0.2}
  separate: {do: score, models: speakers, method: separate}
  cosine:   {do: score, models: speakers, method: cosine}
  whole:    {do: supervectors, background: ubm}
  angle:    {do: cosine, vectors: whole, centre: false}
  tnorm:    {do: normalise, scores: cosine}
  shared:   {do: score, models: speakers}
"""
TEST = "t01-s2-1"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    return write_corpus(folder, background=4, targets=3, sessions=2, utterances=2, digits=3)


@pytest.fixture(scope="module")
def out(corpus, tmp_path_factory):
    """A run that was moved, and whose corpus is gone."""
    folder = tmp_path_factory.mktemp("run")
    run_inline(RECIPE, own := copy_of(corpus, folder), folder / "first")
    shutil.rmtree(own)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(lazy, "BLOCK_BYTES", 100_000)
    monkeypatch.setattr(array_files, "CHUNK_BYTES", 100_000)
    yield
    plt.close("all")


def export(*words):
    done = CliRunner().invoke(app, ["export", *map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def test_the_frames_are_those_that_are_exported(out, tmp_path):
    frames = open_run(out)["mfcc"]
    assert len(frames.chunks[0]) > 1
    export("features", out, "--out", tmp_path)
    archive = dict(read_ark(str(tmp_path / "feats.ark")))
    np.testing.assert_array_equal(frames, np.concatenate([*archive.values()]))
    assert frames.utterance.values.tolist() == [n for n, each in archive.items() for _ in each]
    np.testing.assert_array_equal(frames.sel(utterance=TEST), archive[TEST])
    np.testing.assert_array_equal(open_run(out).frames(TEST), archive[TEST])
    means = frames.compute().groupby("utterance").std()
    np.testing.assert_allclose(means.sel(utterance=TEST), archive[TEST].std(axis=0), rtol=1e-4)
    for _ in range(2):
        export("features", out, "--out", tmp_path, "--format", "zarr")
    written = xr.open_zarr(tmp_path / "feats.zarr", consolidated=False).frames
    for name in ("utterance", "time", "starts_stretch", "feature"):
        assert written[name].values.tolist() == frames[name].values.tolist()
    np.testing.assert_array_equal(written, frames)


def test_times_count_from_the_start_of_the_file(corpus, tmp_path):
    own = copy_of(corpus, tmp_path)
    samples, rate = soundfile.read(corpus / f"audio/{TEST}.wav")
    soundfile.write(own / "audio/t01-s2-2.wav", np.append(np.zeros(2 * rate), samples), rate)
    run_inline(RECIPE, own, tmp_path / "out", "mfcc.speech=peak")
    frames = open_run(tmp_path / "out")["mfcc"]
    early, late = (frames.sel(utterance=name).time.values for name in (TEST, "t01-s2-2"))
    np.testing.assert_allclose(late[[0, -1]], early[[0, -1]] + 2, atol=0.025)
    starts = frames.sel(utterance=TEST).starts_stretch.values
    np.testing.assert_array_equal(starts[1:], np.diff(early) > 0.015)


@pytest.mark.parametrize("method", ["shared", "separate", "cosine"])
def test_its_models_give_its_scores_on_arrays(out, method):
    run, written = open_run(out), read_rows(out / f"scores/{method}.tsv")
    frames, ubm = run["mfcc"].compute(), pickle.loads(pickle.dumps(run.model("ubm")))
    assert run[method].values.tolist() == pytest.approx([float(row["score"]) for row in written])
    for row in written[::3]:
        rows = run.utterances.query(f"speaker == '{row['model']}' and role == 'enrol'")
        test = frames.sel(utterance=row["test"])
        for speaker in (run.model(model=row["model"]), ubm.adapt(frames.sel(utterance=rows.index))):
            found = speaker.score(test, method=method)
            assert found == pytest.approx(float(row["score"]), abs=1e-5)
    np.testing.assert_allclose(
        speaker.slopes_, run["speakers"].slopes.sel(model=row["model"]), atol=1e-5
    )


def test_fitting_on_its_background_gives_its_ubm(out):
    run = open_run(out)
    frames, rows = run["mfcc"].compute(), run.utterances.query("role == 'background'")
    ubm = SegmentalGMM(states=8).fit([frames.sel(utterance=name) for name in sorted(rows.index)])
    for name in ("midpoints", "slopes", "variances", "weights", "durations"):
        np.testing.assert_allclose(getattr(ubm, f"{name}_"), run["ubm"][name], atol=1e-6)


def test_vectors_statistics_and_results(out, tmp_path):
    run = open_run(out)
    angle, models, tests = run["angle"], run.vectors(by="model"), run.vectors(by="test")
    products = (models.sel(model=angle.model.variable) * tests.sel(test=angle.test.variable)).sum(
        "component"
    )
    np.testing.assert_allclose(products, angle, atol=1e-5)
    np.testing.assert_array_equal(run["whole"].sel(utterance=TEST), tests.sel(test=TEST))
    for kind, file in {"kaldi": "scp", "npz": "npz"}.items():
        export("vectors", out, "--out", tmp_path, "--by", "model", "--format", kind)
        written = read_vectors(str(tmp_path / f"model-vectors.{file}"))
        assert [*written] == models.model.values.tolist()
        np.testing.assert_array_equal([*written.values()], models)
    export("vectors", out, "--out", tmp_path, "--format", "zarr")
    written = xr.open_zarr(tmp_path / "utterance-vectors.zarr", consolidated=False).vectors
    np.testing.assert_array_equal(written.sel(utterance=TEST), tests.sel(test=TEST))
    occupancy = run.statistics().occupancy.sel(test=TEST)
    assert float(occupancy.sum()) == pytest.approx(len(run["mfcc"].sel(utterance=TEST)), rel=1e-3)
    row = next(row for row in read_rows(out / "results.tsv") if row["system"] == "angle")
    assert run.results.eer_percent.sel(system="angle", subset="all") == float(row["eer_percent"])


def likelihood_of(segments, ubm):
    """The log likelihood of the frames on a path, by the definition of a segmental GMM."""
    variances = ubm.variances.values[segments.state.values[segments.in_segment.values]]
    errors = (segments.frames - segments.fitted).values
    states, durations = segments.state.values, segments.duration.values
    priors = ubm.weights.values[states] * ubm.durations.values[states, durations - 1]
    return np.log(priors).sum() - (errors**2 / variances + np.log(2 * np.pi * variances)).sum() / 2


def test_a_mixtures_segmentation_is_its_best_path(out):
    run = open_run(out)
    segments, frames = run.segmentation(TEST), run["mfcc"].sel(utterance=TEST)
    best = run.model().score(frames) * len(frames)
    assert likelihood_of(segments, run["ubm"]) == pytest.approx(best, rel=1e-4)
    np.testing.assert_allclose(segments.end - segments.start, segments.duration / 100)
    assert not run.segmentation(TEST, model="t01").fitted.equals(segments.fitted)
    figure = run.draw(TEST, features=["c1"])
    assert "stored cepstra" in figure.get_suptitle()
    assert len(figure.axes[1].collections[-1].get_segments()) == segments.sizes["segment"]


def test_a_chain_segments_as_it_decodes(corpus, tmp_path):
    run_inline("shmm", corpus, tmp_path)
    run = open_run(tmp_path)
    segments, text = run.segmentation(TEST), run.utterances.text[TEST]
    words = run["alignments"].to_pandas().query(f"utterance == '{TEST}' and tier == 'words'")
    assert [word for word in words.label if word] == text.split()
    assert [*dict.fromkeys(filter(None, segments.word.values))] == [*dict.fromkeys(text.split())]
    np.testing.assert_array_equal(segments.frames, run["cepstra"].sel(utterance=TEST))
    background = run._run.product("segments")
    decoder = background.decoder(background.states, background.search)
    decoded = decoder._decoder.statistics(
        segments.frames.values, [0], decoder._graph(text)
    ).segments
    counted = np.zeros_like(decoded)
    np.add.at(counted, (segments.state.values, segments.duration.values - 1), 1)
    np.testing.assert_array_equal(counted, decoded)
    assert "stored cepstra" not in run.draw(TEST).get_suptitle()


def test_a_store_at_a_url_with_a_bad_file_and_marks(corpus, tmp_path):
    own, store = copy_of(corpus, tmp_path), f"memory://{tmp_path.name}"
    (own / "audio/t02-s2-1.wav").write_bytes(b"no audio")
    (own / "speech.rttm").write_text(f"SPEAKER {TEST} 1 0.3 0.5 <NA> <NA> t01\n")
    run_inline(RECIPE, own, tmp_path / "out", store=store, skip_bad_files=True)
    shutil.rmtree(own)
    run = open_run(tmp_path / "out")
    assert "t02-s2-1" not in run["mfcc"].utterance.values
    times = run["mfcc"].sel(utterance=TEST).time
    assert 0.29 < times.min() < times.max() < 0.81
    assert run.vectors(by="test").isnull().any("component").sum() == 1
    with pytest.raises(InputError, match="could not use t02-s2-1"):
        run.segmentation("t02-s2-1")
    fsspec.filesystem("memory").rm(store, recursive=True)
    with pytest.raises(InputError, match="is gone"):
        open_run(tmp_path / "out")["ubm"]


def test_a_run_of_a_trained_system_opens_by_its_parts(corpus, out, tmp_path):
    run_inline(RECIPE, corpus, tmp_path / "training")
    System.export(tmp_path / "training", tmp_path / "system")
    run_inline(tmp_path / "system", corpus, tmp_path / "out")
    found, expected = (open_run(each).segmentation(TEST) for each in (tmp_path / "out", out))
    xr.testing.assert_equal(found, expected)


def test_a_run_without_a_record_opens_while_its_audio_is_there(corpus, out, tmp_path):
    run_inline(RECIPE, own := copy_of(corpus, tmp_path), tmp_path / "out")
    (tmp_path / "out" / RECORD).unlink()
    np.testing.assert_array_equal(open_run(tmp_path / "out")["mfcc"], open_run(out)["mfcc"])
    shutil.rmtree(own / "audio")
    with pytest.raises(InputError, match="segvox resume"):
        open_run(tmp_path / "out")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda run: run["ubn"], "Did you mean `ubm`"),
        (lambda run: run["tnorm"], "left out.*cosine stood in"),
        (lambda run: run.segmentation("nobody"), "no utterance 'nobody'"),
        (lambda run: run.vectors("mfcc"), "mfcc makes no such thing"),
        (lambda run: run.draw(TEST, start=100), "has speech from"),
        (lambda run: run.draw(TEST, features=["c99"]), "no feature 'c99'"),
    ],
)
def test_a_wrong_request_is_explained(out, ask, message):
    with pytest.raises(InputError, match=message):
        ask(open_run(out))
