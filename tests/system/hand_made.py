"""Calibrations, voices and scores with round numbers, whose answers can be worked out by hand."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from segvox.kernels.evaluation.calibration import LengthEffects
from segvox.pipeline.system import System
from segvox.pipeline.system.calibration import Allowance, Calibration, Coverage
from segvox.pipeline.system.deciding import Decider
from segvox.pipeline.system.recordings import AudioRecord
from segvox.pipeline.system.scoring import Voice

ZT_NORMED = Path(__file__).with_name("format-2") / "compensated"

# A log ratio is 2 * score - 4. A point is a rate of false alarms, its threshold and its misses.
PLAIN = Calibration(
    system="",
    origin="your own recordings",
    speakers=50,
    targets=200,
    nontargets=3000,
    speech_seconds=(1.5, 12.0),
    weight=2.0,
    offset=-4.0,
    bounds=(-6.0, 8.0),
    cllr=0.3,
    min_cllr=0.2,
    eer=0.05,
    points=[[0.001, 4, 0.5], [0.004, 3.5, 0.4], [0.01, 3, 0.2], [0.05, 2.5, 0.1], [0.2, 1, 0]],
    is_of_raw_scores=True,
)
NO_EFFECT = LengthEffects((0, 0), (0.5, 0.5), (0, 0, 0, 0), (1, 0, 0, 0))
# Its log ratio is score + similarity - 5.
ALLOWANCE = Allowance((NO_EFFECT,) * 2, (1, 1), -5, [[0.001, 5, 0], [0.01, 3, 0], [0.1, 1, 0]])
COVERAGE = Coverage(least_band=3000, least_fit=-50, fit_deviation=2)
CAUTIOUS = replace(PLAIN, allowance=ALLOWANCE, coverage=COVERAGE, unrelated=(0.0, 1.0))


@dataclass
class ListedScores:
    """Stands in for a scorer. A raw score is listed by both names, or by the model's, or is 0."""

    listed: dict
    similarity: float = 0.0
    scorer: SimpleNamespace = field(
        default_factory=lambda: SimpleNamespace(depends_on_text=False, calibrated=False)
    )
    data: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(columns={}))

    def raw_scores(self, models, tests, rows, columns):
        pairs = [(models[r].name, tests[c].name) for r, c in zip(rows, columns, strict=True)]
        return np.array([self.listed.get(p, self.listed.get(p[0], 0)) for p in pairs], float)

    def final_scores(self, raw, seconds):
        return 10 * raw

    def similarities(self, model, test):
        return np.array([[self.similarity]])

    def with_quality(self, side):
        return side


def decider_of(scores, calibration=PLAIN, similarity=0.0):
    return Decider(ListedScores(scores, similarity), None, None, calibration)


def record(name, seconds=10.0, *, channel=1, start=None, end=None, text=""):
    return AudioRecord(f"{name}.wav", name, channel, start, end, text, seconds)


def voice(name, seconds=10.0, **quality):
    return Voice((), audio=(record(name, seconds),), name=name, quality=quality)


def crowd(count, seconds=10.0, **quality):
    return [voice("peer", seconds, **quality) for _ in range(count)]


def recalibrate(system, **changes):
    replace(PLAIN, system=system.sha256, **changes).write(system.folder)


def small_system(folder, audio):
    """A real system with ZT-norm and the plain calibration, in which three are enrolled."""
    system = System(shutil.copytree(ZT_NORMED, folder / "small"))
    system.remove("speaker")
    recalibrate(system)
    for name, files in zip(("ann", "bob", "cy"), audio["enrol"], strict=False):
        system.enrol(name, files[0])
    return system
