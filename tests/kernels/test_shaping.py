import itertools

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from segvox.kernels.frontend import Analysis, PostProcessing, analyse, find_speech, shape
from segvox.kernels.frontend.normalisation import Prior
from segvox.kernels.voices import Voice, say


def from_decibels(levels):
    return (np.asarray(levels, float) * np.log(10) / 10).astype(np.float32)


def utterance(n_frames, seed=0):
    """Cepstra, energy, and which frames are loud."""
    rng = np.random.default_rng(seed)
    loud = np.arange(n_frames) % 23 < 15
    energy = from_decibels(np.where(loud, 80, 30) + rng.normal(0, 2, n_frames))
    return rng.normal(3, 5, (n_frames, 7)).astype(np.float32), energy, loud


def deltas(values):
    padded = np.pad(values, [(2, 2), (0, 0)], "edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


def literal_frames(cepstra, energy, speech, shaping):
    level = {"c0": cepstra[:, :1], "energy": energy[:, None], "none": cepstra[:, :0]}[shaping.level]
    statics = np.hstack([level, cepstra[:, 1:][:, : shaping.cepstra]]).astype(float)
    if shaping.rasta:
        statics = lfilter([1], [1, -0.98], deltas(statics), axis=0)
    parts = [statics, deltas(statics), deltas(deltas(statics))]
    wanted = [shaping.statics, shaping.deltas, shaping.accelerations]
    values, frames = np.hstack(list(itertools.compress(parts, wanted))), []
    span = min(shaping.span or (300 if shaping.normalise == "warp" else len(speech)), speech.sum())
    for t in np.flatnonzero(speech | shaping.keep_silence):
        start = np.clip(speech[:t].sum() - span // 2, 0, speech.sum() - span)
        value, window = values[t], values[speech][start : start + span]
        rank = (window < value).sum(0) + (window == value).sum(0) / 2
        choices = {
            "none": value,
            "mean": value - window.mean(0),
            "variance": (value - window.mean(0)) / window.std(0),
            "warp": norm.ppf(rank.clip(0.5, span - 0.5) / span),
        }
        frames.append(choices[shaping.normalise])
    return np.array(frames)


@pytest.mark.parametrize("normalise", ["none", "mean", "variance", "warp"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"level": "energy", "cepstra": 3, "accelerations": True, "span": 30},
        {"level": "none", "statics": False, "rasta": True, "span": 31},
        {"deltas": False, "accelerations": True, "keep_silence": True, "span": 20},
        {"deltas": False, "keep_silence": True, "span": 1000},
    ],
)
def test_frames_follow_the_definition(normalise, settings):
    cepstra, energy, loud = utterance(110)
    shaping = PostProcessing(normalise=normalise, **settings)
    frames, _ = shape(cepstra, energy, shaping)
    assert (frames.dtype, frames.shape[1]) == (np.float32, shaping.n_features(7))
    np.testing.assert_allclose(frames, literal_frames(cepstra, energy, loud, shaping), atol=2e-5)


@pytest.mark.parametrize("width", [1, 3, 16, 20, 37])
@pytest.mark.parametrize("keep_silence", [False, True])
def test_a_prior_counts_as_so_many_frames_at_any_width(width, keep_silence):
    _, energy, loud = utterance(71)
    rng = np.random.default_rng(width)
    cepstra = rng.normal(3, 5, (71, width)).astype(np.float32)
    prior = Prior(rng.uniform(1, 9, (2, 2 * width)), rng.uniform(0, 99, (2, 2 * width)))
    shaping = PostProcessing(normalise="variance", keep_silence=keep_silence)
    values = np.hstack([cepstra, deltas(cepstra)]).astype(float)
    sums = loud.sum() * np.array([values[loud].mean(0), values[loud].var(0)])
    mean, variance = (sums + prior.relevances * prior.moments) / (loud.sum() + prior.relevances)
    expected = (values[loud | keep_silence] - mean) / np.sqrt(variance)
    np.testing.assert_allclose(shape(cepstra, energy, shaping, None, prior)[0], expected, atol=1e-5)


def test_breaks_are_where_frames_were_dropped():
    cepstra, energy, _ = utterance(60)
    assert shape(cepstra, energy, PostProcessing())[1].tolist() == [0, 15, 30]
    assert shape(cepstra, energy, PostProcessing(keep_silence=True))[1].tolist() == [0]


@pytest.mark.parametrize("n_frames", range(6))
def test_the_shortest_utterances_repeat_their_edges(n_frames):
    cepstra, energy, _ = utterance(n_frames)
    frames, breaks = shape(cepstra, energy, PostProcessing(speech="none", normalise="none"))
    assert (frames.shape, len(breaks)) == ((n_frames, 14), min(n_frames, 1))
    if n_frames:
        np.testing.assert_allclose(frames[:, 7:], deltas(cepstra), atol=1e-5)


def test_ready_made_features_keep_every_column_and_frame():
    features = np.asfortranarray(utterance(40)[0], float)
    features.flags.writeable = False
    frames, breaks = shape(features, None, PostProcessing(level="none", deltas=False))
    np.testing.assert_allclose(frames, features - features.mean(0), atol=1e-5)
    assert breaks.tolist() == [0]


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_ready_made_features_must_be_numbers(value):
    with pytest.raises(ValueError, match="NaN, infinite"):
        shape(np.array([[1, 2], [3, value]]), None, PostProcessing())


@pytest.mark.parametrize("span", [None, 300])
def test_an_offset_of_ten_thousand_is_normalised_away(span):
    features = (utterance(20000)[0] * 64).round() / 64  # so that float32 holds the offset exactly
    shaping = PostProcessing(normalise="variance", span=span)
    plain, offset = (shape(features + shift, None, shaping)[0] for shift in (0, 10000))
    np.testing.assert_allclose(offset, plain, atol=1e-4)


def test_rasta_removes_a_fixed_channel():
    rng = np.random.default_rng(0)
    speech, _ = say(["one", "six", "nine", "zero"], Voice.draw(rng, "m"), rng)
    speech += rng.normal(0, 1e-3, len(speech))
    heard = lfilter([0.3, 0.2], [1, -0.3], speech)

    def mismatch(rasta):
        shaping = PostProcessing(rasta=rasta, deltas=False, speech="none", normalise="none")
        clean, other = (shape(*analyse([x], Analysis()), shaping)[0] for x in (speech, heard))
        return np.sqrt(np.mean((clean - other) ** 2))

    assert mismatch(rasta=True) < mismatch(rasta=False) / 10


def test_the_second_rule_drops_noise_that_the_first_keeps():
    energy = from_decibels(np.repeat([60, 65, 67, 80], 25))
    assert find_speech(energy, "peak").tolist() == list(range(100))
    assert find_speech(energy, "both").tolist() == list(range(50, 100))


def test_the_first_rule_drops_what_is_thirty_decibels_below_the_peak():
    energy = from_decibels(np.repeat([0, 49, 51, 80], 25))
    for rule in ("peak", "both"):
        assert find_speech(energy, rule).tolist() == list(range(50, 100))


@pytest.mark.parametrize("floor", [0, 40])
def test_one_short_word_in_a_long_pause_is_found(floor):
    energy = from_decibels(np.repeat([floor, 75, floor], [500, 20, 480]))
    assert find_speech(energy, "both").tolist() == list(range(500, 520))


def test_steady_hiss_is_no_speech():
    hiss = np.random.default_rng(0).normal(0, 0.1, 80000)
    for keep_silence in (False, True):
        frames, breaks = shape(
            *analyse([hiss], Analysis()), PostProcessing(keep_silence=keep_silence)
        )
        assert (frames.shape, len(breaks)) == ((0, 40), 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"statics": False, "deltas": False}, "no features"),
        ({"cepstra": 0, "level": "none"}, "at least 1"),
        ({"cepstra": 7}, "but 6 were computed"),
        ({"speech": "energy"}, "choose from detector, both, peak, none"),
        ({"span": 1}, "at least 2"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        shape(*utterance(30)[:2], PostProcessing(**settings))
