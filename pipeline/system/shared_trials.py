"""Held-out trials whose model and test share a channel that the system was not trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby

import numpy as np

from ...cluster.keys import key_of
from ...stages.data.utterances import Group, Pairs
from ...stages.frontend.cuts import first_seconds, heard_through
from ...stages.frontend.shared_channels import SharedChannel
from ...stages.items import Collection
from ...stages.scoring.held_out import Fold
from ...stages.scoring.scorers import requests_of, seconds_of_sides, side_seconds
from ...stages.scoring.trials import ScoredTrials, Side, TrialList, trials_among
from .scoring import similarities, similarity_scorers

ROUNDS = 3  # the channels that each speaker passes through
MOST_ON_A_CHANNEL = 12  # speakers
MODEL_SECONDS, TEST_SECONDS = (30.0, 5.0, 15.0), (3.0, 12.0, 6.0, 8.0)  # dealt in turn
NO_CHANNEL = -1


@dataclass(frozen=True)
class SharedTrials:
    """The scores of `trials` are (measures, trials): the score, and then its `similarities`."""

    trials: ScoredTrials
    channels: np.ndarray  # each trial's `SharedChannel.number`, or NO_CHANNEL for a plain target
    fits: np.ndarray  # (2, sides): a side's channel, and its fit to the background model


def shared_trials(
    folds: Sequence[Fold], fit: Collection[float] | None, *, narrow: bool
) -> SharedTrials:
    numbers, parts, channels, fits = count(), [], [], [np.empty((2, 0))]
    for fold in folds:
        models, tests = _through_channels(fold, numbers, narrow)
        heard, shared = [*models, *tests], trials_among(models, tests)
        if fit:  # first, since scoring then finds the simulated speech analysed
            values = fold.work.values(fit, [each.group for each in heard])
            fits.append(np.array([[each.kind for each in heard], values], float))
        parts += [_scored(fold, shared), _scored(fold, _targets(trials_among(*fold.sides())))]
        channels += [np.array([each.kind for each in models])[shared.pairs.rows]]
        channels += [np.full(len(parts[-1].matched), NO_CHANNEL)]
    trials, found = ScoredTrials.joined(parts), np.hstack(fits)
    usable = ~np.isnan(trials.scores.sum(axis=0))
    return SharedTrials(trials[usable], np.hstack(channels)[usable], found[:, ~np.isnan(found[1])])


def _through_channels(
    fold: Fold, numbers: Iterator[int], narrow: bool
) -> tuple[list[Side], list[Side]]:
    """A model and a test of each speaker in each round. A side's kind is its channel's number."""
    models, tests = [], []
    for turn in range(ROUNDS):
        for members in _dealt(fold, turn):
            channel = SharedChannel(next(numbers), narrow, 0)
            for speaker in members:
                own_models, own_tests = fold.candidates[speaker].sides(speaker)
                test = own_tests[turn % len(own_tests)]
                if not fold.candidates[speaker].is_target:
                    test = own_tests[0]
                for found, side, lengths in (
                    (models, own_models[0], MODEL_SECONDS),
                    (tests, test, TEST_SECONDS),
                ):
                    group = side.group
                    if not (fold.scorer.depends_on_text or group[0].effect):
                        group = first_seconds(group, lengths[(speaker // 2 + turn) % len(lengths)])
                    found.append(side._replace(group=_heard(group, channel), kind=channel.number))
    return models, tests


def _dealt(fold: Fold, turn: int) -> Iterator[list[int]]:
    """The speakers who share a channel. They are of one sex, and others in each round."""
    for _, own in groupby(fold.candidates, lambda number: fold.candidates[number].sex):
        drawn = sorted(own, key=lambda number: key_of(turn, number))
        n_channels = -(-len(drawn) // MOST_ON_A_CHANNEL)
        yield from (drawn[first::n_channels] for first in range(n_channels))


def _heard(group: Group, channel: SharedChannel) -> Group:
    """One side's utterances share the draws too, such as the place in a room."""
    seed = int(key_of(channel.number, group[0].fingerprint), 16)
    return tuple(heard_through(each, replace(channel, seed=seed)) for each in group)


def _targets(trials: TrialList) -> TrialList:
    pairs, own = trials.pairs, trials.speakers[0] == trials.speakers[1]
    chosen = Pairs(pairs.models, pairs.tests, pairs.rows[own], pairs.columns[own])
    return TrialList(chosen, trials.speakers[:, own], trials.matched[own])


def _scored(fold: Fold, trials: TrialList) -> ScoredTrials:
    scorer, work, pairs = fold.scorer, fold.work, trials.pairs
    sides = side_seconds(scorer)
    work.score_together(requests_of([scorer, *similarity_scorers(scorer)], work, pairs, sides))
    scores = np.vstack([scorer.score(work, pairs), similarities(scorer, work, pairs)])
    seconds = seconds_of_sides(sides, work, pairs)
    return ScoredTrials(scores, trials.speakers, trials.matched, seconds)
