"""What a finished run keeps of its corpus, so that it can be opened without the audio.

It is one NumPy archive. The tables' numbers are its arrays, and all text is the JSON in "about".
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...cluster.urls import redact
from ...stages.corpus import Corpus, Table
from ...stages.data.recordings import Recording
from ...stages.data.utterances import Stretches
from ...stages.engine.probing import Original, recording_from
from ...stages.formats.output import created
from ...stages.formats.remote import Version
from ..graph.runner import Runner

RECORD = "corpus-as-run.npz"


def write_record(runner: Runner, corpus: Corpus, folder: Path) -> None:
    corpus = runner.data.corpus_with_answers or corpus  # which has the channels that were found
    arrays: dict[str, Any] = {}
    files = [
        [*_texts([path, file]), version, digest, found.digest, found.info and vars(found.info)]
        for path, (file, version, digest) in sorted(runner.index.originals.items())
        for found in [runner.index.recordings[path]]
    ]
    about = {
        "folder": corpus.folder,
        "utterances": _saved(corpus.utterances.reset_index(), "utterances", arrays),
        "trials": _saved(corpus.trials, "trials", arrays),
        "models": corpus.models,
        "tests": corpus.tests,
        "files": files,
        "marks": {u.name: u.speech for u in runner.data.utterances if u.speech is not None},
        "keys": {name: runner.products[name].key for name in runner.graph.nodes},
        "stand_ins": dict(sorted(runner.stand_ins.items())),
    }
    with created(folder / RECORD) as file:
        np.savez(file, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)


@dataclass(frozen=True)
class RunRecord:
    corpus: Corpus
    recordings: dict[str, Recording]  # by path
    originals: dict[str, Original]  # by path
    marks: dict[str, Stretches]  # the corpus's own marks of speech, by utterance
    keys: dict[str, str]  # of what each stage made
    stand_ins: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            with np.load(folder / RECORD) as arrays:
                about = json.loads(arrays["about"].tobytes())
                rows, trials = (_loaded(about[n], n, arrays) for n in ("utterances", "trials"))
        except Exception as error:  # each layer of the file has errors of its own
            raise InputError(
                f"{folder / RECORD} cannot be read: {error}. Remove it, and write it again with "
                f"`segvox resume {folder}`."
            ) from None
        models, tests = (
            {name: tuple(members) for name, members in about[side].items()}
            for side in ("models", "tests")
        )
        listings = Table(RECORD, rows), Table(RECORD, trials)
        recordings, originals = {}, {}
        for path, file, version, digest, content, info in about["files"]:
            recordings[path] = recording_from(content, info)
            originals[path] = Original(file, Version(*version), digest)
        return cls(
            Corpus(about["folder"], rows.set_index("utterance"), trials, models, tests, *listings),
            recordings,
            originals,
            {name: tuple(map(tuple, speech)) for name, speech in about["marks"].items()},
            about["keys"],
            about["stand_ins"],
        )


def _saved(rows: pd.DataFrame, table: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Gives each column's text by its name, and adds its numbers to `arrays`."""
    columns = {}
    for number, (name, column) in enumerate(rows.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            arrays[f"{table}.{number}"] = column.cat.codes.to_numpy()
            columns[name] = {"categories": _texts(column.cat.categories.tolist())}
        elif column.dtype.kind in "biuf":
            arrays[f"{table}.{number}"], columns[name] = column.to_numpy(), {}
        else:
            columns[name] = {"cells": _texts(column.tolist())}
    return columns


def _loaded(columns: Mapping[str, Any], table: str, arrays: Any) -> pd.DataFrame:
    rows = {}
    for number, (name, about) in enumerate(columns.items()):
        if "cells" in about:
            rows[name] = pd.Series(about["cells"], dtype=str)
        elif "categories" in about:
            # Two URLs may differ only in what is hidden of them.
            codes, categories = pd.factorize(pd.Index(about["categories"], dtype=str))
            rows[name] = pd.Categorical.from_codes(codes[arrays[f"{table}.{number}"]], categories)
        else:
            rows[name] = arrays[f"{table}.{number}"]
    return pd.DataFrame(rows)


def _texts(cells: Iterable[str]) -> list[str]:
    return [redact(cell) if "://" in cell else cell for cell in cells]
