"""A picture of an utterance: its spectrogram, its segments, and the lines that model it."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ...kernels.frontend import log_spectra
from ...stages.frontend.frames import Cepstra
from ...stages.items import Item

WINDOW_SECONDS, SHIFT_SECONDS = 0.02, 0.005
RANGE_DECIBELS = 55
PREEMPHASIS = 0.97
LINE, BOUNDARY, FRAME = "#d55e00", "#0072b2", "0.35"


class Spectrogram(NamedTuple):
    times: np.ndarray  # (T,), from the start of the utterance
    hertz: np.ndarray  # (F,)
    decibels: np.ndarray  # (T, F)
    origin: str


def from_audio(rate: int, item: Item) -> Spectrogram:
    samples = np.concatenate([*item.utterance.chunks(rate)])
    samples = np.append(samples[0], samples[1:] - PREEMPHASIS * samples[:-1])
    size, step = round(WINDOW_SECONDS * rate), round(SHIFT_SECONDS * rate)
    windows = np.lib.stride_tricks.sliding_window_view(samples, size)[::step]
    power = np.abs(np.fft.rfft(windows * np.hamming(size).astype(np.float32), 2 * size)) ** 2
    times = (np.arange(len(windows)) * step + size / 2) / rate
    hertz = np.fft.rfftfreq(2 * size, 1 / rate)
    return Spectrogram(times, hertz, 10 * np.log10(power + 1e-20), "")


def from_cepstra(cepstra: Cepstra, item: Item) -> Spectrogram:
    analysis = cepstra.analysis
    hertz, decibels = log_spectra(item[cepstra]["cepstra"], analysis)
    middles = np.arange(len(decibels)) * analysis.shift_samples + analysis.window_samples / 2
    return Spectrogram(middles / analysis.rate, hertz, decibels, ", drawn from its stored cepstra")


def draw(
    segments: xr.Dataset,
    spectrogram: Spectrogram,
    features: Sequence[Any],
    span: tuple[float, float],
    title: str,
) -> Figure:
    """Draws the part of an utterance between two times. All times count from the same start."""
    figure, axes = plt.subplots(
        1 + len(features),
        squeeze=False,
        sharex=True,
        figsize=(11, 3.2 + 1.3 * len(features)),
        height_ratios=[2.2, *[1] * len(features)],
        layout="constrained",
    )
    top, *panels = axes[:, 0]
    shown = segments.isel(segment=((segments.end > span[0]) & (segments.start < span[1])).values)
    _spectrogram(top, spectrogram, span)
    figure.suptitle(title + spectrogram.origin, parse_math=False)
    if "word" in shown:
        _words(top, shown, span)
    edges = np.union1d(shown.start.round(6), shown.end.round(6))
    for panel in axes[:, 0]:
        where = panel.get_xaxis_transform()
        strength = 0.6 if panel is top else 0.25
        panel.vlines(edges, 0, 1, transform=where, colors=BOUNDARY, linewidth=0.5, alpha=strength)
    for panel, feature in zip(panels, features, strict=True):
        _trajectory(panel, shown.sel(feature=feature), span)
        panel.set_ylabel(feature if isinstance(feature, str) else f"feature {feature}")
    axes[-1, 0].set(xlim=span, xlabel="time (s)")
    if panels:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower right", ncols=2)
    return figure


def _spectrogram(panel: Axes, spectrogram: Spectrogram, span: tuple[float, float]) -> None:
    times, hertz, decibels, _ = spectrogram
    loudest = decibels.max()
    shown = slice(max(np.searchsorted(times, span[0]) - 1, 0), np.searchsorted(times, span[1]) + 1)
    limits = {"vmin": loudest - RANGE_DECIBELS, "vmax": loudest}
    panel.pcolormesh(
        times[shown], hertz, decibels[shown].T, cmap="Greys", rasterized=True, **limits
    )
    panel.set_ylabel("frequency (Hz)")


def _words(panel: Axes, segments: xr.Dataset, span: tuple[float, float]) -> None:
    rows = zip(segments.word.values, segments.start.values, segments.end.values, strict=True)
    for word, own in groupby(rows, lambda row: row[0]):
        times = np.clip([row[1:] for row in own], *span)
        where, middle = panel.get_xaxis_transform(), (times.min() + times.max()) / 2
        panel.text(middle, 1.02, word, transform=where, ha="center", va="bottom", parse_math=False)


def _trajectory(panel: Axes, segments: xr.Dataset, span: tuple[float, float]) -> None:
    times, frames, fitted = (segments[name].to_numpy() for name in ("time", "frames", "fitted"))
    shown = (span[0] <= times) & (times <= span[1])
    panel.plot(times[shown], frames[shown], ".", color=FRAME, markersize=3.5, label="frames")
    lines = []
    columns = (segments[name].values for name in ("first_frame", "duration", "start", "end"))
    for first, duration, start, end in zip(*columns, strict=True):
        middle, reach = fitted[first : first + duration].mean(), 0.0
        if duration > 1:
            reach = (fitted[first + 1] - fitted[first]) * duration / 2
        lines.append([(start, middle - reach), (end, middle + reach)])
    panel.add_collection(LineCollection(lines, colors=LINE, linewidth=1.5, label="states' lines"))
    panel.autoscale_view()
