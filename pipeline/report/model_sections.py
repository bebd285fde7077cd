"""The sections on a run's trained models: which analyses apply, and what they need to be given."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from ...kernels.evaluation import analyses
from ...stages.frontend.frames import Frames
from ...stages.products import Background
from ...stages.ubm.adaptation import SpeakerModels
from ...stages.ubm.inner_products import InnerProducts, StatisticsVectors
from ...stages.work import Work
from ..graph.runner import Runner
from ..results.assessment import Assessment
from . import model_figures as figures
from .figure import SYMBOLS, Figure
from .looks import LOOKS, Look, Looks, borrowed, varied_first
from .page import Content, Listing, Section
from .score_figures import evenly
from .state_scores import score_states

MOST_DRAWN = len(LOOKS)  # models; the tables hold them all
STATES_DRAWN = 24
TESTS_TIMED = 100  # for the durations of their segments


@dataclass(frozen=True)
class Ubm:
    """A background model that one of the run's systems uses, with the speakers adapted from it."""

    name: str
    background: Background
    origin: str  # the stage that seeded it: models of one origin and size have like states
    speakers: Mapping[str, SpeakerModels]
    systems: list[str]  # those that use it, best first

    @property
    def used(self) -> np.ndarray:
        """(S,): the states that emitted any of the background and that count in a score."""
        scored = self.background.scored
        return (self.background.usage.sum(axis=1) > 0) & (True if scored is None else scored)

    def columns(self, order: int) -> slice:
        """The statics (0) or deltas (1) in a frame. Features of unknown layout are all statics."""
        features = self.background.features
        orders = features.shaping.orders if isinstance(features, Frames) else [True, False]
        width = self.background.states.n_features // sum(orders)
        return slice(width * sum(orders[:order]), width * sum(orders[: order + 1]))

    @property
    def slopes(self) -> np.ndarray:
        """(S, statics)."""
        return self.background.states.slopes[:, self.columns(0)]


def model_sections(
    runner: Runner, assessment: Assessment, work: Work, looks: Looks
) -> list[Section]:
    if not (models := _models(runner, assessment)):
        return []
    own = borrowed({model.name: model.systems for model in models[:MOST_DRAWN]}, looks)
    strips = [figure for model in models[:MOST_DRAWN] for figure in _spectrograms(model)]
    by_speaker = [found for found in _by_speaker(models, assessment, work) if found]
    first, *others = by_speaker or [[]]
    dynamics = [*_slopes(models, own), *_test_durations(runner, work, looks), *first]
    return [
        Section("Models", [*strips[:1], *_training(models, own), _parameters(models)], strips[1:]),
        Section("Dynamics", dynamics, [figure for found in others for figure in found]),
    ]


def _models(runner: Runner, assessment: Assessment) -> list[Ubm]:
    """The backgrounds that systems use, without the seeds on the way.

    Those of the best systems come first, but each swept value has one before any has two.
    """
    nodes, made = runner.graph.nodes, runner.products

    def backgrounds(name: str) -> list[str]:
        return [each for each in nodes[name].inputs.values() if isinstance(made[each], Background)]

    def origin(name: str) -> str:
        return origin(above[0]) if (above := backgrounds(name)) else name

    def used_by(name: str) -> list[str]:
        if isinstance(made[name], Background):
            return [name]
        return [found for each in nodes[name].inputs.values() for found in used_by(each)]

    users: dict[str, list[str]] = defaultdict(list)
    for result in assessment.ranked:
        for name in used_by(result.system):
            users[name].append(result.system)
    models = []
    for name in varied_first({n: [nodes[n].stage_name, *nodes[n].point.items()] for n in users}):
        speakers = {
            user: product
            for user in nodes
            if isinstance(product := made[user], SpeakerModels) and name in backgrounds(user)
        }
        models.append(Ubm(name, cast(Background, made[name]), origin(name), speakers, users[name]))
    return models


def _in_order(models: list[Ubm]) -> list[Ubm]:
    """Sorts the models as a sweep of numbers has them, whichever of them won."""
    return sorted(models, key=lambda model: (len(model.name), model.name))


def _drawn(models: list[Ubm]) -> list[Ubm]:
    return _in_order(models[:MOST_DRAWN])


def _spectrograms(model: Ubm) -> Iterator[Figure]:
    frames, background = model.background.features, model.background
    # Scaled, warped or filtered cepstra no longer stand for a spectrum.
    if isinstance(frames, Frames) and frames.shaping.statics and not frames.shaping.rasta:
        analysis = getattr(frames.cepstra, "analysis", None)
        if analysis and frames.shaping.normalise in ("none", "mean"):
            emitted = background.usage @ np.arange(1, background.usage.shape[1] + 1) * model.used
            names = background.state_names
            count = STATES_DRAWN // (1 if max(map(len, names)) <= 4 else 2)  # room for the names
            busiest = np.argsort(-emitted, kind="stable")[:count]
            chosen = {state: names[state] for state in sorted(busiest.tolist())}
            yield figures.spectrogram_figure(
                model.name, background.states, chosen, analysis, frames.shaping
            )


def _training(models: list[Ubm], looks: Looks) -> Iterator[Figure]:
    curves = {model.name: model.background.trained.arrays["curve"] for model in _drawn(models)}
    if curves := {name: curve for name, curve in curves.items() if len(curve)}:
        yield figures.training_figure(curves, {name: looks[name] for name in curves})
    usages = {model.name: model.background.usage[model.used] for model in _drawn(models)}
    if usages := {name: usage for name, usage in usages.items() if usage.shape[1] > 1}:
        own = {name: looks[name] for name in usages}
        yield figures.duration_figure(usages, "background", "At the last pass of training.", own)


def _test_durations(runner: Runner, work: Work, looks: Looks) -> Iterator[Content]:
    """Shows the durations in the tests, if systems decode those in different ways."""
    statistics = {
        name: made.tests.evidence
        for name in runner.graph.nodes
        if isinstance(made := runner.products[name], InnerProducts)
        and isinstance(made.tests, StatisticsVectors)
        and made.tests.evidence.background.states.max_duration > 1
    }
    if len({evidence.search for evidence in statistics.values()}) < 2:
        return
    tests = work.data.trials.tests
    tests = [tests[index] for index in evenly(np.arange(len(tests)), TESTS_TIMED)]
    usages = {
        name: np.sum(found, axis=0)
        for name, evidence in statistics.items()
        if (found := [each["segments"] for each in work.values(evidence, tests) if each])
    }
    if usages:
        caption = f"In a sample of {len(tests)} tests."
        own = borrowed({name: [name] for name in [*usages][:MOST_DRAWN]}, looks)
        yield figures.duration_figure(usages, "tests", caption, own)
        rows = [[name, f"{analyses.mean_duration(usage):.2f}"] for name, usage in usages.items()]
        yield Listing(caption, [["system", "mean frames in a segment"], *rows])


def _parameters(models: list[Ubm]) -> Listing:
    rows = [["model", "states", "in use", "features", "τ", "mean frames", "parameters", "adapted"]]
    for model in _in_order(models):
        states, usage = model.background.states, model.background.usage
        counts = analyses.parameter_counts(states)
        adapted = {
            sum(getattr(states, name).size for name in speakers.adapted)
            for speakers in model.speakers.values()
        }
        mean = analyses.mean_duration(usage[model.used])
        sizes = (states.n_states, usage.any(axis=1).sum(), states.n_features, states.max_duration)
        per_speaker = " or ".join(f"{count:,}" for count in sorted(adapted))
        totals = f"{mean:.2f}", f"{sum(counts.values()):,}", per_speaker
        rows.append([model.name, *(f"{size:,}" for size in sizes), *totals])
    caption = (
        "The parameters of each background, and those adapted for each speaker. τ is the most "
        "frames that a segment may have, and the mean is over the background's segments."
    )
    return Listing(caption, rows)


def _changes(model: Ubm) -> dict[str, np.ndarray]:
    deltas = model.background.states.midpoints[model.used, model.columns(1)]
    found = {f"{model.name} slopes": model.slopes[model.used], f"{model.name} delta means": deltas}
    return {name: values for name, values in found.items() if values.any()}


def _slopes(models: list[Ubm], looks: Looks) -> Iterator[Content]:
    sets = [(model, *pair) for model in _drawn(models) for pair in _changes(model).items()]
    # A model's two sets have its colour. Where there is no room for all, each model keeps one.
    kept = varied_first({name: [model.name] for model, name, _ in sets})[:MOST_DRAWN]
    if drawn := {name: values for _, name, values in sets if name in kept}:
        colours = {name: looks[model.name].colour for model, name, _ in sets}
        own = {n: Look(colours[n], symbol) for n, symbol in zip(drawn, SYMBOLS, strict=False)}
        yield figures.slope_histogram_figure(drawn, own)
        yield figures.slope_cumulative_figure(drawn, own)
    rows = []
    for name, values in (pair for model in _in_order(models) for pair in _changes(model).items()):
        shares = *analyses.slope_shares(values), analyses.slope_shares(values[:, 0])[0]
        rows.append([name, f"{values.size:,}", *(f"{share:.1%}" for share in shares)])
    caption = (
        "In the features' own units. Liu's bounds are for HTK's cepstra of the magnitude spectrum; "
        "those of the power spectrum are about twice as large."
    )
    if rows:
        header = ["values", "count", "inside ±0.05", "0.38 to 1.15", "first feature inside ±0.05"]
        yield Listing(caption, [header, *rows])


def _by_speaker(models: list[Ubm], assessment: Assessment, work: Work) -> Iterator[list[Figure]]:
    """Gives the figures of each set of speaker models whose background has slopes."""
    sloped = [(m, *pair) for m in models if m.slopes.any() for pair in m.speakers.items()]
    for model, name, speakers in sloped[:MOST_DRAWN]:
        found, slopes = [], np.abs(model.slopes).sum(axis=1)
        (first,) = work.values(speakers, work.data.trials.models[:1])
        if first and "slopes" in speakers.adapted:
            own = speakers.states(first).slopes[model.used, model.columns(0)]
            speaker = assessment.trials["model"].cat.categories[0]
            found.append(figures.speaker_slope_figure(name, speaker, model.slopes[model.used], own))
        if scores := score_states(speakers, assessment, work):
            found.append(figures.state_score_figure(name, slopes, scores))
            twin = _twin_scores(model, models, assessment, work)
            found.append(figures.binned_score_figure(name, slopes, scores, twin))
        yield found


def _twin_scores(
    model: Ubm, models: list[Ubm], assessment: Assessment, work: Work
) -> tuple[str, figures.StateScores] | None:
    """Scores the best model that has the same states, and no slopes even in its speakers."""
    shape = model.background.states.durations.shape
    for other in models:
        states = other.background.states
        is_alike = other.origin == model.origin and states.durations.shape == shape
        if is_alike and not states.slopes.any():
            for name, speakers in other.speakers.items():
                if "slopes" not in speakers.adapted:
                    scores = score_states(speakers, assessment, work)
                    return scores and (name, scores)
    return None
