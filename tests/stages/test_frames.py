"""The front end on small inputs: spans, settings, copies and the choice of a rate."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from segvox.cluster.errors import InputError
from segvox.kernels.channels import Augmentation
from segvox.stages.data.utterances import Channels, Pairs, Utterance, singly
from segvox.stages.engine import cache
from segvox.stages.formats.htk import HtkFeatures, write_htk
from segvox.stages.frontend.augment import AugmentStage
from segvox.stages.frontend.bandwidth import corpus_rate
from segvox.stages.frontend.copies import Copies
from segvox.stages.frontend.cuts import OfSpeech, first_seconds, heard_through, part_of
from segvox.stages.frontend.detector import with_speech_marked
from segvox.stages.frontend.features import FeaturesStage
from segvox.stages.frontend.moments import FeatureMoments
from segvox.stages.frontend.read_features import ReadFeaturesStage
from segvox.stages.items import Collection, Together
from segvox.stages.products import Features
from segvox.stages.scoring.quality import SpeechSeconds

RAMP = np.arange(200, dtype=np.float32).reshape(100, 2)
USER = 9  # HTK's kind for features of any sort


@pytest.fixture
def in_htk(tmp_path):
    def in_htk(name, frames, step=0.01, **fields):
        write_htk(path := tmp_path / f"{name}.htk", HtkFeatures(frames, step, USER))
        return Utterance(name, name, str(path), seconds=step * len(frames), **fields)

    return in_htk


def read(new_work, utterances, **settings):
    work = new_work({"ann": tuple(utterances)})
    features = ReadFeaturesStage(**settings).run(work)
    return (
        work,
        features,
        [each and each.frames for each in work.values(features, singly(utterances))],
    )


@pytest.mark.parametrize(
    ("step", "start", "end", "rows"),
    [(0.02, 0.4, 1.0, (20, 50)), (0.005, None, 0.29, (0, 58)), (0.01, 0.29, None, (29, 100))],
)
def test_a_span_of_ready_made_frames_goes_by_their_own_step(
    new_work, in_htk, step, start, end, rows
):
    *_, (frames,) = read(new_work, [in_htk("a", RAMP, step, start=start, end=end)])
    np.testing.assert_equal(frames, RAMP[slice(*rows)])


@pytest.mark.parametrize("column", [1, 2])
def test_the_energy_column_counts_from_one(new_work, in_htk, column):
    given = np.ones((100, 2), np.float32)
    given[:30, 0], given[50:, 1] = 20, 20
    work, features, (frames,) = read(new_work, [in_htk("a", given)], energy_column=column)
    assert frames[:, column - 1].mean() > 15 and frames[:, 2 - column].mean() < 5
    (found,) = work.values(SpeechSeconds(features), [work.data.speakers["ann"] * 2])
    assert found["seconds"] == pytest.approx(2 * 0.01 * len(frames))


def test_short_wild_and_narrow_frames_are_noticed_after_sound_ones(new_work, in_htk):
    wild = RAMP.copy()
    wild[-1, -1] = -1e30
    given = [in_htk("a", RAMP[:10]), in_htk("b", RAMP[:9]), in_htk("c", wild)]
    work, _, found = read(new_work, given)
    assert [each is None for each in found] == [False, True, True]
    assert {name for name, _ in work.problems} == {"b", "c"}
    with pytest.raises(InputError, match="count of columns differs"):
        read(new_work, [*given, in_htk("d", RAMP[:, :1])])


def test_the_prior_weighs_utterances_by_their_frames(new_work, in_htk):
    work, features, _ = read(new_work, [in_htk("a", RAMP[:20]), in_htk("b", RAMP[20:])])
    prior = work.keep(FeatureMoments(features)).arrays
    np.testing.assert_allclose(prior["mean"], RAMP.mean(axis=0), 1e-5)
    np.testing.assert_allclose(
        prior["variance"], 0.2 * RAMP[:20].var(0) + 0.8 * RAMP[20:].var(0), 1e-5
    )


def heard(name, samples, rate=8000):
    def source(rate):
        return Channels([samples.astype(np.float32)[:, None]], 0, 1)

    return Utterance(name, name, "", seconds=len(samples) / rate, source=source, rate=rate)


NOISE = np.random.default_rng(0).normal(0, 0.1, 8000)
SHARED = {
    "window": 30,
    "shift": 15,
    "filters": 24,
    "low": 300,
    "high": 3400,
    "spectrum": "magnitude",
    "remove_offset": False,
    "preemphasis": 0.5,
    "statics": False,
    "deltas": False,
    "accelerations": True,
    "rasta": True,
    "normalise": "variance",
    "span": 21,
}


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("mfcc", {**SHARED, "cepstra": 12, "lifter": 0, "level": "energy", "kind": "lfcc"}),
        ("fbank", SHARED),
        ("lpcc", {"order": 10, "cepstra": 12}),
    ],
)
def test_every_setting_changes_the_frames_on_one_store(new_work, kind, changes):
    work, group = new_work(), (heard("a", NOISE + 0.05),)

    def frames(**settings):
        stage = FeaturesStage(**{"kind": kind, "speech": "none", **settings})
        return work.values(stage.frames(), [group])[0].frames

    usual = frames()
    assert not [name for name in changes if np.array_equal(frames(**{name: changes[name]}), usual)]


def test_marks_choose_the_frames_by_the_analysis_own_shift(new_work):
    features = FeaturesStage(
        speech="none", shift=20, window=40, normalise="none", deltas=False
    ).frames()
    whole = heard("a", NOISE)
    marked = whole.marked(((0.21, 0.41), (0.61, 0.81)))  # frame n has its middle at 0.02 (n + 1)
    every, some = new_work().values(features, singly([whole, marked]))
    np.testing.assert_equal(some.frames, every.frames[np.r_[10:20, 30:40]])
    assert some.breaks.tolist() == [0, 10]


@pytest.mark.parametrize("narrow", [None, "background", "model", "test"])
def test_one_role_in_the_telephone_band_sets_the_rate_for_all(new_work, narrow):
    dull = np.fft.irfft(np.fft.rfft(NOISE)[:1700], len(NOISE))

    def of(role):
        return heard(f"{role}1", NOISE, 16_000), heard(
            f"{role}2", dull if role == narrow else NOISE, 16_000
        )

    work = new_work({"ann": of("background")}, trials=Pairs.every([of("model")], [of("test")]))
    assert corpus_rate(work).rate == (8000 if narrow else 16_000)


def test_each_setting_of_augmentation_gives_other_copies():
    def fingerprints(**settings):
        group = tuple(Utterance(name, name, "", seconds=9.0) for name in "ab")
        return [each.fingerprint for each in AugmentStage(**settings).run(None).of(group)]

    changes = dict.fromkeys(["tone", "echo", "noise", "codec"], False)
    changes |= {"speed": True, "strength": 2, "seed": 1, "seconds": 4}
    found = fingerprints() + [f for name in changes for f in fingerprints(**{name: changes[name]})]
    assert len({*found}) == len(found) == 6 * (1 + len(changes))
    assert fingerprints(copies=1) == fingerprints()[:2]


def test_all_that_shapes_the_copies_counts_in_their_key_and_no_front_end():
    usual = Copies(Augmentation(), 2, None, 0)
    changes = {"augmentation": Augmentation(strength=2), "count": 3, "seconds": 4, "seed": 1}
    assert usual.key not in {replace(usual, **{name: changes[name]}).key for name in changes}
    assert replace(usual, front_ends=(FeaturesStage().frames(),)).key == usual.key


def test_each_group_gets_the_copies_of_its_own_members():
    a, b, c = (Utterance(name, name, "") for name in "abc")
    copies, reader = Copies(Augmentation(), 1, None, 0), FeaturesStage(speech="none").frames()
    for groups in ([(a, b)], [(a, c), (a, b), (c,)]):
        assert copies.added_to(groups, reader, None) == [own + copies.of(own) for own in groups]


def test_a_part_is_counted_in_speech_from_the_start_of_the_span():
    span = Utterance("a", "a", "", 0, 100.0, 110.0, 10.0, "one", speech=((1, 2), (4, 6), (7, 9)))
    part = part_of(span, 1.5, 2)
    assert (part.start, part.end, part.speech) == (104.5, 107.5, ((0, 1.5), (2.5, 3)))
    assert part.is_derived and not part.text
    plain = span._replace(speech=None)
    parts = [plain, part_of(plain, 0, 2), part_of(plain, 0, 3), part_of(plain, 1, 2)]
    assert len({each.fingerprint for each in parts}) == 4


@pytest.mark.parametrize(("wanted", "lengths"), [(2, [2]), (3.5, [3]), (4, [3, 1]), (8, [3, 3, 2])])
def test_the_first_seconds_of_a_group_end_on_no_scrap(wanted, lengths):
    group = tuple(Utterance(name, name, "", seconds=3) for name in "abcd")
    assert [each.seconds for each in first_seconds(group, wanted)] == lengths


def test_the_speech_of_a_copy_is_cut_across_chunks():
    effect = OfSpeech(((0.2, 0.5), (1.1, 1.9)), lambda chunks, rate: chunks)
    found = effect(iter(np.split(np.arange(25), [4, 12, 15])), 10)
    assert np.concatenate([*found]).tolist() == [2, 3, 4, *range(11, 19)]


class Scaling:
    def __init__(self, factor, offset):
        self.key = factor, offset

    def __call__(self, chunks, rate):
        return (self.key[0] * chunk + self.key[1] for chunk in chunks)


def test_effects_apply_in_turn_and_once_even_if_the_audio_is_cached():
    copy = heard_through(heard_through(heard("a", np.arange(3)), Scaling(2, 0)), Scaling(1, 5))
    for utterance in (copy, copy.cached(), copy.cached().cached()):
        assert np.concatenate([*utterance.chunks(8000)]).tolist() == [5, 7, 9]


def test_ready_made_frames_are_shaped_as_asked(new_work, in_htk):
    given = [in_htk("a", RAMP)]
    (sliding,) = read(new_work, given, normalise="mean", span=11)[2]
    np.testing.assert_allclose(sliding[10:-10], 0, atol=1e-4)
    (longer,) = read(new_work, given, deltas=True, accelerations=True)[2]
    np.testing.assert_allclose(longer[50], [100, 101, 2, 2, 0, 0], atol=1e-4)


def test_a_prior_counts_for_its_frames_except_in_the_level(new_work):
    other = heard("b", 3 * np.convolve(NOISE, [1, 0.9], "same"))
    work = new_work({"ann": (heard("a", NOISE),)})

    def frames(**settings):
        features = FeaturesStage(speech="none", deltas=False, **settings).run(work)
        return [
            each.frames for each in work.values(features, [*work.data.speakers.values(), (other,)])
        ]

    background, own = frames(normalise="none")
    mean = (own.sum(axis=0) + 50 * background.mean(axis=0)) / (len(own) + 50)
    mean[0] = own[:, 0].mean()
    np.testing.assert_allclose(frames(normalise_relevance=50)[1], own - mean, atol=1e-3)


class Pooled(Collection):
    """Its one task makes the cepstra of all a group's members."""

    kept = True
    features: Features

    def compute(self, item):
        return {"frames": self.features.pooled(item)}


@pytest.mark.parametrize("longest_cached", [0, 1200])
def test_a_group_of_one_files_sides_and_spans_gives_each_its_own_audio(
    new_work, tmp_path, monkeypatch, longest_cached
):
    monkeypatch.setattr(cache, "LONGEST_CACHED", longest_cached)
    samples = np.column_stack([NOISE, NOISE[::-1]])
    soundfile.write(path := str(tmp_path / "call.wav"), samples, 8000, "FLOAT")
    places = [(0, 0.0, 0.5), (1, 0.0, 0.5), (1, 0.5, 1.0)]
    group = tuple(Utterance(str(at), str(at), path, *at, 0.5, n_channels=2) for at in places)
    apart = [heard(f"{c} {a}", samples[int(8000 * a) : int(8000 * b), c]) for c, a, b in places]
    work = new_work()
    front_ends = tuple(FeaturesStage(speech="none", low=low).frames() for low in (100, 200))
    work.fill(Pooled(front_ends[0]), [group])
    work.fill(Together(front_ends), [group])
    for features in front_ends:
        found, expected = (work.values(features, singly(each)) for each in (group, apart))
        np.testing.assert_equal(found, expected)


def test_given_marks_stay_with_their_own_utterances_in_cuts_and_copies(new_work):
    marks = [((0.0, 0.25),), ((0.5, 0.75), (0.8, 1.0)), ((0.125, 0.5),)]
    a, b, c = (heard(str(n), NOISE).marked(own) for n, own in enumerate(marks))
    found = with_speech_marked([(a, b), (c,)], FeaturesStage().frames(), new_work())
    assert [[each.speech for each in group] for group in found] == [marks[:2], marks[2:]]
    copy = heard_through(b, Scaling(1, 0))
    expected = NOISE[np.r_[4000:6000, 6400:8000]]
    np.testing.assert_allclose(np.concatenate([*copy.chunks(8000)]), expected, 1e-6)
    assert copy.seconds == pytest.approx(0.45)


def test_one_utterance_at_a_low_rate_sets_the_rate_for_all(new_work):
    group = heard("a", NOISE, 16_000), heard("b", NOISE, 44_100), heard("c", NOISE, 11_025)
    assert corpus_rate(new_work({"ann": group})).rate == 8000
