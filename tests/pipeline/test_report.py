from statistics import NormalDist
from xml.etree import ElementTree

import matplotlib.figure
import numpy as np
import pytest
from browser import faults_in_browser
from trial_lists import all_against_all, scores_of

from segvox.pipeline.report import read_figures
from segvox.pipeline.report.error_figures import Variant
from segvox.pipeline.report.figure import Axis, Figure, Mark, linear_axis
from segvox.pipeline.report.page import Listing, Section, write_report
from segvox.pipeline.report.score_sections import score_sections
from segvox.pipeline.report.svg import render
from segvox.pipeline.report.worst_cases import worst_section
from segvox.pipeline.results.assessment import assess
from segvox.stages.formats.output import Output

HOSTILE = "<script>alert(1)</script>&$\\x$/../"
normal = NormalDist()


def blocks_of(scores, trials, **options):
    assessment = assess(scores, trials)
    sections = [*score_sections(assessment, **options), worst_section(assessment)]
    return [block for section in sections for block in (*section.blocks, *section.folded)]


def rows_of(blocks, words):
    return next(b.rows for b in blocks if isinstance(b, Listing) and words in b.caption)


def write(folder, scores, trials, **options):
    sections = [Section("All", blocks_of(scores, trials, **options))]
    with Output(folder, "test", ["report.html"], ["figures/*.svg"]).replacing() as staging:
        write_report(staging, HOSTILE, sections)
    return folder / "report.html"


@pytest.fixture(scope="module")
def gaussian():
    """A system whose classes lie 2 deviations apart, and one that shares half of its variance."""
    trials = all_against_all(10, 2000)
    first = scores_of(trials, 2.0)
    second = first + 2 * np.random.default_rng(1).normal(size=len(trials))
    variants = {"a": Variant("raw", {"states": "8"}), "b": Variant("raw", {"states": "4"})}
    blocks = blocks_of({"a": first, "b": second}, trials, calibrated=["a"], variants=variants)
    marks = {
        (block.name, mark.label): mark
        for block in blocks
        if isinstance(block, Figure)
        for mark in block.marks
    }
    return blocks, lambda name, label: next(
        mark for key, mark in marks.items() if key[0] == name and key[1].startswith(label)
    )


def test_gaussian_scores_draw_a_straight_det_curve(gaussian):
    line = gaussian[1]("det", "a (")
    inside = (np.abs(line.x + 1) < 1.2) & (np.abs(line.y + 1) < 1.2)
    assert inside.sum() > 50
    assert (line.x + line.y)[inside] == pytest.approx(-2, abs=0.06)


def test_figures_of_true_ratios(gaussian):
    blocks, mark = gaussian
    error = normal.cdf(-1)
    tippett, bayes = mark("tippett-a", "target"), mark("bayes-error-a", "as calibrated")
    expected = [100 * normal.cdf((2 - x * np.log(10)) / 2) for x in tippett.x]
    assert tippett.y == pytest.approx(expected, abs=1)
    assert np.interp(0, bayes.x, bayes.y) == pytest.approx(2 * error, abs=0.01)
    assert bayes.y == pytest.approx(mark("bayes-error-a", "at the best").y, abs=0.12)
    misleading = [float(cell[:-1]) / 100 for cell in rows_of(blocks, "misleading")[1][3:]]
    expected = [normal.cdf(-1 - np.log(ratio) / 2) for ratio in (1, 10, 100)]
    assert misleading == pytest.approx(2 * expected, abs=0.006)


def test_histograms_scatter_and_sweep(gaussian):
    _, mark = gaussian
    for label, mean in (("target", 2), ("non-target", -2)):
        outline = mark("scores-a", label)
        assert np.average(outline.x, weights=outline.y) == pytest.approx(mean, abs=0.05)
    assert mark("scatter-a-b", "non-target").label.endswith("r = 0.71")
    expected = [100 * normal.cdf(-1), 100 * normal.cdf(-(0.5**0.5))]
    assert mark("sweep-states", "raw").y == pytest.approx(expected[::-1], abs=0.5)  # 4, then 8


def test_a_mislabelled_speaker_tops_the_worst_cases():
    trials = all_against_all(10, 10)
    scores = scores_of(trials, 4.0)
    scores[trials["target"] & (trials["model"] == "s3")] = -20
    scores[[35, 36, 0]] = 99, np.nan, np.nan
    blocks = blocks_of({"a": scores}, trials)
    assert [row[0] for row in rows_of(blocks, "lowest target")[1:]] == ["s3"] * 10
    assert rows_of(blocks, "highest non-target")[1] == ("s0", "t35", "99")
    assert rows_of(blocks, "most misses")[1][:3] == ["s3", "10", "10"]


def test_svg_puts_points_where_the_axes_say():
    x, y = Axis("x", 0, 10, []), Axis("y", 1, -1, [])
    line = Mark("line", [0, 5, np.nan, 10, 10], [1, 0, np.nan, 0, -1])
    assert 'd="M0.0 50.0L50.0 25.0M100.0 25.0L100.0 0.0"' in render(
        Figure("f", "", "", x, y, [line], (100, 50))
    )


@pytest.mark.parametrize("values", [[], [0], [5, 5], [1e-12, 3e-12], [-1e9, 7], [1e4, 1e4 + 0.01]])
def test_axes_hold_their_values_with_distinct_ticks(values):
    axis = linear_axis("", values)
    assert all(axis.low <= value <= axis.high for value in values)
    assert 2 <= len(axis.ticks) == len({text for _, text in axis.ticks}) <= 8


def test_hostile_names_stay_text_in_page_files_and_matplotlib(tmp_path):
    trials = all_against_all(6, 4, HOSTILE)
    scores = {f"_{HOSTILE}\x07{n}": scores_of(trials, 2.0, n) for n in range(2)}
    page = write(tmp_path, scores, trials, calibrated=scores).read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    figures = read_figures(tmp_path)
    assert {file.stem for file in tmp_path.glob("figures/*.svg")} == set(figures)
    for name, figure in figures.items():
        saved = (tmp_path / f"figures/{name}.svg").read_text()
        assert not ElementTree.fromstring(saved).findall(".//{*}script")
        assert render(figure) == saved
    axes = figures["det"].draw(matplotlib.figure.Figure().add_subplot())
    assert all(text.get_text().startswith(f"_{HOSTILE}") for text in axes.get_legend().get_texts())
    with pytest.warns(UserWarning, match="Glyph 7"):
        axes.figure.savefig(tmp_path / "det.png")


@pytest.mark.parametrize("labels", [None, False, "given"])
@pytest.mark.parametrize("value", [0.0, np.nan])
def test_scores_that_say_nothing_still_give_a_page(tmp_path, labels, value):
    trials = all_against_all(6, 2)
    scores = {"flat": np.full(len(trials), value), "perfect": trials["target"].to_numpy(float)}
    if labels != "given":
        trials = trials.drop(columns="target") if labels is None else trials.assign(target=labels)
    assert "nan" not in write(tmp_path, scores, trials, calibrated=scores).read_text()


def test_an_earlier_report_leaves_no_figures_but_the_users(tmp_path):
    trials = all_against_all(6, 2)
    write(tmp_path, {"old": scores_of(trials, 2.0)}, trials)
    (tmp_path / "figures/mine.svg").write_text((tmp_path / "figures/scores-old.svg").read_text())
    write(tmp_path, {"new": scores_of(trials, 2.0)}, trials)
    left = {file.stem for file in tmp_path.glob("figures/*.svg")}
    assert left == {"det", "intervals", "scores-new", "mine"}


@pytest.mark.slow
def test_forty_systems_in_a_browser(tmp_path):
    trials = all_against_all(50, 10, HOSTILE)
    variants = {
        f"tnorm[background.states={states},speakers.relevance={relevance}]": Variant(
            "tnorm", {"background.states": f"{states}", "speakers.relevance": f"{relevance}"}
        )
        for states in range(100, 900, 100)
        for relevance in (0, 2, 4, 8, "W" * 30)
    }
    scores = {name: scores_of(trials, 2 + n / 20, n) for n, name in enumerate(variants)}
    page = write(tmp_path, scores, trials, calibrated=scores, variants=variants)
    assert page.stat().st_size < 3e6  # nothing on the page grows with more trials than these
    assert faults_in_browser(page) == []
