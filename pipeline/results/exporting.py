"""A run's scores, features and GMM, in the formats of other toolkits."""

import re
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

import numpy as np

from ...cluster.errors import InputError, suggestion
from ...stages.corpus import Corpus, read_corpus
from ...stages.corpus.score_lists import read_scores
from ...stages.corpus.speakers import column_of
from ...stages.data.marks import Turn, rttm_lines
from ...stages.data.utterances import Utterance, singly
from ...stages.formats.htk import HtkFeatures, write_htk
from ...stages.formats.kaldi import write_ark
from ...stages.formats.output import Output, created
from ...stages.formats.scores import TrialScore
from ...stages.frontend.frames import Frames, SpeechStretches
from ...stages.hmm.alignment import textgrid, tiers_in_seconds
from ...stages.hmm.background import Alignments, ChainBackground, clock_of
from ...stages.hmm.labels import Interval
from ...stages.items import Collection
from ...stages.products import Features
from .folder import RunFolder

if TYPE_CHECKING:
    from ..graph.runner import Runner

Product = TypeVar("Product")
Tiers = dict[str, list[Interval]]

SPEECH = "speech"  # the label of a stretch of it
UTTERANCES_AT_ONCE = 16
KALDI_FILES, HTK_LIST = ("feats.ark", "feats.scp"), "htk.scp"


def find_product(runner: "Runner", kind: type[Product], name: str | None) -> tuple[str, Product]:
    """The named stage and what it made. By default, the one of its kind nearest to the result."""
    nodes, order = runner.graph.nodes, [runner.result]
    for node in order:
        order += [source for source in nodes[node].inputs.values() if source not in order]
    made = {each: runner.products[each] for each in [*order, *nodes]}
    suited = {each: product for each, product in made.items() if isinstance(product, kind)}
    if not suited:
        raise InputError("the run has no stage that makes this. Name another run.")
    if (name := name or next(iter(suited))) not in suited:
        raise InputError(f"--stage {name} makes no such thing. {suggestion(name, suited)}")
    return name, suited[name]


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
    corpus = read_corpus(about["corpus"])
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
    """With each model's sex. If the side has a field of its own, it leaves the test's name."""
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


def usable_frames(
    runner: "Runner", stage: str, features: Features
) -> Iterator[tuple[str, np.ndarray]]:
    """Each utterance's frames, in Kaldi's order of ids."""
    return ((each.name, speech.frames) for each, speech in _usable(runner, stage, features))


def _usable(
    runner: "Runner", stage: str, collection: Collection[Product]
) -> Iterator[tuple[Utterance, Product]]:
    work = runner.work(stage)
    utterances = sorted(runner.data.utterances, key=lambda each: each.name)
    for first in range(0, len(utterances), UTTERANCES_AT_ONCE):
        batch = utterances[first : first + UTTERANCES_AT_ONCE]
        for utterance, value in zip(batch, work.values(collection, singly(batch)), strict=True):
            if value:
                yield utterance, value


def write_kaldi_features(output: Output, frames: Iterable[tuple[str, np.ndarray]]) -> Path:
    ark, scp = KALDI_FILES
    with output.replacing() as staging:
        write_ark(staging / ark, staging / scp, frames, listed_as=output.folder / ark)
    return output.folder / scp


def write_htk_features(
    output: Output, frames: Iterable[tuple[str, np.ndarray]], step: float
) -> Path:
    """Also lists the files by id."""
    lines = []
    with output.replacing() as staging:
        for name, values in frames:
            file = _file_name(name, "htk")
            write_htk(staging / file, HtkFeatures(values, step))
            lines.append(f"{name} {output.folder.absolute() / file}\n")
        write_lines(staging / HTK_LIST, lines)
    return output.folder / HTK_LIST


def write_textgrids(output: Output, utterances: Iterable[tuple[str, Tiers]]) -> int:
    """Returns how many there were."""
    n_written = 0
    with output.replacing() as staging:
        for name, tiers in utterances:
            write_lines(staging / _file_name(name, "TextGrid"), [textgrid(tiers)])
            n_written += 1
    return n_written


def aligned_tiers(
    runner: "Runner", stage: str, background: ChainBackground
) -> Iterator[tuple[str, Tiers]]:
    """Each utterance's words, phones and states. Times count from the start of its file."""
    clock = clock_of(background.features)
    for utterance, arrays in _usable(runner, stage, Alignments(background)):
        start = utterance.start or 0.0
        span = start, start + utterance.seconds
        yield utterance.name, tiers_in_seconds(arrays, clock, *span)


def speech_tiers(runner: "Runner", stage: str, frames: Frames) -> Iterator[tuple[str, Tiers]]:
    for utterance, stretches in _speech(runner, stage, frames):
        start = utterance.start or 0.0
        edges = [start, *stretches.ravel().tolist(), start + utterance.seconds]
        intervals = map(Interval, edges, edges[1:], cycle(["", SPEECH]))
        yield utterance.name, {SPEECH: [each for each in intervals if each.start < each.end]}


def write_rttm(path: Path, runner: "Runner", stage: str, frames: Frames) -> int:
    """Returns how many utterances had speech."""
    turns = {
        utterance.name: [
            Turn(utterance.channel, *ends, speaker=SPEECH) for ends in stretches.tolist()
        ]
        for utterance, stretches in _speech(runner, stage, frames)
    }
    write_lines(path, (line for name, own in turns.items() for line in rttm_lines(name, own)))
    return len(turns)


def _speech(runner: "Runner", stage: str, frames: Frames) -> Iterator[tuple[Utterance, np.ndarray]]:
    """The stretches of each utterance that has any, in seconds from the start of its file."""
    for utterance, found in _usable(runner, stage, SpeechStretches(frames)):
        if len(found["stretches"]):
            yield utterance, found["stretches"] + (utterance.start or 0.0)


def files_by_utterance(runner: "Runner", suffix: str) -> list[str]:
    return [_file_name(each.name, suffix) for each in runner.data.utterances]


def _file_name(utterance: str, suffix: str) -> str:
    """`/` and the like are written as in URLs."""
    return f"{quote(utterance, safe='')}.{suffix}"
