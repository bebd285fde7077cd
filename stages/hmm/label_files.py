"""Each background utterance's time labels, from the files in the corpus's `labels` column."""

from collections.abc import Mapping
from functools import lru_cache

from ...cluster.errors import InputError, some_of
from ..data.dataset import Dataset
from ..formats.files import opened
from ..formats.text import composed, decoded
from .graphs import Inventory
from .labels import Interval, parse_labels
from .lexicon import SILENCE

Labels = Mapping[str, list[Interval]]  # by an utterance's fingerprint, in its own time


def read_labels(data: Dataset) -> Labels:
    @lru_cache(maxsize=4)  # a master label file serves many rows
    def text_of(path: str) -> str:
        with opened(path) as file:
            return composed(decoded(file.read(), path))

    labels = {}
    for utterance in data.background:
        if path := data.label_files.get(utterance.name):
            offset = utterance.start or 0.0
            labels[utterance.fingerprint] = [
                Interval(start - offset, end - offset, name)
                for start, end, name in parse_labels(text_of(path), path, utterance.path)
                if offset < end and start < offset + utterance.seconds
            ]
    if not labels:
        raise InputError(
            "`labels` is set, but no background row has a file in a column named `labels`. "
            "Add the column, with the path of each row's .PHN, .lab or .mlf file."
        )
    return labels


def matched(labels: Labels, inventory: Inventory) -> tuple[Labels, list[str]]:
    """The labels that name a unit, letter case and stress aside, and the names of the others."""
    units = {}
    for name in (names := {label.name for own in labels.values() for label in own}):
        forms = [name, name.lower(), name.lower().rstrip("012")]
        if unit := next(filter(inventory.knows, forms), None):
            units[name] = unit
    if not set(units.values()) - {SILENCE}:
        raise InputError(
            f"the time labels ({some_of(sorted(names), 10)}) name none of the lexicon's units. "
            "Use phone labels with a dictionary of the same phones, or word labels with `words`."
        )
    kept = {
        key: [label._replace(name=units[label.name]) for label in own if label.name in units]
        for key, own in labels.items()
    }
    return kept, sorted(names - set(units))
