"""Diarisation on made-up vectors, whose true voices are known."""

import itertools

import numpy as np
import pytest

from segvox.kernels.diarisation import resegmentation
from segvox.kernels.diarisation.clustering import separation_of_two, voices_of
from segvox.kernels.diarisation.windows import Windows, moment_vectors, steps_of, turns_of
from segvox.kernels.scoring import unit_length


def talk(turns, seed=0):
    """The description of (voice, steps) in turn, and each step's true voice."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(*zip(*turns, strict=True))
    voices = 0.4 * rng.standard_normal((truth.max() + 1, 200))
    vectors = unit_length(voices[truth] + rng.standard_normal((len(truth), 200)))
    times = (np.arange(len(truth))[:, None] + [0, 1]) / 4
    return [Windows(vectors.astype(np.float32), times, 200, 0.06, 0.45)], truth


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("rounds", [2, 12])
def test_voices_are_found_and_keep_their_numbers_through_a_long_recording(given, count, rounds):
    descriptions, truth = talk([(voice, 17 + voice) for voice in range(count)] * rounds)
    labels = voices_of(descriptions, count if given else None)
    assert labels.max() + 1 == count
    assert np.mean(labels == truth) > 0.97


def test_only_two_voices_are_separated():
    assert (
        separation_of_two(talk([(0, 80)])[0]) < 1 < separation_of_two(talk([(0, 60), (1, 20)])[0])
    )


def test_audio_that_is_played_again_is_no_new_voice():
    (windows,), _ = talk([(0, 120)])
    windows.vectors[:] = np.tile(windows.vectors[:20], (6, 1))
    assert not voices_of([windows], None).any()


def test_resegmentation_finds_the_best_of_all_labellings():
    scores, breaks = 5 * np.random.default_rng(1).standard_normal((9, 2)), [5]
    durations = np.minimum(np.arange(1, 65) / resegmentation.SHORT_TURN, 1) ** 2
    per_turn = np.log(durations / durations.sum()) - resegmentation.PENALTY

    def total(labels):
        turns = itertools.groupby((label, at >= breaks[0]) for at, label in enumerate(labels))
        return scores[range(9), labels].sum() + sum(per_turn[len([*t]) - 1] for _, t in turns)

    best = max(itertools.product((0, 1), repeat=9), key=total)
    assert len({*best}) == 2
    assert tuple(resegmentation.best_labels(scores, np.array(breaks))) == best


def test_no_step_spans_a_pause_and_a_click_makes_none():
    frames = np.r_[0:50, 100:103, 200:230]
    assert steps_of(frames).tolist() == [[0, 25], [25, 50], [53, 83]]


def test_moment_vectors_are_alike_whatever_the_features_scales():
    rng = np.random.default_rng(0)
    cepstra, steps = rng.standard_normal((500, 6), np.float32), steps_of(np.r_[0:230, 300:570])
    mixed = cepstra @ rng.standard_normal((6, 6), np.float32) + 7
    first, second = moment_vectors(cepstra, steps), moment_vectors(mixed, steps)
    assert first @ first.T == pytest.approx(second @ second.T, abs=2e-3)


def test_a_change_falls_in_a_pause_or_else_between_the_steps():
    stretches = np.array([[0.0, 2.0], [2.2, 6.0]])
    times = np.array([[0.1, 1.9], [3.0, 4.0], [4.2, 5.8]])
    turns, voices = turns_of(stretches, times, np.array([0, 1, 0]))
    assert turns.tolist() == [[0, 2], [2.2, 4.1], [4.1, 6]]
    assert voices.tolist() == [0, 1, 0]
