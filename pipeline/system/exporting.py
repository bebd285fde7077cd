"""From a finished run to a system's folder, which is tried out before it takes its name."""

import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...cluster.errors import InputError
from ...cluster.keys import PLUGIN_PREFIX, found_in
from ...cluster.plugins import source_of
from ...cluster.process_settings import one_blas_thread
from ...kernels.evaluation.fusion import Fusion
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group, Pairs
from ...stages.items import Collection, Desk, Item, Stored, Training
from ...stages.products import Scorer
from ...stages.sessions.calibration import Calibrated, calibrate
from ...stages.steps.fuse import CrossValidated, Fused
from ...stages.steps.read_scores import Listed
from ...stages.steps.read_vectors import Embeddings
from ...stages.tasks import Comparison
from ...stages.work import Work
from ..graph.nodes import Node
from ..graph.recipe import suggestion
from ..running.reopening import reopen
from ..running.runner import Runner
from .calibration import Calibration
from .files import LOCK, Tables, as_npz, changing, replace_file, sync_folder
from .manifest import ARRAYS, BACKGROUND, FORMAT_VERSION, MANIFEST, Manifest, own_version, sha256
from .memory import Held, NotingDesk, names_of, outline
from .scoring import Scoring, saved_form, speech_seconds, unheard

RECORDINGS_MEASURED = 200
TOLERANCE = 1e-4
UNPORTABLE = {
    CrossValidated: "is fused by cross-validation, with other weights for each trial. Give its "
    "`fuse` stage `weights` (run.log has their average) or `development` trials",
    Listed: "takes scores from a file, which has none for new recordings",
    Embeddings: "takes vectors that another toolkit made, and cannot make them for new recordings",
}


@dataclass(frozen=True)
class Exported:
    name: str
    plugins: list[str]  # the copies in its folder
    uncalibrated: str | None  # why, if it is


def export(run: Path, out: Path, system: str | None) -> Exported:
    if out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise InputError(
            f"--out {out} is not an empty folder. Name a new one: speakers who are enrolled in "
            "one system are of no use to another."
        )
    runner, _ = reopen(run)
    name, scorer = _chosen(runner, system)
    with one_blas_thread(), _building(out) as folder:
        manifest = _write(runner, name, scorer, folder)
        plugins = [f"plugins/{each}" for each in manifest.plugins]
        _try_out(runner, name, Scoring.load(folder, manifest, [str(folder / p) for p in plugins]))
        uncalibrated = None
        try:
            _calibration(runner, name, scorer, Manifest.read(folder)[1]).write(folder)
        except InputError as error:
            uncalibrated = str(error)
    return Exported(name, [str(out / each) for each in plugins], uncalibrated)


def _chosen(runner: Runner, name: str | None) -> tuple[str, Scorer]:
    ran = {n: runner.products[n] for n in runner.graph.nodes if n not in runner.stand_ins}
    systems = {n: made for n, made in ran.items() if isinstance(made, Scorer)}
    if name in runner.stand_ins:
        raise InputError(
            f"{name} was left out of the run, as run.log explains. In its place stood "
            f"--system {runner.stand_ins[name]}."
        )
    if (name := name or runner.result) not in systems:
        raise InputError(f"the run has no system {name}. {suggestion(name, systems)}")
    faults = {
        other: [UNPORTABLE[type(part)] for part in made.all_parts if type(part) in UNPORTABLE]
        for other, made in systems.items()
    }
    if faults[name]:
        others = ", ".join(other for other in systems if not faults[other])
        hint = f" --system can name another: {others}." if others else ""
        raise InputError(f"{name} cannot be exported: it {faults[name][0]}.{hint}")
    return name, systems[name]


@contextmanager
def _building(out: Path) -> Iterator[Path]:
    """The manifest, which makes `out` a system, arrives last."""
    is_new, folder = not out.exists(), out / f".segvox-{secrets.token_hex(8)}.partial"
    folder.mkdir(parents=True)
    try:
        yield folder
        for lock in [*folder.rglob(LOCK)]:
            lock.unlink()
        for part in sorted(folder.iterdir(), key=lambda each: each.name == MANIFEST):
            part.rename(out / part.name)
        sync_folder(out)
        sync_folder(out.absolute().parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if is_new and not any(out.iterdir()):
            out.rmdir()


def _write(runner: Runner, name: str, scorer: Scorer, folder: Path) -> Manifest:
    nodes, files = _needed(runner, name), {}
    stages = {node.stage_name: _settings(runner, node, files) for node in nodes}
    modules = [type(node.stage).__module__ for node in nodes]
    sources = dict.fromkeys(source_of(each) for each in modules if each.startswith(PLUGIN_PREFIX))
    plugins = {f"{n}-{Path(file).name}": code for n, (file, code) in enumerate(sources, 1)}
    trained, tables = _trained(runner, nodes, scorer)
    cohort, kept_tables = _cohort(runner, name, scorer)
    files |= {f"plugins/{file}": code for file, code in plugins.items()}
    files[ARRAYS] = as_npz({**tables, **kept_tables})
    files[BACKGROUND] = "\n".join(sorted(u.fingerprint for u in runner.data.background)).encode()
    manifest = Manifest(
        FORMAT_VERSION,
        own_version(),
        stages,
        nodes[-1].stage_name,
        plugins={file: sha256(code) for file, code in plugins.items()},
        files={file: sha256(content) for file, content in files.items()},
        trained=trained,
        outline=outline(scorer),
        **cohort,
    )
    for file, content in {**files, MANIFEST: _as_json(manifest)}.items():
        with changing((folder / file).parent):
            replace_file(folder / file, content)
    return manifest


def _as_json(manifest: Manifest) -> bytes:
    """With a line for each field."""
    lines = (
        f" {json.dumps(name)}: {json.dumps(value)}" for name, value in asdict(manifest).items()
    )
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _needed(runner: Runner, name: str) -> list[Node]:
    """The system's node, after those that lead to it. None is of a stage that was left out."""
    names = [name]
    for each in names:
        sources = (runner.stand_ins.get(n, n) for n in runner.graph.nodes[each].inputs.values())
        names += [source for source in sources if source not in names]
    return [node for node in runner.graph.nodes.values() if node.name in names]


def _settings(runner: Runner, node: Node, files: dict[str, bytes]) -> dict[str, Any]:
    """Adds the files that they name to `files`."""
    settings = {
        "do": runner.graph.recipe.stages[node.stage_name]["do"],
        **node.stage.model_dump(mode="json"),
    }
    for setting, stages in node.stage.inputs().items():
        sources = (runner.stand_ins.get(node.inputs[each], node.inputs[each]) for each in stages)
        ran = [runner.graph.nodes[source].stage_name for source in sources]
        settings[setting] = ran[0] if isinstance(settings[setting], str) else ran
    if isinstance(made := runner.products[node.name], Fused) and settings.get("development"):
        fit = {"weights": made.fusion.weights.tolist(), "offset": made.fusion.offset}
        return settings | fit | {"development": None}
    for setting, value in node.stage:
        if isinstance(value, Path):
            settings[setting] = f"files/{node.stage_name}.{setting}{value.suffix}"
            files[settings[setting]] = value.read_bytes()
    return settings


class NotingWork(Work):
    """Notes what a stage asks to be trained, and whose values a scorer would read."""

    def __init__(self, runner: Runner, node: str, data: Dataset) -> None:
        super().__init__(data, runner.shelves, runner.pool, runner.progress[node])
        self.kept: list[Stored] = []
        self.read: dict[tuple[Collection[Any], Group], None] = {}

    def keep(self, training: Training) -> Stored:
        self.kept.append(super().keep(training))
        return self.kept[-1]

    def scores(self, comparison: Comparison, pairs: Pairs) -> np.ndarray:
        for side, groups in ((comparison.models, pairs.models), (comparison.tests, pairs.tests)):
            self.read |= {(side, g): None for g in groups if self.data.background_speaker(g)}
        return np.arange(len(pairs), dtype=float)


def _trained(
    runner: Runner, nodes: Sequence[Node], scorer: Scorer
) -> tuple[dict[str, list[int]], Tables]:
    """Of the passes on the way to a model, only those that a stage looks at are saved."""
    numbers: dict[str, int] = {}
    asked, tables = {}, {}
    in_use = {each.key for part in scorer.all_parts for each in found_in(part.parts, Stored)}
    for node in nodes:
        work = NotingWork(runner, node.name, runner.data)
        node.stage.given({stage: runner.products[n] for stage, n in node.inputs.items()}).run(work)
        asked[node.stage_name] = [numbers.setdefault(each.key, len(numbers)) for each in work.kept]
        for stored in work.kept:
            if stored.key in in_use or "arrays" in vars(stored):
                tables[f"trained-{numbers[stored.key]}"] = [stored.arrays]
    return asked, tables


@dataclass(frozen=True)
class NotingDataset(Dataset):
    asked: set[str] = field(default_factory=set)  # the columns that were looked at

    def column(self, name: str, group: Sequence[Any]) -> str:
        self.asked.add(name)
        return super().column(name, group)


def _cohort(runner: Runner, name: str, scorer: Scorer) -> tuple[dict[str, Any], Tables]:
    """The manifest's fields on the background speakers that scoring reads, and their values."""
    data = runner.data
    read, columns = _reads(runner, name, scorer)
    with _desk(runner, scorer) as source:
        desk = NotingDesk(source)
        for collection, group in read:
            Item(desk, group).get(collection)
    # Stages ask whether there is a background at all.
    chosen = {data.background_speaker(group) for _, group in read} or {*[*data.speakers][:1]}
    speakers = {speaker: group for speaker, group in data.speakers.items() if speaker in chosen}
    utterances = [each for group in speakers.values() for each in group]
    aliases = {each.name: str(number) for number, each in enumerate(utterances)}
    memory = {(key, tuple(aliases[n] for n in names)): v for (key, names), v in desk.noted.items()}
    kept, tables = saved_form(scorer, memory)
    return {
        "cohort": {
            speaker: [aliases[u.name] for u in group] for speaker, group in speakers.items()
        },
        "columns": {c: {aliases[u.name]: data.column(c, [u]) for u in utterances} for c in columns},
        "borrowed": data.borrowed,
        "kept": kept,
    }, tables


def _reads(
    runner: Runner, name: str, scorer: Scorer
) -> tuple[list[tuple[Collection[Any], Group]], list[str]]:
    """What a trial would read of the background, under any labels, and the columns it matches."""
    data, stranger = runner.data, unheard([secrets.token_hex(8)])
    noting = NotingDataset(data.speakers, data.trials, data.columns, data.borrowed)
    work = NotingWork(runner, name, noting)
    scorer.score(work, Pairs.every([stranger], [stranger]))
    for column in (columns := sorted(noting.asked)):
        cells = {each.name: data.column(column, [each]) for each in data.background}
        for value in sorted({*cells.values()}):
            labelled = {**data.columns, column: {**cells, stranger[0].name: value}}
            work.data = replace(data, columns=labelled)
            scorer.score(work, Pairs.every([stranger], [stranger]))
    return [*work.read], columns


@contextmanager
def _desk(runner: Runner, scorer: Scorer) -> Iterator[Desk]:
    with runner.shelves.store.reader() as reader:
        yield Desk(reader, {key: runner.shelves[key] for key in scorer.reach})


def _try_out(runner: Runner, name: str, scoring: Scoring) -> None:
    """One of the run's trials, from its audio, with the model as it would be enrolled."""
    trials, bad = runner.data.trials, {each.name for each, _ in runner.bad_files()}
    for at, expected in enumerate(runner.scores[name]):
        sides = trials.models[trials.rows[at]], trials.tests[trials.columns[at]]
        if np.isfinite(expected) and bad.isdisjoint(names_of(sides[0] + sides[1])):
            break
    else:
        return
    model, test = (
        tuple(u._replace(name=f"{n} {u.name}") for u in side) for n, side in enumerate(sides)
    )
    labels = {
        column: {
            u.name: runner.data.column(column, side)
            for side, own in zip(sides, (model, test), strict=True)
            for u in own
        }
        for column in scoring.data.columns
    }
    enrolled = Held(unheard(names_of(model)), scoring.essentials(Held(model, {})))
    (found,) = scoring.score([enrolled], [Held(test, {})], labels, *np.zeros((2, 1), int))
    if not abs(found - expected) <= TOLERANCE * max(abs(expected), 1):
        raise InputError(
            f"{name} cannot be exported: on its own it gives {found:.5g} for a trial that had "
            f"{expected:.5g} in the run. One of its stages reads more than a system holds."
        )


def _calibration(runner: Runner, name: str, scorer: Scorer, system: str) -> Calibration:
    own = scorer if isinstance(scorer, Calibrated) else calibrate(runner.work(name), scorer)
    fit = own.trained.arrays
    scores = fit["scores"]
    if own is scorer:
        scores = Fusion(fit["weights"], float(fit["offset"]))(scores[:, None])
    background, parts = runner.data.background, scorer.all_parts
    with _desk(runner, scorer) as desk:
        sample = background[:: len(background) // RECORDINGS_MEASURED + 1]
        seconds = [*filter(None, (speech_seconds(parts, desk, each) for each in sample))]
    origin = "held-out background speakers"
    return Calibration.fitted(system, origin, scores, fit["speakers"], seconds)
