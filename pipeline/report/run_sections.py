"""The report of a run: its scores' sections, its models', and how it went."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from ...stages.corpus import Corpus
from ...stages.engine.progress import Progress
from ..graph.runner import Runner
from ..results.assessment import Assessment
from ..results.outputs import bad_file_rows, recipe_text
from ..results.summary import error_cells
from .error_figures import Variant, system_looks
from .figure import GREY, Axis, Figure, Mark, segments
from .looks import DARK_GREY
from .model_sections import model_sections
from .page import Listing, Section, Verbatim
from .score_sections import score_sections
from .speech_section import speech_section
from .svg import shorten, text_width
from .worst_cases import worst_section

ROW, GAP, WIDEST_NAME, WIDEST_GRAPH = 58, 16, 150, 1000  # pixels in the graph of stages


def variants_of(runner: Runner) -> dict[str, Variant]:
    """Says where each system with scores lies in the sweeps."""
    graph = runner.graph
    return {
        name: Variant(node.stage_name, {k: f"{v}" for k, v in graph.swept_values(node).items()})
        for name, node in graph.nodes.items()
        if name in runner.scores
    }


def run_sections(
    runner: Runner,
    corpus: Corpus,
    assessment: Assessment,
    calibrated: Collection[str],
    timings: pd.DataFrame,
) -> list[Section]:
    variants, recipe = variants_of(runner), recipe_text(runner.graph)
    looks = system_looks(assessment, variants)
    # With a progress of its own: what the analyses read is no stage's work.
    work = runner.make_work(runner.data, runner.index, Progress("report"))
    return [
        *score_sections(assessment, calibrated=calibrated, variants=variants, looks=looks),
        *model_sections(runner, assessment, work, looks),
        worst_section(assessment, corpus),
        speech_section(runner, work),
        _skipped(runner),
        _stages(runner, timings),
        Section("Recipe", [Verbatim("As run, with every default filled in.", recipe)]),
    ]


def result_in_words(runner: Runner, assessment: Assessment) -> str:
    """Says which system is the run's result, and how it stands."""
    result, best = assessment.overall[runner.result], assessment.ranked[0]
    words = [f"The result of this run is {result.system}, whose scores are in scores.tsv."]
    if runner.result != runner.graph.result:
        words.append(f"It stands in for {runner.graph.result}, which was left out.")
    if result.system in assessment.curves:
        eer, cost = error_cells(result)
        words.append(f"Its equal error rate in percent is {eer}, and its minDCF is {cost}.")
        if best.eer_percent < result.eer_percent:
            words.append(f"The lowest rate is that of {best.system}: {error_cells(best)[0]}.")
    return " ".join(words)


def graph_figure(inputs: Mapping[str, Collection[str]], notes: Mapping[str, str]) -> Figure:
    """Stages from the top down, each below its inputs, which `inputs` lists before it."""
    labels = {name: f"{shorten(name, WIDEST_NAME)}\n{notes[name]}" for name in inputs}
    box = max(text_width(line) for label in labels.values() for line in label.split("\n")) + 10
    depth: dict[str, int] = {}
    rows = defaultdict(list)
    for name, sources in inputs.items():
        depth[name] = max((depth[source] + 1 for source in sources), default=0)
        while (len(rows[depth[name]]) + 1) * (box + GAP) > WIDEST_GRAPH:
            depth[name] += 1
        rows[depth[name]].append(name)
    width, height = max(int((box + GAP) * max(map(len, rows.values()))), 280), ROW * len(rows)
    x = {n: width * (at + 0.5) / len(row) for row in rows.values() for at, n in enumerate(row)}
    y = {name: ROW * (level + 0.5) for name, level in depth.items()}
    edges = [(source, name) for name, sources in inputs.items() for source in sources]
    across, down = (([at[a] for a, _ in edges], [at[b] for _, b in edges]) for at in (x, y))
    marks = [segments(across, down, GREY)]
    marks += [Mark("text", [x[name]], [y[name]], DARK_GREY, labels[name]) for name in inputs]
    caption = "With the seconds that each stage's tasks worked, added over a sweep."
    axes = Axis("", 0, width, []), Axis("", height, 0, [])
    return Figure("stages", "The graph of stages", caption, *axes, marks, (width, height))


def _stages(runner: Runner, timings: pd.DataFrame) -> Section:
    times = {row["stage"]: row for row in timings.to_dict("records")}
    inputs, seconds = defaultdict(dict), defaultdict(float)
    for name, node in runner.graph.nodes.items():
        inputs[node.stage_name] |= node.inputs
        seconds[node.stage_name] += times[name]["total_task_seconds"]
    notes = {name: f"{total:.1f} s" for name, total in seconds.items()}
    rows = [["stage", "seconds", "in tasks", "computed", "reused", "remarks"]]
    for name, each in runner.progress.items():
        totals = (f"{times[name][key]:.2f}" for key in ("total_seconds", "total_task_seconds"))
        counts = f"{each.computed:,}", f"{each.reused:,}"
        rows.append([name, *totals, *counts, "; ".join(each.remarks)])
    caption = (
        "Stages run side by side and wait for the same workers, so only the seconds in tasks add "
        "up. A result that several stages need is computed by one and reused by the rest."
    )
    if (timings["total_seconds"] != timings["seconds"]).any():
        caption += " The times include the earlier runs in this folder that did a stage's work."
    return Section("Stages", [graph_figure(inputs, notes), Listing(caption, rows)])


def _skipped(runner: Runner) -> Section:
    listing = Listing("Also in bad-files.tsv.", bad_file_rows(runner))
    return Section("Skipped files", [listing if runner.bad_files() else "None."])
