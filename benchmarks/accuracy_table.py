"""The table and the paired comparisons that accuracy.py writes into its page."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pages import markdown, rewrite

from segvox.kernels.evaluation.bootstrap import interval, resample
from segvox.kernels.evaluation.metrics import Costs, ErrorCurve, cllr

CUTS = (30, 12)
START = "<!-- benchmarks/accuracy.py writes from here -->"
COLUMNS = {
    "gmm": "`gmm`",
    "sgmm": "`sgmm`",
    "frames": "`sgmm`, τ = 1",
    "best": "`best`",
    "hmm": "`hmm`",
    "shmm": "`shmm`",
}
# From kaldi_baseline.py, at 8 kHz: the better of its raw and its T-normed scores.
KALDI = {"libri8k": 7.04, "telephone": 17.59, "cv16k": 10.2, "an4": 9.2, "digits8k": 0.81}
COMPARISONS = [("sgmm", "frames"), ("sgmm", "gmm"), ("best", "gmm")]


class Scores(NamedTuple):
    values: np.ndarray
    speakers: np.ndarray  # (2, trials): of the model and the test, in order of sex and name
    n_background: np.ndarray

    @property
    def is_target(self) -> np.ndarray:
        return self.speakers[0] == self.speakers[1]

    def curve(self) -> ErrorCurve:
        return ErrorCurve.of(self.values[self.is_target], self.values[~self.is_target])

    def eer(self) -> float:
        return 100 * self.curve().eer()

    def held_out(self) -> "Scores":
        """Keeps the trials among every second speaker. Defaults are chosen on the others'."""
        kept = (self.speakers % 2 == 1).all(axis=0)
        return self._replace(values=self.values[kept], speakers=self.speakers[:, kept])

    def resampled_eers(self) -> np.ndarray:
        costs = Costs(10, 1, (0.01,))
        return 100 * resample(self.values, self.is_target, self.speakers, self.curve(), costs).eer


Found = Mapping[tuple[str, int | None, str], Scores]  # by corpus, cut and column


def table(found: Found) -> str:
    heads = ["corpus", "background", "Kaldi", *COLUMNS.values(), "`best`'s Cllr, minCllr"]
    lines = [heads]
    for corpus, cut in dict.fromkeys(key[:2] for key in found):
        row = {column: found.get((corpus, cut, column)) for column in COLUMNS}
        n_background = next(int(each.n_background) for each in row.values() if each)
        kaldi = f"{KALDI[corpus]:.1f}" if corpus in KALDI and cut is None else ""
        cells = [f"{s.eer():.2f} ({s.held_out().eer():.1f})" if s else "" for s in row.values()]
        lines.append([corpus, str(n_background), kaldi, *cells, _calibration(row["best"])])
    return markdown(lines)


def _calibration(scores: Scores | None) -> str:
    if scores is None:
        return ""
    actual = cllr(scores.values[scores.is_target], scores.values[~scores.is_target])
    return f"{actual:.3f}, {scores.curve().min_cllr():.3f}"


def comparison(found: Found, first: str, second: str) -> str:
    """Averages the difference in EER over the whole corpora, on the same draws of speakers."""
    pairs = [
        (found[corpus, cut, first], found[corpus, cut, second])
        for corpus, cut, column in found
        if cut is None and column == "frames"
    ]
    mean = np.mean([one.eer() - other.eer() for one, other in pairs])
    draws = np.mean([one.resampled_eers() - other.resampled_eers() for one, other in pairs], axis=0)
    low, high = interval(draws)
    return (
        f"- {COLUMNS[first]} less {COLUMNS[second]}, over {len(pairs)} corpora: "
        f"{mean:+.2f} points [{low:+.2f}, {high:+.2f}]."
    )


def write_page(page: Path, found: Found) -> None:
    comparisons = [comparison(found, *pair) for pair in COMPARISONS]
    rewrite(page, START, "\n".join([table(found), "", *comparisons]))
