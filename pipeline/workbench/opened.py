"""`open_run`: a finished run, stage by stage, for a notebook."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ...cluster.errors import InputError, UnusableError, suggestion
from ...stages.corpus.locations import is_file
from ...stages.corpus.score_lists import read_scores
from ...stages.data.utterances import Group
from ...stages.frontend.frames import Cepstra
from ...stages.hmm.background import Alignments
from ...stages.items import Collection
from ...stages.products import Background, Features, Vectors
from ...stages.ubm.adaptation import BaumWelchStats, SpeakerModels
from ...stages.ubm.mixtures import MixtureBackground
from ..results.folder import SYSTEM_SCORES
from ..running.reopening import FinishedRun
from . import products
from .finding import StageProduct, find_product
from .frames import frame_rows, frames_of, labelled_frames
from .products import Side

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .models import SegmentalGMM, SpeakerModel

SECONDS_DRAWN = 3.0
SPECTROGRAM_RATE = 8000  # for a front end that does not say


def open_run(folder: str | PathLike[str]) -> "Run":
    """Opens a finished run. It changes nothing, and needs no audio for what is stored.

    It loads the plugins that the run had, so open only runs whose plugins you trust.

    Args:
        folder: The `--out` of the run. Its store may be anywhere, also at a URL.

    Example:
        >>> run = open_run("my-run")
        >>> run["mfcc"].sel(utterance="t01-s1-1").dims
        ('frame', 'feature')
        >>> run["speakers"].slopes.dims
        ('model', 'state', 'feature')
    """
    return Run(FinishedRun.open(Path(folder).expanduser().absolute()))


class Run:
    """A finished run. `run[name]` is what the stage of that name made, as xarray data.

    Where a method takes a `stage`, the default is the one nearest to the recipe's result.
    """

    def __init__(self, finished: FinishedRun) -> None:
        self._run, self._nodes = finished, finished.runner.graph.nodes

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._nodes if name not in self._run.runner.stand_ins)

    def __repr__(self) -> str:
        width = max(map(len, self))
        kinds = (f"  {n:{width}}  {self._nodes[n].stage.product().__name__}" for n in self)
        return "\n".join([f"Run in {self._run.folder}, whose result is {self.result}", *kinds])

    def _ipython_key_completions_(self) -> list[str]:
        return [*self]

    def __getitem__(self, stage: str) -> Any:
        if self._nodes[self._named(stage)].is_system:
            return self._scores(stage)
        made = StageProduct[Any](self._run, stage, self._run.product(stage))
        match product := made.product:
            case Features():
                return frames_of(made)
            case Background():
                return products.background_dataset(product)
            case SpeakerModels():
                return products.speakers_dataset(made)
            case Vectors():
                return self.vectors(stage)
            case Alignments():
                return products.alignments_dataset(replace(made, product=product.background))
            case Collection():
                side = "utterance" if product.per_utterance else "model"
                return products.results_dataset(made, side)
        return self.trained(stage)

    @property
    def result(self) -> str:
        """The name of the stage whose scores are the run's."""
        return self._run.runner.result

    @cached_property
    def utterances(self) -> pd.DataFrame:
        """The rows of utterances.tsv that the run used, by id, as they were then."""
        used = [each.name for each in self._run.runner.data.utterances]
        return self._run.corpus.utterances.loc[self._run.corpus.utterances.index.isin(used)]

    @cached_property
    def results(self) -> xr.Dataset:
        """The columns of results.tsv, by system and subset. The subset "all" has every trial."""
        table = pd.read_csv(self._run.folder / "results.tsv", sep="\t", dtype={"system": object})
        return table.astype({"subset": object}).set_index(["system", "subset"]).to_xarray()

    def frames(self, utterance: str, stage: str | None = None) -> xr.DataArray:
        """Reads one utterance's frames into memory. They are those of `run[stage]`."""
        made = self._find(Features, stage)
        group = self._group("utterance", utterance)
        rows = self._read(made, partial(frame_rows, made.product), group)
        return labelled_frames(rows, made.product, made.stage)

    def vectors(self, stage: str | None = None, by: Side = "utterance") -> xr.DataArray:
        """Gives a vector for each `utterance`, `model` or `test`."""
        made = self._find(Vectors, stage)
        return products.vectors_array(made, by)

    def statistics(self, stage: str | None = None, by: Side = "test") -> xr.Dataset:
        """Gives the Baum-Welch statistics that a stage works from, by utterance, model or test.

        They are measured from the UBM's lines, in its standard deviations.
        """
        name = self._named(stage or self.result)
        for part in self._run.product(name).all_parts:
            if isinstance(part, BaumWelchStats):
                return products.statistics_dataset(StageProduct(self._run, name, part), by)
        raise InputError(f"{name} works from no statistics. Name a stage that adapts or scores.")

    def trained(self, stage: str) -> xr.Dataset:
        """Gives the arrays that a stage learnt, such as LDA's axes, or else the last before it."""
        if (found := products.trained_dataset(self._run.product(self._named(stage)))) is None:
            raise InputError(f"{stage} learns nothing, and holds no arrays. Name another stage.")
        return found

    def model(
        self, stage: str | None = None, model: str | None = None
    ) -> "SegmentalGMM | SpeakerModel":
        """Gives a mixture UBM for use on arrays, or with `model`, one of an `adapt` stage's."""
        from .models import SegmentalGMM, SpeakerModel

        if model is None:
            return SegmentalGMM.of(self._find(MixtureBackground, stage).product)
        made = self._find(SpeakerModels, stage)
        if not isinstance((speakers := made.product).background, MixtureBackground):
            raise InputError(f"{made.stage} adapts a chain, and models on arrays are mixtures.")
        return self._read(
            made,
            lambda item: SpeakerModel.of(speakers, item[speakers], item[speakers.evidence]),
            self._group("model", model),
        )

    def segmentation(
        self, utterance: str, stage: str | None = None, model: str | None = None
    ) -> xr.Dataset:
        """Gives an utterance's best path through a mixture or a chain.

        With `model`, the states are that speaker's, and `stage` is the one that adapted them.
        """
        from .segments import by_background

        if model is None:
            made = self._find(Background, stage)
            background, states = made.product, made.product.states
        else:
            made = self._find(SpeakerModels, stage)
            speakers, background = made.product, made.product.background
            offsets = self._read(made, lambda item: item[speakers], self._group("model", model))
            states = speakers.states(offsets)
        features = background.features
        rows, text = self._read(
            made,
            lambda item: (frame_rows(features, item), item[features].text),
            self._group("utterance", utterance),
        )
        frames = labelled_frames(rows, features, "frames")
        try:
            found = by_background(frames, text, background, states)
        except UnusableError as error:
            raise InputError(f"{utterance}: {error}") from None
        return found.assign_attrs(utterance=utterance, stage=made.stage)

    def draw(
        self,
        utterance: str,
        stage: str | None = None,
        model: str | None = None,
        *,
        features: Sequence[str | int] | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> "Figure":
        """Draws a `segmentation` over the spectrogram, above some features with their lines.

        By default, it shows the first three features, for three seconds from the first speech.
        """
        from . import drawing

        segments = self.segmentation(utterance, stage, model)
        stage, group = str(segments.attrs["stage"]), self._group("utterance", utterance)
        if segments.start.isnull().any():
            raise InputError(f"the frames of {stage} have no times. Define `times` in the plugin.")
        known = segments.feature.values.tolist()
        chosen = known[:3] if features is None else np.ravel(features).tolist()
        if unknown := [each for each in chosen if each not in known]:
            hint = suggestion(unknown[0], map(str, known))
            raise InputError(f"there is no feature {unknown[0]!r}. {hint}")
        first, last = float(segments.start[0]), float(segments.end[-1])
        start = first if start is None else start
        end = min(start + SECONDS_DRAWN, last) if end is None else end
        if max(start, first) >= min(end, last):
            raise InputError(f"{utterance} has speech from {first:.2f} to {last:.2f} s. Draw that.")
        title = f"{utterance}, segmented by {stage}" + (f" of {model}" if model else "")
        return drawing.draw(segments, self._spectrogram(stage, group), chosen, (start, end), title)

    def _spectrogram(self, stage: str, group: Group) -> Any:
        from .drawing import from_audio, from_cepstra

        made = StageProduct(self._run, stage, self._run.product(stage))
        cepstra = next((p for p in made.product.all_parts if isinstance(p, Cepstra)), None)
        if cepstra and not is_file(group[0].path):
            function = partial(from_cepstra, cepstra)
        else:
            function = partial(from_audio, cepstra.analysis.rate if cepstra else SPECTROGRAM_RATE)
        found = self._read(made, function, group)
        return found._replace(times=found.times + (group[0].start or 0.0))

    def _named(self, stage: str) -> str:
        if stand_in := self._run.runner.stand_ins.get(stage):
            raise InputError(f"{stage} was left out, as run.log explains. {stand_in} stood in.")
        if stage not in self._nodes:
            swept = [name for name in self if self._nodes[name].stage_name == stage]
            hint = f"Choose from: {'; '.join(swept)}." if swept else suggestion(stage, self)
            raise InputError(f"the run has no stage `{stage}`. {hint}")
        return stage

    def _find(self, kind: Any, stage: str | None) -> StageProduct[Any]:
        return find_product(self._run, kind, stage and self._named(stage))

    def _group(self, side: Side, name: str) -> Group:
        if name not in (groups := products.groups_by(self._run, side)):
            example = next(iter(groups))
            raise InputError(f"the run has no {side} {name!r}. Their ids are like {example!r}.")
        return groups[name]

    def _read(self, made: StageProduct[Any], function: Any, group: Group) -> Any:
        with self._run.as_run():
            (found,) = made.reader(function, [group])()
        if found is None:
            raise InputError(f"{made.stage} could not use {group[0].name}: see bad-files.tsv.")
        return found

    def _scores(self, stage: str) -> xr.DataArray:
        trials = self._run.corpus.trials
        scores = read_scores(self._run.folder / SYSTEM_SCORES.format(stage), trials)
        labels = {str(name): ("trial", column.to_numpy()) for name, column in trials.items()}
        return xr.DataArray(scores, labels, "trial", stage)
