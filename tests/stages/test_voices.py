import numpy as np
import pytest
import soundfile
from audio_files import voice

from segvox.cluster.errors import InputError
from segvox.pipeline.system.recordings import located

ONE, OTHER = voice(24_000, 2).T / 16_384
HISS = np.random.default_rng(1).normal(0, 1e-4, len(ONE))
ONE_WORD = np.where(np.arange(len(ONE)) // 2000 == 5, OTHER, 0)


def chosen(channels, path=None):
    samples = np.stack(channels, 1)
    if path:
        soundfile.write(path, samples, 8000)
    [(utterance, _)] = located(path or samples, {"rate": 8000}, "test")
    return utterance.channel


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        ((ONE, ONE), 0),
        ((ONE, -ONE), 0),
        ((ONE / 10, ONE), 1),
        ((0 * ONE, ONE), 1),
        ((HISS + 0.01, ONE), 1),
        ((HISS, ONE, ONE), 1),
    ],
)
def test_one_voice_track_needs_no_channel(channels, expected, tmp_path):
    assert chosen(channels) == chosen(channels, tmp_path / "a.wav") == expected


@pytest.mark.parametrize("suffix", ["mp3", "ogg"])
def test_nor_does_it_after_lossy_coding(suffix, tmp_path):
    assert chosen((ONE, ONE), tmp_path / f"a.{suffix}") == 0
    assert chosen((0 * ONE, ONE), tmp_path / f"b.{suffix}") == 1


@pytest.mark.parametrize("other", [OTHER, OTHER / 30, ONE_WORD / 10, ONE + OTHER / 2])
def test_a_second_voice_needs_a_channel_however_quiet_or_brief(other):
    with pytest.raises(InputError, match="Give --channel"):
        chosen((ONE, other))
