"""Scoring tests on adapted speaker models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from ...cluster.errors import InputError
from ...kernels.mixture import TopScorer
from ...kernels.states import Search, States
from ..items import Collection, Item
from ..models.adaptation import Speakers
from ..models.mixtures import MixtureBackground
from ..models.searching import Searching
from ..models.vectors import EvidenceVectors, InnerProducts, ModelVectors, Supervectors
from ..products import Background, Decoder, Features, Scorer, Speech, TiledScorer
from ..stage import Input, Stage
from ..work import Work

Decoded = list[tuple[Speech, float]]  # a test's utterances, with the background's log likelihood


class SpeakerDecoders(Collection[Decoder]):
    speakers: Speakers
    search: Search

    def compute(self, item: Item) -> Decoder:
        states = self.speakers.states(item[self.speakers])
        return self.speakers.background.decoder(states, self.search)


class DecodedTests(Collection[Decoded]):
    background: Background
    search: Search

    @cached_property
    def decoder(self) -> Decoder:
        return self.background.decoder(self.background.states, self.search)

    def compute(self, item: Item) -> Decoded:
        return [*item.each(self._decode)]

    def _decode(self, item: Item) -> tuple[Speech, float]:
        speech = item[self.background.features]
        return speech, self.decoder.log_likelihood(speech)


class SeparateAlignments(TiledScorer):
    models: SpeakerDecoders
    tests: DecodedTests

    def compare(
        self,
        models: Sequence[Decoder],
        tests: Sequence[Decoded],
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> np.ndarray:
        pairs = zip(rows, columns, strict=True)
        return np.array([self._ratio(models[row], tests[column]) for row, column in pairs])

    def _ratio(self, model: Decoder, test: Decoded) -> float:
        gain = sum(model.log_likelihood(speech) - background for speech, background in test)
        return gain / self.tests.search.scale / sum(len(speech.frames) for speech, _ in test)


class SpeakerStates(Collection[States]):
    speakers: Speakers

    def compute(self, item: Item) -> States:
        return self.speakers.states(item[self.speakers])


class TestFrames(Collection[np.ndarray]):
    features: Features

    def compute(self, item: Item) -> np.ndarray:
        return self.features.pooled(item)


class TopComponents(TiledScorer):
    models: SpeakerStates
    tests: TestFrames
    search: Search
    count: int

    def compare(
        self,
        models: Sequence[States],
        tests: Sequence[np.ndarray],
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> np.ndarray:
        scorer = TopScorer(self.models.speakers.background.states, models, self.count, self.search)
        scores = np.empty(len(rows))
        for column in np.unique(columns):
            own, frames = columns == column, tests[column]
            scores[own] = scorer.log_ratios(frames, rows[own]) / self.search.scale / len(frames)
        return scores


class ScoreStage(Searching, Stage):
    """Scores tests on speaker models."""

    models: Input[Speakers]
    """The adapted models."""
    method: Literal["shared", "separate", "cosine", "top"] = "shared"
    """The log-likelihood ratio a frame: on the background's alignment (`shared`), on each model's
    own (`separate`), or on a GMM's `top` components. Or the `cosine` of two supervectors."""
    top: int = Field(5, ge=1, le=100)
    """How many of the background's best components count in each frame."""
    cosine_relevance: PositiveFloat = 4
    """The relevance of the MAP offsets in a supervector."""

    def run(self, work: Work) -> Scorer:
        work.expect(2)
        speakers, search = self.models, self.search(self.models.evidence.search)
        evidence = replace(speakers.evidence, search=search)
        match self.method:
            case "shared":
                models = ModelVectors(speakers, search.weight_scale)
                return InnerProducts(models, EvidenceVectors(evidence, speakers.update))
            case "cosine":
                slopes = "slopes" in speakers.update
                models = Supervectors(speakers.evidence, self.cosine_relevance, slopes)
                return InnerProducts(models, replace(models, evidence=evidence))
            case "separate":
                tests = DecodedTests(speakers.background, search)
                return SeparateAlignments(SpeakerDecoders(speakers, search), tests)
            case "top":
                _require_gmm(speakers.background)
                tests = TestFrames(speakers.background.features)
                return TopComponents(SpeakerStates(speakers), tests, search, self.top)


def _require_gmm(background: Background) -> None:
    is_segmental = background.trained.address and background.states.max_duration > 1
    if is_segmental or not isinstance(background, MixtureBackground):
        raise InputError("`method: top` is for plain GMMs. Score this model with `shared`.")
