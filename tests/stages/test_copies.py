import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from segvox.kernels.channels import Augmentation
from segvox.stages.data.utterances import Utterance
from segvox.stages.frontend.copies import Copies, RandomChannel

RATE = 8000
NOTHING = Augmentation(tone=False, echo=False, noise=False, codec=False)
COPIES = Copies(Augmentation(), count=3, seconds=None, seed=0)


@pytest.fixture
def ramp(tmp_path):
    """The span from 2 to 12 s of a file in which each sample is a hundredth of its time."""
    soundfile.write(tmp_path / "a.wav", np.arange(20 * RATE) / RATE / 100, RATE, "FLOAT")
    return Utterance("a", "print", str(tmp_path / "a.wav"), 0, 2.0, 12.0, 10.0, "words")


def heard(utterance):
    return np.concatenate([*utterance.chunks(RATE)])


def test_copies_follow_from_the_seed_and_the_audio_alone(ramp):
    copies = COPIES.of((ramp,))
    others = replace(COPIES, seed=1).of((ramp,))
    assert len({each.fingerprint for each in (ramp, *copies, *others)}) == 7
    assert len({heard(each).tobytes() for each in (ramp, *copies, *others)}) == 7
    (renamed,) = replace(COPIES, count=1).of((ramp._replace(name="b"),))
    assert renamed.fingerprint == copies[0].fingerprint
    assert np.array_equal(heard(renamed), heard(copies[0]))


def test_short_copies_are_different_parts_of_the_utterances_span(ramp):
    copies = Copies(NOTHING, count=20, seconds=3, seed=0).of((ramp,))
    times = [100 * heard(each) for each in copies]
    assert all(abs(len(each) - 3 * RATE) <= 1 for each in times)
    assert 2 <= min(each[0] for each in times) < 4 and 10 < max(each[-1] for each in times) <= 12
    assert not any(each.text for each in copies)


def test_a_copy_does_not_depend_on_how_its_audio_is_chunked():
    samples = np.random.default_rng(0).uniform(-0.1, 0.1, 100 * RATE).astype(np.float32)
    effect = RandomChannel(Augmentation(), seed=1)
    one, many = ([*effect(iter(np.array_split(samples, n)), RATE)] for n in (1, 77))
    assert np.array_equal(np.concatenate(one), np.concatenate(many))
    assert sum(map(len, one)) == len(samples)


def test_a_long_recording_is_never_in_memory_whole():
    chunk, n_chunks = np.random.default_rng(0).random(10 * RATE, np.float32), 360
    tracemalloc.start()
    pieces = RandomChannel(Augmentation(), seed=1)(iter([chunk] * n_chunks), RATE)
    n_samples, peak = sum(map(len, pieces)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_samples == n_chunks * len(chunk) and peak < n_chunks * chunk.nbytes / 4
