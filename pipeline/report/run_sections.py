"""The report of a run: its scores' sections, its models', and how it went."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from ...cluster.urls import redact
from ...stages.engine.progress import Progress
from ..graph.runner import Runner
from ..results.assessment import Assessment
from ..results.outputs import recipe_text
from .error_figures import Variant
from .figure import COLOURS, GREY, Axis, Figure, Mark, segments
from .model_sections import model_sections
from .page import Listing, Section, Verbatim
from .score_sections import score_sections, worst_section
from .speech_section import speech_section
from .svg import shorten, text_width

ROW, GAP, WIDEST_NAME = 52, 36, 150  # pixels in the graph of stages


def run_sections(
    runner: Runner, assessment: Assessment, calibrated: Collection[str]
) -> list[Section]:
    graph = runner.graph
    variants = {
        name: Variant(node.stage_name, {k: f"{v}" for k, v in graph.swept_values(node).items()})
        for name, node in graph.nodes.items()
        if name in assessment.scores
    }
    # With a progress of its own: what the analyses read is no stage's work.
    work = runner.make_work(runner.data, runner.index, Progress("report"))
    return [
        *score_sections(assessment, calibrated=calibrated, variants=variants),
        *model_sections(runner, assessment, work),
        worst_section(assessment),
        speech_section(runner, work),
        _skipped(runner),
        _stages(runner),
        Section("Recipe", [Verbatim("As run, with every default filled in.", recipe_text(graph))]),
    ]


def graph_figure(inputs: Mapping[str, Collection[str]], notes: Mapping[str, str]) -> Figure:
    """Stages from left to right, each a column past its inputs, which `inputs` lists before it."""
    labels = {name: f"{shorten(name, WIDEST_NAME)}\n{notes[name]}" for name in inputs}
    depth: dict[str, int] = {}
    for name, sources in inputs.items():
        depth[name] = max((depth[source] + 1 for source in sources), default=0)
    sizes, x, y, half, width = Counter(depth.values()), {}, {}, {}, 0.0
    height = ROW * max(sizes.values())
    for level in sorted(sizes):
        names = [name for name in inputs if depth[name] == level]
        for name in names:
            half[name] = max(map(text_width, labels[name].split("\n"))) / 2 + 5
        widest = max(half[name] for name in names)
        for row, name in enumerate(names):
            x[name], y[name] = width + widest, height * (row + 0.5) / len(names)
        width += 2 * widest + GAP
    edges = [(source, name) for name, sources in inputs.items() for source in sources]
    ends = [x[a] + half[a] for a, _ in edges], [x[b] - half[b] for _, b in edges]
    marks = [segments(ends, ([y[a] for a, _ in edges], [y[b] for _, b in edges]), GREY)]
    marks += [Mark("text", [x[name]], [y[name]], COLOURS[0], labels[name]) for name in inputs]
    caption = "With seconds by the clock, added over a sweep. Stages may run at the same time."
    axes = Axis("", 0, width, []), Axis("", height, 0, [])
    return Figure("stages", "The graph of stages", caption, *axes, marks, (int(width), height))


def _stages(runner: Runner) -> Section:
    inputs, seconds = defaultdict(dict), defaultdict(list)
    for name, node in runner.graph.nodes.items():
        inputs[node.stage_name] |= node.inputs
        seconds[node.stage_name].append(runner.progress[name].seconds)
    notes = {
        name: f"{sum(times):.1f} s" + (f" in {len(times)}" if len(times) > 1 else "")
        for name, times in seconds.items()
    }
    rows = [["stage", "seconds", "in tasks", "computed", "reused", "remarks"]]
    for name, each in runner.progress.items():
        times = f"{each.seconds:.2f}", f"{each.task_seconds:.2f}"
        counts = f"{each.computed:,}", f"{each.reused:,}"
        rows.append([name, *times, *counts, "; ".join(each.remarks)])
    caption = "This run's work. What an earlier run left in the store was reused."
    return Section("Stages", [graph_figure(inputs, notes), Listing(caption, rows)])


def _skipped(runner: Runner) -> Section:
    rows = [[each.name, redact(each.path), reason] for each, reason in runner.bad_files()]
    listing = Listing("Also in bad-files.tsv.", [["utterance", "path", "reason"], *rows])
    return Section("Skipped files", [listing if rows else "None."])
