"""A run's scores, features and GMM, in the formats of other toolkits."""

import fnmatch
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...cluster.errors import InputError, suggestion
from ...stages.corpus import Corpus, read_corpus
from ...stages.corpus.score_lists import read_scores
from ...stages.corpus.speakers import column_of
from ...stages.data.rttm import Turn, rttm_lines
from ...stages.data.utterances import Utterance
from ...stages.formats.htk import HtkFeatures, write_htk
from ...stages.formats.scores import TrialScore
from ...stages.frontend.frames import Frames, SpeechStretches
from ...stages.hmm.alignment import tiers_in_seconds
from ...stages.hmm.background import Alignments, ChainBackground, clock_of
from ...stages.products import Features
from ..results.folder import SCORES, SYSTEM_SCORES, RunFolder
from .finding import StageProduct
from .writers import SPEECH, Target, Tiers, file_name_of, tier_of, write_lines

HTK_LIST = "htk.scp"


def scored_trials(
    run: Path, system: str | None, unscored: float | None
) -> tuple[Corpus, np.ndarray]:
    """The run's corpus, and a score for every one of its trials."""
    about = RunFolder(run).finished()
    listed = fnmatch.filter(about["files"], SYSTEM_SCORES.format("*"))
    files = {Path(file).stem: file for file in listed}
    if system and system not in files:
        raise InputError(f"{run} has no system {system}. {suggestion(system, files)}")
    if not (file := run / (files[system] if system else SCORES)).exists():
        raise InputError(f"{run} has no scores yet. Finish the run first.")
    corpus = read_corpus(about["corpus"], needs_audio=False)
    scores = read_scores(file, corpus.trials)
    if (missing := np.isnan(scores)).any() and unscored is None:
        raise InputError(
            f"{file} has no score for {missing.sum():,} of the trials, and these formats need one "
            "for each. Say which to give them, such as --unscored -99."
        )
    return corpus, np.where(missing, unscored or 0.0, scores)


def plain_results(corpus: Corpus, scores: np.ndarray) -> Iterator[TrialScore]:
    return map(TrialScore, corpus.trials["model"], corpus.trials["test"], scores.tolist())


def nist_results(corpus: Corpus, scores: np.ndarray, *, with_side: bool) -> Iterator[TrialScore]:
    """Adds each model's sex. If the side has a field of its own, it leaves the test's name."""
    sexes = dict(zip(corpus.models, column_of(corpus, "model", "sex"), strict=True))
    if unknown := [model for model, sex in sexes.items() if sex not in ("m", "f")]:
        raise InputError(
            f"NIST's lines give each model's sex, which is not known for {len(unknown):,}, such "
            f"as {unknown[0]}. Fill in the `sex` column of their utterances."
        )
    channels = corpus.utterances["channel"].to_dict()
    segments = {}
    for test, utterances in corpus.tests.items():
        side = chr(ord("a") + max(channels[utterances[0]], 0))
        segment = re.sub(f"(?i)(?<=.)[-_:]{re.escape(side)}$", "", test) if with_side else test
        segments[test] = segment, side
    for model, test, score, *_ in plain_results(corpus, scores):
        yield TrialScore(model, segments[test][0], score, sexes[model], segments[test][1])


def write_htk_features(target: Target, made: StageProduct[Features]) -> int:
    """Writes a file for each utterance and their list, and returns their number."""
    shift, lines = _shift_of(made), []
    with target.replacing(HTK_LIST, *(file_name_of(each, "htk") for each in made.names)) as staging:
        for utterance, speech in made.results(made.product):
            file = file_name_of(utterance.name, "htk")
            write_htk(staging / file, HtkFeatures(speech.frames, shift))
            lines.append(f"{utterance.name} {target.folder.absolute() / file}\n")
        write_lines(staging / HTK_LIST, lines)
    return len(lines)


def _shift_of(made: StageProduct[Features]) -> float:
    """In seconds. A plugin's features have that of the frames they start from, or their setting."""
    if frames := next((part for part in made.product.all_parts if isinstance(part, Frames)), None):
        return frames.timing[0]
    return getattr(made.run.runner.graph.nodes[made.stage].stage, "shift", 10) / 1000


def aligned_tiers(made: StageProduct[ChainBackground]) -> Iterator[tuple[str, Tiers]]:
    """Each utterance's words, phones and states. Times count from the start of its file."""
    clock = clock_of(made.product.features)
    for utterance, arrays in made.results(Alignments(made.product)):
        yield utterance.name, tiers_in_seconds(arrays, clock, *_span(utterance))


def speech_tiers(made: StageProduct[Frames]) -> Iterator[tuple[str, Tiers]]:
    for utterance, stretches in _speech(made):
        yield utterance.name, {SPEECH: tier_of(stretches.ravel().tolist(), *_span(utterance))}


def write_rttm(path: Path, made: StageProduct[Frames]) -> int:
    """Writes the stretches of speech, and returns the number of utterances that have any."""
    turns = {
        each.name: [Turn(each.channel, *ends, speaker=SPEECH) for ends in stretches.tolist()]
        for each, stretches in _speech(made)
    }
    write_lines(path, (line for name, own in turns.items() for line in rttm_lines(name, own)))
    return len(turns)


def _speech(made: StageProduct[Frames]) -> Iterator[tuple[Utterance, np.ndarray]]:
    """The stretches of each utterance that has any, in seconds from the start of its file."""
    for utterance, found in made.results(SpeechStretches(made.product)):
        if len(found["stretches"]):
            yield utterance, found["stretches"] + (utterance.start or 0.0)


def _span(utterance: Utterance) -> tuple[float, float]:
    return (start := utterance.start or 0.0), start + utterance.seconds
