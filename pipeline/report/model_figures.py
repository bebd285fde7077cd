"""Figures of trained states: what they sound like, how they slope, and how long they last."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...kernels.evaluation import analyses
from ...kernels.frontend import Analysis, PostProcessing, log_spectra
from ...kernels.states import States
from .figure import BLACK, GREY, Axis, Figure, Mark, bars, file_name, linear_axis, segments
from .looks import DARK_GREY, Look, Looks, curve, in_turn, staggered
from .score_figures import NONTARGET, TARGET

FEWEST_FRAMES = 20  # for a state's own score to be drawn
SLOPE_BINS = 6
RATIO_LABEL = "log-likelihood ratio a frame"


class StateScores(NamedTuple):
    """Sums over a sample of trials, each of shape (2, S): on targets, and on non-targets."""

    ratios: np.ndarray
    frames: np.ndarray
    basis: str


def spectrogram_figure(
    model: str,
    states: States,
    chosen: Mapping[int, str],
    analysis: Analysis,
    shaping: PostProcessing,
) -> Figure:
    """The chosen states, named, side by side, each at its mean duration. Darker is louder."""
    n_statics = states.n_features // sum(shaping.orders)
    lines = [analyses.trajectory(states, state)[:, :n_statics] for state in chosen]
    hertz, decibels = log_spectra(np.concatenate(lines), analysis, shaping.level)
    quiet, loud = decibels.min(), max(decibels.max(), decibels.min() + 1)
    ends = np.cumsum([len(line) for line in lines])
    ticks = [
        (end - len(line) / 2, name)
        for end, line, name in zip(ends, lines, chosen.values(), strict=True)
    ]
    low, high = float(hertz[0]), float(hertz[-1])
    marked = [tick for tick in linear_axis("", hertz).ticks if low <= tick[0] <= high]
    relative = "" if shaping.normalise == "none" else " relative to the recording's mean spectrum"
    return Figure(
        file_name("states", model),
        f"States of {model} as spectrograms",
        f"{len(chosen)} of {states.n_states:,} states, each at its mean duration, with a column "
        f"for each frame. White to black is {loud - quiet:.0f} dB{relative}.",
        Axis("state", 0, int(ends[-1]), ticks),
        Axis("frequency (Hz)", low, high, marked),
        [segments((ends, ends), (np.full(len(ends), low), np.full(len(ends), high)), "#ffffff")],
        (960, 170),
        np.rint(255 * (loud - decibels.T[::-1]) / (loud - quiet)).astype(np.uint8),
    )


def slope_histogram_figure(values: Mapping[str, np.ndarray], looks: Looks | None = None) -> Figure:
    """How slopes or delta means spread, for each named set of them."""
    axis = linear_axis("change a frame", [-1.2, 1.2], _reach(values) * np.array([-1, 1]))
    edges, marks = np.linspace(axis.low, axis.high, 62), []
    for name, look in (looks or in_turn(values)).items():
        shares = 100 * np.histogram(values[name], edges)[0] / values[name].size
        x, y = edges.repeat(2), np.pad(shares.repeat(2), 1)
        marks += curve(x, y, look, name, staggered(x, y, look))
    y = linear_axis("share (%)", *(mark.y for mark in marks))
    caption = "Over all states in use and all static features."
    return Figure("slopes", "Slopes and delta means", caption, axis, y, marks)


def slope_cumulative_figure(values: Mapping[str, np.ndarray], looks: Looks | None = None) -> Figure:
    """The share of slopes or delta means up to each size."""
    axis = linear_axis("size of the change a frame", [0, 1.2, _reach(values)])
    sizes, bounds = np.linspace(0, axis.high, 121), [analyses.NEAR_ZERO, *analyses.TELLING]
    marks = [segments((bounds, bounds), ([0] * 3, [100] * 3), GREY)]
    for name, look in (looks or in_turn(values)).items():
        below = np.searchsorted(np.sort(np.abs(values[name]), axis=None), sizes, "right")
        shares = 100 * below / values[name].size
        marks += curve(sizes, shares, look, name, staggered(sizes, shares, look))
    caption = "The upright lines are at 0.05, 0.38 and 1.15."
    y = linear_axis("share up to this size (%)", [0, 100])
    return Figure("slopes-cumulative", "Sizes of slopes and delta means", caption, axis, y, marks)


def duration_figure(
    usages: Mapping[str, np.ndarray], speech: str, caption: str, looks: Looks | None = None
) -> Figure:
    """The durations of the segments in some speech, for each model or system."""
    marks = []
    for name, look in (looks or in_turn(usages)).items():
        usage = usages[name]
        shares, x = analyses.duration_shares(usage), np.arange(1, usage.shape[1] + 1)
        label = f"{name} (mean {analyses.mean_duration(usage):.1f})"
        if len(usages) == 1:
            marks.append(bars(np.append(x, x[-1] + 1) - 0.5, 100 * shares, look.colour, label))
        else:
            marks += curve(x, 100 * shares, look, label)
    return Figure(
        file_name("durations", speech),
        f"Durations of segments in the {speech}",
        caption,
        linear_axis("frames", *(mark.x for mark in marks), whole=True),
        linear_axis("share of segments (%)", [0], *(mark.y for mark in marks)),
        marks,
    )


def training_figure(curves: Mapping[str, np.ndarray], looks: Looks | None = None) -> Figure:
    """The background's log likelihood a frame before each pass."""
    marks = []
    for name, look in (looks or in_turn(curves)).items():
        passes, values = np.arange(1, len(curves[name]) + 1), curves[name]
        marks += curve(passes, values, look, name)
    return Figure(
        "training",
        "Training curves",
        "Before each pass's update. Different features, scales or penalties cannot be compared.",
        linear_axis("pass", *(mark.x for mark in marks), whole=True),
        linear_axis("log likelihood a frame", *curves.values()),
        marks,
    )


def speaker_slope_figure(
    model: str, speaker: str, background: np.ndarray, own: np.ndarray
) -> Figure:
    """A speaker's slopes against the background's, both (states, statics)."""
    x, y = (each.ravel()[:: 1 + own.size // 4000].astype(np.float32) for each in (background, own))
    axis = linear_axis("the background's slope", x, y)
    ends = axis.low, axis.high
    return Figure(
        file_name("speaker-slopes", model),
        f"A speaker's slopes ({model})",
        f"A point for each slope of the model {speaker}. Those on the diagonal did not move.",
        axis,
        linear_axis("the speaker's slope", x, y),
        [Mark("specks", x, y, DARK_GREY), Mark("dashes", ends, ends, BLACK)],
        (260, 260),
    )


def state_score_figure(model: str, slopes: np.ndarray, scores: StateScores) -> Figure:
    """Each state's score a frame against its summed absolute slope, `slopes` (S,)."""
    marks = []
    for row, colour, name in ((1, NONTARGET, "non-target"), (0, TARGET, "target")):
        seen = scores.frames[row] >= FEWEST_FRAMES
        ratios = scores.ratios[row, seen] / scores.frames[row, seen]
        marks.append(Mark("specks", slopes[seen], ratios, colour, name))
    return Figure(
        file_name("state-scores", model),
        f"States' scores against slope ({model})",
        f"A point for each state with {FEWEST_FRAMES} frames or more. {scores.basis}",
        linear_axis("summed absolute slope", [0], slopes),
        linear_axis(RATIO_LABEL, *(mark.y for mark in marks)),
        marks,
        (260, 260),
    )


def binned_score_figure(
    model: str, slopes: np.ndarray, scores: StateScores, twin: tuple[str, StateScores] | None
) -> Figure:
    """The same in bins of slope, beside the same states of a twin that has no slopes."""
    edges = np.quantile(slopes[scores.frames.sum(axis=0) > 0], np.linspace(0, 1, SLOPE_BINS + 1))
    x, marks = (edges[1:] + edges[:-1]) / 2, []
    classes = {"target": Look(TARGET, "square"), "non-target": Look(NONTARGET, "up")}
    for row, (name, look) in enumerate(classes.items()):
        y = analyses.binned_ratios(slopes, scores.ratios[row], scores.frames[row], edges)
        marks += curve(x, y, look, name)
        if twin:
            y = analyses.binned_ratios(slopes, twin[1].ratios[row], twin[1].frames[row], edges)
            marks.append(Mark("dashes", x, y, look.colour, f"{name}, no slopes"))
    beside = f"Dashes are the same states of {twin[0]}. " if twin else ""
    return Figure(
        file_name("binned-scores", model),
        f"Scores in bins of slope ({model})",
        f"Each bin holds as many states. {beside}{scores.basis}",
        linear_axis("summed absolute slope", [0], x),
        linear_axis(RATIO_LABEL, *(mark.y for mark in marks)),
        marks,
        (260, 260),
    )


def _reach(values: Mapping[str, np.ndarray]) -> float:
    """The size of all but each set's largest tenth."""
    return max(float(np.sort(np.abs(own), None)[-1 - own.size // 10]) for own in values.values())
