"""Scoring by likelihood ratios that each speaker's model works out on the test's frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...kernels.mixture import TopScorer
from ...kernels.states import Search, States
from ..items import Collection, Item
from ..products import Background, Decoder, Features, Scorer, Speech, TiledScorer
from .adaptation import SpeakerModels
from .inner_products import InnerProducts, ModelVectors, StatisticsVectors, Supervectors

Decoded = list[tuple[Speech, float]]  # a test's utterances, with the background's log likelihood


class SpeakerDecoders(Collection[Decoder], tag="speaker_decoders"):
    speakers: SpeakerModels
    search: Search

    def compute(self, item: Item) -> Decoder:
        states = self.speakers.states(item[self.speakers])
        return self.speakers.background.decoder(states, self.search)


class DecodedTests(Collection[Decoded], tag="decoded_tests"):
    background: Background
    search: Search

    def compute(self, item: Item) -> Decoded:
        return [*item.each(self._decode)]

    def _decode(self, item: Item) -> tuple[Speech, float]:
        speech = item[self.background.features]
        return speech, self.background.own_decoder(self.search).log_likelihood(speech)


class SeparateAlignments(TiledScorer, tag="separate_alignments"):
    models: SpeakerDecoders
    tests: DecodedTests

    def compare_pair(self, model: Decoder, test: Decoded) -> float:
        gain = sum(model.log_likelihood(speech) - background for speech, background in test)
        return gain / self.tests.search.scale / sum(len(speech.frames) for speech, _ in test)


class SpeakerStates(Collection[States], tag="speaker_states"):
    speakers: SpeakerModels

    def compute(self, item: Item) -> States:
        return self.speakers.states(item[self.speakers])


class TestFrames(Collection[np.ndarray], tag="test_frames"):
    features: Features

    def compute(self, item: Item) -> np.ndarray:
        return self.features.pooled(item)


class TopComponents(TiledScorer, tag="top_components"):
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


def scorer_of(
    speakers: SpeakerModels, method: str, search: Search, top: int, cosine_relevance: float
) -> Scorer:
    """The scorer that each `method` of the `score` stage stands for."""
    statistics, background = replace(speakers.evidence, search=search), speakers.background
    match method:
        case "shared":
            models = ModelVectors(speakers, search.weight_scale)
            return InnerProducts(models, StatisticsVectors(statistics, speakers.update))
        case "cosine":
            models = Supervectors(speakers.evidence, cosine_relevance, "slopes" in speakers.update)
            return InnerProducts(models, replace(models, evidence=statistics))
        case "separate":
            tests = DecodedTests(background, search)
            return SeparateAlignments(SpeakerDecoders(speakers, search), tests)
        case _:
            tests = TestFrames(background.features)
            return TopComponents(SpeakerStates(speakers), tests, search, top)
