"""A search from end to end: the files, their pieces, the engine and its progress."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...cluster.errors import DamagedError, InputError, without_path
from ...cluster.process_settings import one_blas_thread
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.store import Store
from ...cluster.urls import redact
from ...cluster.workers.pool import InlinePool, Pool
from ...stages.data.dataset import Dataset, locate
from ...stages.data.recordings import Recording
from ...stages.data.utterances import Pairs, Utterance, singly
from ...stages.diarisation.turns import pieces_of
from ...stages.engine.cluster_work import ClusterWork
from ...stages.engine.probing import probe_audio
from ...stages.engine.progress import Progress
from ...stages.formats.files import absolute, is_url
from ...stages.products import DIMENSIONS
from ..graph.runner import FILES_LISTED, timed
from ..running.cluster_options import ClusterOptions
from ..running.display import AUDIO, showing
from ..running.logs import logging_to
from .recordings import refuse_bad_files
from .searching import HOUR, Hits, Search

STORE = "searches.zarr"  # in the system's folder
BYTES_WITHOUT_WORKERS = 40e6  # so little audio is searched sooner than workers start


def search(
    hits: Hits,
    files: Sequence[str],
    store: str | None,
    cluster: ClusterOptions,
    *,
    skip_bad_files: bool,
    as_command: bool = False,
) -> Search:
    probing, searching = Progress(AUDIO), Progress("search")
    with (
        _opened(store, Path(hits.folder)) as index,
        _pool(cluster, files, owns_process=as_command) as pool,
        _showing(probing, searching) if as_command else nullcontext(),
        one_blas_thread(),
    ):
        with timed(probing):
            by_path = probe_audio([*map(absolute, files)], index, pool, probing)
        recordings = {file: by_path[absolute(file)] for file in files}
        pieces = {file: _pieces(file, each, hits.channel) for file, each in recordings.items()}
        work = ClusterWork(Dataset({}, Pairs.every([], [])), index, searching, pool)
        with timed(searching):
            results = _results(work, hits, [*chain(*pieces.values())])
    if (bad := _bad_files(pieces, dict(work.problems))) and not skip_bad_files:
        refuse_bad_files([*bad.values()], FILES_LISTED)
    good = [file for file in files if file not in bad]
    done = [(p._replace(path=file), results[p.fingerprint]) for file in good for p in pieces[file]]
    found = [hit for piece, own in done for hit in hits.hits_in(piece, own)]
    found.sort(key=lambda hit: (hit.source, hit.start, hit.channel))
    hours = sum(recordings[file].seconds for file in good) / HOUR
    rate = sum(float(own["false_alarms"]) for _, own in done) / (hours or 1)
    return Search(hits.speaker, (*found,), (*map(redact, good),), hours, rate, (*bad.values(),))


def _pieces(file: str, recording: Recording, channel: int | None) -> list[Utterance]:
    n_channels = recording.info.channels if recording.info else 1
    if recording.info and channel is not None and channel >= n_channels:
        raise InputError(f"{redact(file)} has no channel {channel + 1}. Leave --channel out.")
    numbers = range(n_channels) if channel is None else [channel]
    path = absolute(file)
    return [piece for n in numbers for piece in pieces_of(locate(path, path, recording, n))]


def _results(work: ClusterWork, hits: Hits, pieces: Sequence[Utterance]) -> dict[str, Any]:
    """By the pieces' fingerprints. Stored results that are damaged are made again."""
    try:
        results = work.values(hits, singly(pieces))
    except DamagedError as error:
        work.index.repair(error.result_group, map)
        results = work.values(hits, singly(pieces))
    return {piece.fingerprint: own for piece, own in zip(pieces, results, strict=True)}


def _bad_files(pieces: Mapping[str, list[Utterance]], faults: Mapping[str, str]) -> dict[str, str]:
    return {
        file: f"{redact(file)}: {without_path(faults[piece.fingerprint], piece.path)}"
        for file, own in pieces.items()
        for piece in own
        if piece.fingerprint in faults
    }


@contextmanager
def _showing(*steps: Progress) -> Iterator[None]:
    progress = {each.name: each for each in steps}
    with logging_to(Path(os.devnull), quiet=False), showing(progress, quiet=False):
        yield


@contextmanager
def _opened(url: str | None, system: Path) -> Iterator[StoreIndex]:
    """By default the results stay with the system, unless that is read-only."""
    with TemporaryDirectory() as scratch:
        home = system if os.access(system, os.W_OK) else Path(scratch)
        store = Store(absolute(url or str(home / STORE)), DIMENSIONS)
        store.check_format()
        store.create()
        yield StoreIndex(store)


def _pool(
    cluster: ClusterOptions, files: Sequence[str], *, owns_process: bool
) -> AbstractContextManager[Pool]:
    if cluster == ClusterOptions() and not any(map(is_url, files)):
        sizes = (Path(file).stat().st_size for file in files if Path(file).is_file())
        if sum(sizes) < BYTES_WITHOUT_WORKERS:
            return nullcontext(InlinePool())
    return closing(cluster.pool(Path.cwd(), owns_process=owns_process))
