"""The folder in which figures.py works, and the corpora that it keeps there for next time."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from processes import SEGVOX, call, fresh
from shapes import Layout, write_layout

from segvox.stages.corpus import read_table, write_table

HERE = Path(__file__).parent
FEWEST_SPEAKERS = 12  # of each role, when a corpus is cut
SMALLEST_SRE_SCALES = (0.02, 0.05)  # of the tenth, and of the whole


@dataclass(frozen=True)
class Workplace:
    folder: Path
    corpora: Path
    kaldi: Path
    scale: float

    def scratch(self, name: str) -> Path:
        """Returns a path at which there is nothing."""
        return fresh(self.folder / "scratch" / name)

    def warm(self, recipe: str) -> None:
        """Compiles a recipe's kernels, if need be."""
        call(SEGVOX, "demo", recipe, "--out", self.scratch("demo"))

    def kept(self, name: str, write: Callable[[Path], object]) -> Path:
        """Writes a corpus unless its trials, which come last, are there already."""
        folder = self.folder / (name if self.scale == 1 else f"{name}-at-{self.scale:g}")
        if not (folder / "trials.tsv").exists():
            fresh(folder).mkdir(parents=True)
            write(folder)
        return folder

    @property
    def speech(self) -> Path:
        """The corpus from which the others' audio is made."""
        return self.corpora / "libri8k"

    def real(self, name: str) -> Path:
        if self.scale >= 1:
            return self.corpora / name
        return self.kept(name, lambda out: write_share(self.corpora / name, self.scale, out))

    def sre_size(self, *, tenth: bool = False) -> Path:
        small, large = map(max, (self.scale / 10, self.scale), SMALLEST_SRE_SCALES)
        scale = small if tenth else large
        command = sys.executable, HERE / "sre_size.py", "--scale", scale, self.speech
        return self.kept("sre-tenth" if tenth else "sre", lambda out: call(*command, out))

    def laid_out(self, layout: Layout) -> Path:
        return self.kept(
            layout.name, lambda out: write_layout(layout.scaled(self.scale), self.speech, out)
        )


def utterances_of(corpus: Path) -> pd.DataFrame:
    columns = ["utterance", "path", "speaker", "role", "seconds"]
    return read_table(corpus / "utterances.tsv", columns, numbers=["seconds"]).rows


def write_share(corpus: Path, share: float, out: Path) -> None:
    """Writes the tables of a corpus with only the first speakers of each role."""
    rows, kept = utterances_of(corpus), []
    for role in ("background", "enrol"):
        speakers = rows.speaker[rows.role == role].unique()
        kept += [*speakers[: max(math.ceil(share * len(speakers)), FEWEST_SPEAKERS)]]
    rows = rows[rows.speaker.isin(kept)]
    write_table(out / "utterances.tsv", rows.assign(path=[str(corpus / at) for at in rows.path]))
    trials = read_table(corpus / "trials.tsv", ["model", "test"]).rows
    trials = trials[trials.model.isin(kept) & trials.test.isin(rows.utterance)]
    write_table(out / "trials.tsv", trials)
