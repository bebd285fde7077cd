"""Speakers and audio that are used twice in a way that would flatter the error rates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...kernels.long_arrays import parts
from .members import Members, member_rows
from .problems import Problems
from .tables import Table


def check_leaks(
    utterances: Table,
    trials: Table,
    models: Members,
    tests: Members,
    problems: Problems,
    digests: Mapping[str, str] | None = None,
) -> None:
    """Notes the speakers and recordings that are used twice.

    `digests` has hashes of content by path; a file without one is known by its path.
    """
    rows = utterances.rows
    spans = _spans(rows, digests or {})
    ids, known = pd.Index(rows["utterance"]), spans
    if not ids.is_unique:  # which is a problem already
        is_last = ~ids.duplicated("last")
        ids, known = ids[is_last], spans.loc[is_last]
    of_models, of_tests = _spans_of(models, ids, known), _spans_of(tests, ids, known)
    evaluated = np.zeros(len(rows), bool)
    evaluated[of_models.index] = evaluated[of_tests.index] = True
    background = np.asarray(rows["role"]) == "background"

    def copies_in_trial(row: int) -> str:
        model, test = (trials.rows[side].cat.codes.iloc[row] for side in ("model", "test"))
        heard = of_tests.index[of_tests["owner"] == test]
        return _copies_among(rows, spans, heard, of_models.index[of_models["owner"] == model])

    speakers, under_test = np.asarray(rows["speaker"]), background.copy()
    tested = {*speakers[evaluated].tolist()} - {""}
    under_test[background] = [name in tested for name in speakers[background].tolist()]
    problems.add(
        utterances,
        under_test,
        "a background speaker who is also under test",
        ["speaker"],
        "Remove these rows, or take the speaker out of the trials.",
    )
    is_heard = background & ~under_test
    is_heard[is_heard] = _overlaps(spans.loc[is_heard], spans.loc[evaluated])
    problems.add(
        utterances,
        is_heard,
        "a background recording that is also under test",
        ["utterance", "path"],
        "Remove these rows, or take the recording out of the trials.",
        lambda row: _copies_among(rows, spans, [row], np.flatnonzero(evaluated)),
    )
    problems.add(
        trials,
        _on_both_sides(trials.rows, of_models, of_tests, len(rows)),
        "the same recording on both sides of the trial",
        ["model", "test"],
        "Remove the trial, or enrol the model from other audio.",
        copies_in_trial,
    )


def _copies_among(
    rows: pd.DataFrame, spans: pd.DataFrame, some: ArrayLike, others: ArrayLike
) -> str:
    """Names two files that hold the same recording, one from each set of positions."""
    tracks = spans[["track"]].assign(path=rows["path"].to_numpy())
    first, second = (tracks.iloc[np.asarray(each)].drop_duplicates() for each in (some, others))
    for _, path, other in first.merge(second, on="track").to_numpy():
        if path != other:
            return f"{path} has the same content as {other}"
    return ""


def _spans(rows: pd.DataFrame, digests: Mapping[str, str]) -> pd.DataFrame:
    """Returns each row's `track` (a number for one channel of one file), `start` and `end`."""
    paths = np.asarray(rows["path"])
    files = np.where(paths == "", np.asarray(rows["utterance"]), paths)
    if digests:
        files = np.array([digests.get(path, path) for path in files.tolist()], object)
    files = pd.factorize(files)[0]
    channels = rows["channel"].to_numpy().clip(0)
    return pd.DataFrame(
        {
            "track": pd.factorize(files * (channels.max(initial=0) + 1) + channels)[0],
            "start": rows["start"].fillna(0).to_numpy(),
            "end": rows["end"].fillna(np.inf).to_numpy(),
        }
    )


def _spans_of(members: Members, ids: pd.Index, spans: pd.DataFrame) -> pd.DataFrame:
    """Returns the span of every member, with its `owner`'s place in `members`."""
    chosen, sizes = member_rows(members, ids)
    return spans.iloc[chosen].assign(owner=np.repeat(np.arange(len(members)), sizes))


def _on_both_sides(
    trials: pd.DataFrame, of_models: pd.DataFrame, of_tests: pd.DataFrame, n_tracks: int
) -> np.ndarray:
    bad = np.zeros(len(trials), bool)
    suspects = of_tests.loc[_overlaps(of_tests, of_models)]
    if suspects.empty:
        return bad
    # With a track of its own for each model and file, one search answers for all the trials.
    enrolled = of_models.assign(track=of_models["owner"] * n_tracks + of_models["track"])
    models, tests = (trials[name].cat.codes.to_numpy() for name in ("model", "test"))
    for part in parts(len(trials)):
        numbers = np.arange(*part.indices(len(trials)))
        heard = pd.DataFrame({"trial": numbers, "owner": tests[numbers].astype(int)})
        heard = heard.merge(suspects, on="owner")
        heard["track"] += models[heard["trial"]].astype(int) * n_tracks
        heard = heard.loc[heard["track"].isin(enrolled["track"])]
        bad[heard["trial"][_overlaps(heard, enrolled)]] = True
    return bad


def _overlaps(spans: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Tells for each span whether it shares time on its track with any of `others`."""
    others = others.loc[np.isin(others["track"], spans["track"])]
    if others.empty:
        return np.zeros(len(spans), bool)
    order = np.argsort(starts := _instants(others, "start"))
    reach = np.maximum.accumulate(_instants(others, "end")[order])
    begun = np.searchsorted(starts[order], _instants(spans, "end"))
    return (begun > 0) & (reach[begun - 1] > _instants(spans, "start"))


def _instants(spans: pd.DataFrame, time: str) -> np.ndarray:
    """Packs (track, time) into complex numbers, which NumPy orders by track and then by time."""
    return np.ascontiguousarray(spans[["track", time]].to_numpy(float)).view(complex)[:, 0]
