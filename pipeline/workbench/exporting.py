"""A run's scores, features and GMM, in the formats of other toolkits."""

import re
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ...cluster.errors import InputError, suggestion
from ...stages.corpus import Corpus, read_corpus
from ...stages.corpus.score_lists import read_scores
from ...stages.corpus.speakers import column_of
from ...stages.data.rttm import Turn, rttm_lines
from ...stages.data.utterances import Utterance
from ...stages.formats.htk import HtkFeatures, write_htk
from ...stages.formats.kaldi import write_ark
from ...stages.formats.output import Output, created
from ...stages.formats.scores import TrialScore
from ...stages.frontend.frames import Frames, SpeechStretches
from ...stages.hmm.alignment import textgrid, tiers_in_seconds
from ...stages.hmm.background import Alignments, ChainBackground, clock_of
from ...stages.hmm.labels import Interval
from ...stages.products import Features
from ..results.folder import RunFolder
from .finding import StageProduct

Tiers = dict[str, list[Interval]]

SPEECH = "speech"  # the label of a stretch of it
KALDI_FILES, HTK_LIST = ("feats.ark", "feats.scp"), "htk.scp"


def scored_trials(
    run: Path, system: str | None, unscored: float | None
) -> tuple[Corpus, np.ndarray]:
    """The run's corpus, and a score for every one of its trials."""
    about = RunFolder(run).finished()
    files = {Path(file).stem: file for file in about["files"] if file.startswith("scores/")}
    if system and system not in files:
        raise InputError(f"{run} has no system {system}. {suggestion(system, files)}")
    if not (file := run / (files[system] if system else "scores.tsv")).exists():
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


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with created(path) as file:
        file.writelines(map(str.encode, lines))


def write_kaldi_features(output: Output, made: StageProduct[Features]) -> Path:
    """Writes one archive, and returns the path of its list."""
    ark, scp = KALDI_FILES
    frames = ((each.name, speech.frames) for each, speech in made.results(made.product))
    with output.replacing() as staging:
        write_ark(staging / ark, staging / scp, frames, listed_as=output.folder / ark)
    return output.folder / scp


def write_htk_features(output: Output, made: StageProduct[Features]) -> Path:
    """Writes a file for each utterance, and returns the path of their list."""
    milliseconds, lines = getattr(made.run.runner.graph.nodes[made.stage].stage, "shift", 10), []
    with output.replacing() as staging:
        for utterance, speech in made.results(made.product):
            file = _file_name(utterance.name, "htk")
            write_htk(staging / file, HtkFeatures(speech.frames, milliseconds / 1000))
            lines.append(f"{utterance.name} {output.folder.absolute() / file}\n")
        write_lines(staging / HTK_LIST, lines)
    return output.folder / HTK_LIST


def write_textgrids(output: Output, utterances: Iterable[tuple[str, Tiers]]) -> int:
    """Writes a TextGrid for each utterance, and returns their number."""
    n_written = 0
    with output.replacing() as staging:
        for name, tiers in utterances:
            write_lines(staging / _file_name(name, "TextGrid"), [textgrid(tiers)])
            n_written += 1
    return n_written


def aligned_tiers(made: StageProduct[ChainBackground]) -> Iterator[tuple[str, Tiers]]:
    """Each utterance's words, phones and states. Times count from the start of its file."""
    clock = clock_of(made.product.features)
    for utterance, arrays in made.results(Alignments(made.product)):
        start = utterance.start or 0.0
        span = start, start + utterance.seconds
        yield utterance.name, tiers_in_seconds(arrays, clock, *span)


def speech_tiers(made: StageProduct[Frames]) -> Iterator[tuple[str, Tiers]]:
    for utterance, stretches in _speech(made):
        start = utterance.start or 0.0
        edges = [start, *stretches.ravel().tolist(), start + utterance.seconds]
        intervals = map(Interval, edges, edges[1:], cycle(["", SPEECH]))
        yield utterance.name, {SPEECH: [each for each in intervals if each.start < each.end]}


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


def file_names(made: StageProduct[Any], suffix: str) -> list[str]:
    return [_file_name(each.name, suffix) for each in made.run.utterances]


def _file_name(utterance: str, suffix: str) -> str:
    """Escapes `/` and the like as URLs do."""
    return f"{quote(utterance, safe='')}.{suffix}"
