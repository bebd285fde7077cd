"""What tasks know of the corpus: where each utterance's audio is, but not who speaks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Protocol, Self

import numpy as np

from ...cluster.keys import digest, key_of
from ...kernels.long_arrays import AT_ONCE, counts_of, grouped, parts

LONGEST_CACHED = 1200  # seconds of audio, over all channels, that are held in memory

Stretches = tuple[tuple[float, float], ...]  # starts and ends, in seconds from the utterance's


def as_stretches(times: np.ndarray) -> Stretches:
    return tuple((start, end) for start, end in times.round(4).tolist())


def as_times(stretches: Stretches) -> np.ndarray:
    return np.array(stretches, float).reshape(-1, 2)


class Channels(NamedTuple):
    chunks: Iterable[np.ndarray]  # each (samples, n_channels)
    own: int  # the utterance's channel among them
    n_channels: int


class Effect(Protocol):
    """Makes another utterance out of one. Its fields go into the fingerprint."""

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]: ...


class Utterance(NamedTuple):
    name: str
    fingerprint: str  # of the file's content, the channel, the span, given marks and the effect
    path: str
    channel: int = 0
    start: float | None = None
    end: float | None = None
    seconds: float = 0.0
    text: str = ""
    effect: Effect | None = None
    n_channels: int = 1  # of its file
    speech: Stretches | None = None  # if it is known where the speech is
    source: Callable[[int], Channels] | None = None  # the audio at a rate, if not from the file
    rate: int = 0  # of its file, in Hz, or 0 if that is not known
    is_derived: bool = False  # a simulated copy or a cut that a stage made, and no row of a table

    def chunks(self, rate: int) -> Iterator[np.ndarray]:
        """Yields the samples as consecutive float32 arrays with a full scale of 1."""
        from ..audio import read_chunks

        if self.source:
            channels = self.source(rate)
            chunks = (chunk[:, channels.own] for chunk in channels.chunks)
        else:
            span = {"start": self.start, "end": self.end}
            chunks = read_chunks(self.path, rate=rate, channel=self.channel, **span)
        return self.effect(chunks, rate) if self.effect else chunks

    def all_channels(self, rate: int) -> Channels:
        """Returns the samples of all the recording's channels. An effect leaves only one."""
        from ..audio import read_channels

        if self.effect:
            return Channels((chunk[:, None] for chunk in self.chunks(rate)), 0, 1)
        if self.source:
            return self.source(rate)
        chunks = read_channels(self.path, rate=rate, start=self.start, end=self.end)
        return Channels(chunks, self.channel, self.n_channels)

    def cached(self) -> Self:
        """Returns the utterance with its audio decoded once for all readers, unless it is long."""
        if self.seconds * self.n_channels > LONGEST_CACHED or (self.source and not self.effect):
            return self
        decoded: dict[int, Channels] = {}

        def source(rate: int) -> Channels:
            if rate not in decoded:
                channels = self.all_channels(rate)
                decoded[rate] = channels._replace(chunks=[*channels.chunks])
            return decoded[rate]

        return self._replace(source=source, effect=None)

    def marked(self, speech: Stretches) -> Self:
        return self._replace(speech=speech, fingerprint=key_of(self.fingerprint, speech))

    def altered(self, effect: Effect) -> Self:
        fingerprint = key_of(self.fingerprint, effect)
        return self._replace(effect=effect, fingerprint=fingerprint, is_derived=True)


Group = tuple[Utterance, ...]  # what a model is made from, or what one test holds


def group_key(group: Sequence[Utterance], *, with_text: bool) -> str:
    """Hashes a group without its names, so the same audio has the same results in any corpus."""
    if with_text:
        return digest("\0".join(f"{each.fingerprint} {each.text}" for each in group).encode())
    if len(group) == 1:
        return group[0].fingerprint
    return digest(" ".join(each.fingerprint for each in group).encode())


def group_keys(groups: Iterable[Group], *, with_text: bool) -> list[str]:
    """Gives each group's key, and spares the usual group of one utterance a call."""
    if with_text:
        return [group_key(group, with_text=True) for group in groups]
    return [g[0].fingerprint if len(g) == 1 else group_key(g, with_text=False) for g in groups]


def singly(utterances: Iterable[Utterance]) -> list[Group]:
    return [*zip(utterances)]


def by_fingerprint(utterances: Iterable[Utterance]) -> list[Utterance]:
    """Orders them by content alone, so that the first few are a random sample that repeats."""
    return sorted(utterances, key=lambda each: each.fingerprint)


def taken_apart(groups: Sequence[Group]) -> Sequence[Group]:
    """Returns a group for each of the groups' utterances."""
    return groups if {*map(len, groups)} <= {1} else singly(chain.from_iterable(groups))


def in_reading_order(groups: Sequence[Group]) -> list[int]:
    """Returns the groups' indices by file and time, the order in which results are packed."""
    firsts = [group[0] for group in groups]
    by_time = np.argsort([each.start or 0.0 for each in firsts], kind="stable").tolist()
    return sorted(by_time, key=[each.path for each in firsts].__getitem__)


CohortKeys = dict[tuple[str, str], list[str]]  # by the digests of the models and of the tests


class Pairs:
    """What is to be scored: `models[rows[i]]` on `tests[columns[i]]`."""

    is_complete = False  # whether each test meets all the models, in their order
    _latest: "tuple[Sequence[int], Pairs] | None" = None  # what `on_tests` last gave

    def __init__(
        self, models: Sequence[Group], tests: Sequence[Group], rows: np.ndarray, columns: np.ndarray
    ) -> None:
        self.models, self.tests, self.rows, self.columns = models, tests, rows, columns
        self._keys: dict[bool, list[str]] = {}
        self._cohort_keys: CohortKeys = {}

    @staticmethod
    def every(
        models: Sequence[Group], tests: Sequence[Group], *, beside: "Pairs | None" = None
    ) -> "Pairs":
        """Returns all pairs, so that their scores reshape to (tests, models).

        Equal pairs that are made `beside` the same others work out their keys only once.
        """
        return _EveryPair(models, tests, {} if beside is None else beside._cohort_keys)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of pairs that each test is in."""
        return counts_of(self.columns, len(self.tests))

    @cached_property
    def _by_test(self) -> np.ndarray:
        """The indices of the pairs, test after test."""
        return grouped(self.columns, self.counts)

    @cached_property
    def _bounds(self) -> np.ndarray:
        """Where each test's pairs start in `_by_test`, and where the last test's end."""
        return np.append(0, self.counts.cumsum())

    def places_of(self, columns: Sequence[int]) -> np.ndarray:
        """Returns the indices of these tests' pairs, test after test."""
        chosen = np.asarray(columns, int)
        counts = self.counts[chosen]
        shifts = (self._bounds[chosen + 1] - counts.cumsum()).repeat(counts)
        return self._by_test[shifts + np.arange(len(shifts))]

    def models_of(self, columns: Sequence[int]) -> Sequence[Group]:
        """Returns the models that any of these tests meet."""
        is_chosen, is_met = np.zeros(len(self.tests), bool), np.zeros(len(self.models), bool)
        is_chosen[columns] = True
        for part in parts(len(self)):
            is_met[self.rows[part][is_chosen[self.columns[part]]]] = True
        return [self.models[row] for row in np.flatnonzero(is_met).tolist()]

    def on_tests(self, columns: Sequence[int]) -> "Pairs":
        """Returns these tests' pairs, test after test, with only the models that they meet.

        Scorers that ask in turn for the same tests get the same object, which a task carries once.
        """
        latest = self._latest
        if latest is None or latest[0] != columns:
            latest = self._latest = columns, self._on_tests(columns)
        return latest[1]

    def _on_tests(self, columns: Sequence[int]) -> "Pairs":
        rows = self.rows[self.places_of(columns)]
        tests, counts = [self.tests[column] for column in columns], self.counts[columns]
        if (counts == counts[0]).all() and (
            rows.reshape(len(tests), -1) == rows[: counts[0]]
        ).all():
            return Pairs.every([self.models[row] for row in rows[: counts[0]].tolist()], tests)
        needed = np.flatnonzero(np.bincount(rows))
        needed = needed[in_reading_order([self.models[row] for row in needed.tolist()])]
        numbers = np.empty(len(self.models), np.min_scalar_type(len(needed)))
        numbers[needed] = np.arange(len(needed))
        models = [self.models[row] for row in needed.tolist()]
        return _TestAfterTest(models, tests, numbers[rows], counts)

    def shrink(self) -> None:
        """Frees what only scoring needs. It is worked out again if it is asked for."""
        vars(self).pop("_by_test", None)

    def keys(self, *, with_text: bool) -> list[str]:
        """Returns a key for each test, which stands for it and the models that it meets."""
        if with_text not in self._keys:
            models = np.array(group_keys(self.models, with_text=with_text), "S")
            tests = group_keys(self.tests, with_text=with_text)
            self._keys[with_text] = self._keys_from(models, tests)
        return self._keys[with_text]

    def _keys_from(self, model_keys: np.ndarray, test_keys: list[str]) -> list[str]:
        digests, step = [], max(AT_ONCE * len(self.tests) // max(len(self), 1), 1)
        for first in range(0, len(self.tests), step):
            bounds = self._bounds[first : first + step + 1]
            met = model_keys.take(self.rows[self._by_test[bounds[0] : bounds[-1]]]).tobytes()
            spans = pairwise(((bounds - bounds[0]) * model_keys.itemsize).tolist())
            digests += [digest(met[start:end]) for start, end in spans]
        return _joint_keys(test_keys, digests)


class _TestAfterTest(Pairs):
    """Its `columns` follow from its `counts`, so a task need not carry them."""

    def __init__(
        self, models: Sequence[Group], tests: Sequence[Group], rows: np.ndarray, counts: np.ndarray
    ) -> None:
        self.models, self.tests, self.rows, self.counts = models, tests, rows, counts
        self._keys, self._cohort_keys = {}, {}

    @cached_property
    def columns(self) -> np.ndarray:  # pyright: ignore[reportIncompatibleVariableOverride]
        n_tests = len(self.tests)
        return np.arange(n_tests, dtype=np.min_scalar_type(n_tests)).repeat(self.counts)


class _EveryPair(Pairs):
    """Its `rows` and `columns` are made only if they are read, since a cohort's are millions."""

    is_complete = True

    def __init__(self, models: Sequence[Group], tests: Sequence[Group], known: CohortKeys) -> None:
        self.models, self.tests, self._keys, self._cohort_keys = models, tests, {}, known

    def __len__(self) -> int:
        return len(self.models) * len(self.tests)

    @cached_property
    def rows(self) -> np.ndarray:  # pyright: ignore[reportIncompatibleVariableOverride]
        return np.tile(np.arange(len(self.models), dtype=np.int32), len(self.tests))

    @cached_property
    def columns(self) -> np.ndarray:  # pyright: ignore[reportIncompatibleVariableOverride]
        return np.repeat(np.arange(len(self.tests), dtype=np.int32), len(self.models))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.full(len(self.tests), len(self.models))

    def places_of(self, columns: Sequence[int]) -> np.ndarray:
        n_models = len(self.models)
        return np.add.outer(n_models * np.array(columns), np.arange(n_models)).ravel()

    def models_of(self, columns: Sequence[int]) -> Sequence[Group]:
        return self.models

    def on_tests(self, columns: Sequence[int]) -> Pairs:
        return _EveryPair(self.models, [self.tests[column] for column in columns], {})

    def _keys_from(self, model_keys: np.ndarray, test_keys: list[str]) -> list[str]:
        models = digest(model_keys.tobytes())
        sides = models, digest(" ".join(test_keys).encode())
        if sides not in self._cohort_keys:
            self._cohort_keys[sides] = _joint_keys(test_keys, [models] * len(test_keys))
        return self._cohort_keys[sides]


def _joint_keys(tests: list[str], models: list[str]) -> list[str]:
    return [digest(f"{test} {own}".encode()) for test, own in zip(tests, models, strict=True)]


def seconds_of(group: Group) -> float:
    return group[0].seconds if len(group) == 1 else sum([each.seconds for each in group])
