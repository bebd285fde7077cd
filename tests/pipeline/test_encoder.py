"""The stage `encoder` and the recipe `neural`, with tiny networks that the tests build."""

import shutil
import tracemalloc

import numpy as np
import onnx
import pytest
import soundfile
import soxr
from encoders import settings_for, write_encoder, write_nemo_encoder, write_waveform_encoder
from kernels.test_filter_banks import reference
from runs import computed, copy_of, read_rows, run_inline, write_rows
from stepwise import prepared

from segvox.cluster.errors import InputError
from segvox.pipeline import System
from segvox.stages.data.utterances import Utterance, singly
from segvox.stages.encoder import encoder as stage_module
from segvox.stages.encoder.models import read_model
from segvox.stages.encoder.runtime import open_session
from segvox.stages.engine.memory_work import MemoryCache
from segvox.stages.items import Item

PLAIN = "stages:\n  encoder: {do: encoder}\n  cosine: {do: cosine, vectors: encoder}\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("model") / "tiny.onnx")


@pytest.fixture(scope="module")
def finished(model, small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("neural") / "out"
    return out, run_inline("neural", small_corpus, out, *settings_for(model)).runner


@pytest.fixture(scope="module")
def encoder(finished):
    return finished[1].products["encoder"].encoder


def item_of(path):
    utterance = Utterance("u", "u", str(path), seconds=soundfile.info(path).duration)
    return Item(MemoryCache({"u": {}}), (utterance,))


def encoder_alone(corpus, folder, model, *settings):
    """The stage's product and its remarks, on the first few utterances."""
    (folder / "plain.yaml").write_text(PLAIN)
    settings = [f"encoder.{each}" for each in (f"model={model}", *settings)]
    runner = prepared(folder / "plain.yaml", corpus, folder / "out", *settings)
    work = runner.work("encoder")
    work.data.__dict__["utterances"] = work.data.utterances[::12]
    stage = runner.graph.nodes["encoder"].stage
    stage.review(made := stage.run(work), work)
    return made, work, " ".join(runner.progress["encoder"].remarks)


def test_the_recipe_tells_speakers_apart_and_says_what_ran(finished, small_corpus):
    _, runner = finished
    is_target = np.array([r["label"] == "target" for r in read_rows(small_corpus / "trials.tsv")])
    scores = runner.scores["calibrated"]
    assert runner.result == "calibrated"
    assert scores[is_target].mean() > scores[~is_target].mean() + scores[~is_target].std() / 2
    remarks = " ".join(runner.progress["encoder"].remarks)
    assert "3d-speaker front end at 16000 Hz, in int8 on CPUExecutionProvider" in remarks


@pytest.mark.parametrize(
    ("family", "scale", "taper"), [("3d-speaker", 1, "povey"), ("wespeaker", 32768, "hamming")]
)
def test_a_vector_is_what_the_makers_recipe_gives(
    family, scale, taper, model, small_corpus, tmp_path
):
    settings = f"front_end={family}", "precision=float32", "speech=none"
    vectors, work, _ = encoder_alone(small_corpus, tmp_path, model, *settings)
    utterance = work.data.utterances[0]
    samples = soxr.resample(*soundfile.read(utterance.path, dtype="float32"), 16000)
    features = reference(scale * samples, taper=taper)
    feed = {"x": (features - features.mean(axis=0))[None]}
    (expected,) = open_session(model.read_bytes()).run(None, feed)[0]
    (found,) = work.values(vectors, singly([utterance]))
    np.testing.assert_allclose(found["vector"], expected / np.linalg.norm(expected), atol=2e-3)


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (lambda path: write_encoder(path, names=("feats", "embs"), framework=""), "the wespeaker"),
        (lambda path: write_encoder(path, sample_rate="8000"), "at 8000 Hz"),
        (write_nemo_encoder, "24 values from the nemo"),
        (write_waveform_encoder, "12 values from the samples"),
    ],
)
def test_each_family_is_known_by_its_file(write, said, small_corpus, tmp_path):
    assert said in encoder_alone(small_corpus, tmp_path, write(tmp_path / "model.onnx"))[2]


def with_fixed_length(path):
    model = onnx.load(write_encoder(path))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 200
    onnx.save(model, path)


def with_lost_weights(path):
    onnx.save(onnx.load(write_encoder(path)), path, save_as_external_data=True, location="weights")
    (path.parent / "weights").unlink()


@pytest.mark.parametrize(
    ("write", "settings", "message"),
    [
        (lambda path: write_encoder(path, framework="other"), [], "Set `front_end`"),
        (write_encoder, ["front_end=nemo"], "which the front end nemo does not give"),
        (write_encoder, ["front_end=samples"], r"`x` of shape \(any, any, 80\)"),
        (with_fixed_length, [], r"shape \(any, 200, 80\)"),
        (with_lost_weights, [], "a file with its weights cannot be read"),
        (lambda path: path.write_bytes(b"PK\3\4 a checkpoint"), [], "it is no ONNX model"),
        (lambda path: path.write_bytes(b""), [], "it is no ONNX model"),
        (lambda path: path.write_bytes(write_encoder(path).read_bytes()[:9000]), [], "only part"),
        (write_encoder, ["provider=abacus"], "no execution provider abacus, only cpu"),
    ],
)
def test_what_it_cannot_tell_or_run_is_refused(write, settings, message, small_corpus, tmp_path):
    write(tmp_path / "model.onnx")
    with pytest.raises(InputError, match=message):
        encoder_alone(small_corpus, tmp_path, tmp_path / "model.onnx", *settings)


def test_weights_in_a_file_beside_the_model_are_part_of_it(model, tmp_path):
    onnx.save(onnx.load(model), tmp_path / "split.onnx", save_as_external_data=True, location="w")
    graph = read_model(tmp_path / "split.onnx").graph.tobytes()
    (tmp_path / "w").unlink()
    feed = {"x": np.ones((1, 50, 80), np.float32)}
    whole, split = (open_session(each).run(None, feed)[0] for each in (model.read_bytes(), graph))
    assert (whole == split).all()


def test_int8_is_given_up_if_it_disagrees_on_the_corpus(model, small_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(stage_module, "LEAST_AGREEMENT", 0.999999)
    remarks = encoder_alone(small_corpus, tmp_path, model)[2]
    assert "int8 was given up" in remarks and "in float32 on" in remarks


def test_results_follow_the_models_content_and_not_its_name(
    finished, model, small_corpus, tmp_path
):
    out, copy = shutil.copytree(finished[0], tmp_path / "out"), shutil.copy(model, tmp_path / "m")
    assert not computed(run_inline("neural", small_corpus, out, *settings_for(copy)))
    before = finished[1].products["encoder"].key
    assert encoder_alone(small_corpus, tmp_path, write_encoder(copy, seed=1))[0].key != before


def test_without_a_background_the_result_is_the_cosine(model, small_corpus, tmp_path):
    rows = read_rows((corpus := copy_of(small_corpus, tmp_path)) / "utterances.tsv")
    write_rows(corpus / "utterances.tsv", [row for row in rows if row["role"] != "background"])
    runner = run_inline("neural", corpus, tmp_path / "out", *settings_for(model)).runner
    assert runner.result == "cosine" and (abs(runner.scores["cosine"]) <= 1).all()


def test_a_system_gives_the_runs_score_without_the_models_file(finished, model, tmp_path):
    out, runner = finished
    System.export(out, tmp_path / "system")
    hidden = model.rename(tmp_path / "hidden")
    try:
        system, trials = System(tmp_path / "system"), runner.data.trials
        system.enrol("anna", [each.path for each in trials.models[trials.rows[0]]])
        answer = system.verify("anna", trials.tests[trials.columns[0]][0].path)
    finally:
        hidden.rename(model)
    assert answer.score == pytest.approx(runner.scores["calibrated"][0], abs=1e-4)


def test_tones_around_the_speech_do_not_move_its_vector(encoder, small_corpus, tmp_path):
    files = sorted(small_corpus.glob("audio/t0[12]-s1-1.wav"))
    samples, rate = soundfile.read(files[0])
    tone = 0.2 * np.sin(2 * np.pi * 1000 * np.arange(3 * rate) / rate)
    soundfile.write(tmp_path / "call.wav", np.r_[tone, np.zeros(rate), samples], rate)
    own, other, call = (item_of(f)[encoder]["vector"] for f in (*files, tmp_path / "call.wav"))
    assert np.linalg.norm(call - own) < np.linalg.norm(other - own) / 2


def test_windows_are_the_vectors_of_their_own_frames(encoder, small_corpus, tmp_path):
    samples = np.concatenate([soundfile.read(f)[0] for f in sorted(small_corpus.glob("audio/t*"))])
    soundfile.write(tmp_path / "long.wav", samples[: 50 * 8000], 8000)
    item = item_of(tmp_path / "long.wav")
    frames = encoder.speech_frames(item)
    starts = [*range(0, 900, 75), 2000, len(frames) - 100]
    windows = np.array([(start, min(start + 150, len(frames))) for start in starts])
    rows = np.concatenate([*encoder.front_end.rows(item.utterance.chunks(16000))])[frames]
    expected = [encoder.network.vectors(rows[None, first:after])[0] for first, after in windows]
    np.testing.assert_allclose(encoder.of_windows(item, frames, windows), expected, atol=1e-3)


def test_memory_does_not_follow_the_filter_banks_of_a_long_recording(
    encoder, small_corpus, tmp_path
):
    samples = np.concatenate([soundfile.read(f)[0] for f in sorted(small_corpus.glob("audio/t*"))])
    soundfile.write(tmp_path / "long.wav", np.resize(samples, 1500 * 8000), 8000)
    item = item_of(tmp_path / "long.wav")
    n_frames = len(encoder.speech_frames(item))
    tracemalloc.start()
    seconds = item[encoder]["seconds"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seconds > 1000 and peak < n_frames * 80 * 4 / 3
