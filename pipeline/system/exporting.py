"""From a finished run to a system's folder, which is tried out before it takes its name."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...cluster.errors import InputError, suggestion
from ...cluster.plugins import copies_of
from ...cluster.process_settings import one_blas_thread
from ...kernels import voices
from ...stages.engine.memory_work import names_of
from ...stages.items import Arrays
from ...stages.products import Scorer
from ...stages.scoring.fuse import CrossValidated
from ...stages.scoring.read_scores import Listed
from ...stages.vectors.read_vectors import Embeddings
from ..graph.nodes import Node
from ..graph.runner import Runner
from ..running.reopening import reopen
from .cohort import cohort_of
from .first_calibration import first_calibration
from .loading import ARRAYS, BACKGROUND, Manifest, own_version, sha256, without_audio
from .parts import SavedParts
from .scoring import SELF_TEST, Scoring, Voice
from .system_parts import WithSavedCohort
from .writing import as_npz, building, require_empty, write_files

TOLERANCE = 1e-4
SELF_TEST_SHARE = 0.01  # of the deviation of the run's scores, by which a self-test may differ
UNPORTABLE = {
    WithSavedCohort: "uses the cohort of another system, which stays in that system. Take the "
    "stage before its normalisation, and add a `normalise` stage",
    CrossValidated: "is fused by cross-validation, with other weights for each trial. Give its "
    "`fuse` stage `weights` (run.log has their average) or `development` trials",
    Listed: "takes scores from a file, which has none for new recordings",
    Embeddings: "takes vectors that another toolkit made, and cannot make them for new recordings",
}


class Exported(NamedTuple):
    name: str
    plugins: list[str]  # the copies in its folder
    uncalibrated: str | None  # the reason, if it has no calibration


def export(run: Path, out: Path, system: str | None) -> Exported:
    """Writes a run's result, or the named system, into `out`, and calibrates it if it can."""
    require_empty(out, "Name a new --out: one system's speakers are of no use to another.")
    runner, _ = reopen(run)
    name, scorer = _chosen(runner, system)
    with one_blas_thread(), building(out) as folder:
        manifest = _write(runner, name, scorer, folder)
        plugins = [f"plugins/{each}" for each in manifest.plugins]
        _try_out(runner, name, Scoring.load(manifest, [str(folder / p) for p in plugins]))
        uncalibrated = None
        try:
            first_calibration(runner.work(name), scorer, manifest.digest).write(folder)
        except InputError as error:
            uncalibrated = str(error)
    return Exported(name, [str(out / each) for each in plugins], uncalibrated)


def _chosen(runner: Runner, name: str | None) -> tuple[str, Scorer]:
    """Finds the system to export, and refuses one that cannot score new recordings."""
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


def _write(runner: Runner, name: str, scorer: Scorer, folder: Path) -> Manifest:
    """Writes the scorer's parts, its cohort, its self-test and last the manifest."""
    nodes = _needed(runner, name)
    saved = SavedParts([each for node in nodes for _, each in node.stage if isinstance(each, Path)])
    saved.add(scorer)
    scoring = Scoring(scorer, saved.names, *cohort_of(runner, scorer))
    kept, tables = scoring.saved_form(scoring.cohort)
    signals, self_test = _self_test(runner, name, scoring)
    plugins, imported = copies_of(saved.plugins)
    files = saved.files | {f"plugins/{file}": code for file, code in (plugins | imported).items()}
    files[ARRAYS] = as_npz({**saved.tables, **tables, SELF_TEST: [signals]})
    files[BACKGROUND] = "\n".join(sorted(u.fingerprint for u in runner.data.background)).encode()
    made = {node.stage_name: saved.names.get(runner.products[node.name].key) for node in nodes}
    manifest = Manifest(
        folder=folder,
        segvox=own_version(),
        stages={node.stage_name: _settings(runner, node) for node in nodes},
        result=runner.graph.nodes[name].stage_name,
        plugins={file: sha256(code) for file, code in plugins.items()},
        files={},
        cohort={speaker: [*names_of(group)] for speaker, group in scoring.data.speakers.items()},
        columns=scoring.data.columns,
        borrowed=scoring.data.background_is_enrolment,
        kept=kept,
        parts=saved.parts,
        made={stage: part for stage, part in made.items() if part},
        self_test=self_test,
    )
    return write_files(manifest, files)


def _settings(runner: Runner, node: Node) -> dict[str, Any]:
    """Gives a stage's settings for people to read, with files' names but not their folders."""
    files = {name: value.name for name, value in node.stage if isinstance(value, Path)}
    do = runner.graph.recipe.stages[node.stage_name]["do"]
    settings = {"do": do, **node.stage.model_dump(mode="json"), **files}
    if node.stage.learn_from:
        settings["learn_from"] = node.stage.learn_from
    for setting, stages in node.stage.inputs().items():
        sources = (runner.stand_ins.get(node.inputs[each], node.inputs[each]) for each in stages)
        ran = [runner.graph.nodes[source].stage_name for source in sources]
        settings[setting] = ran[0] if isinstance(settings[setting], str) else ran
    return settings


def _self_test(runner: Runner, name: str, scoring: Scoring) -> tuple[Arrays, dict[str, Any] | None]:
    """Makes and scores synthetic speech. Faint noise shows how far rounding may move it."""
    rng = np.random.default_rng(0)
    voice = voices.Voice.draw(rng, "m")
    words = ["one", "five", "nine", "two"]
    spoken = {side: voices.say(words, voice, rng)[0] for side in ("model", "test")}
    text = next((each.text.split()[0] for each in runner.data.background if each.text), "")

    def with_noise(signals: Arrays, level: float) -> dict[str, np.ndarray]:
        return {k: v + level * rng.standard_normal(len(v), np.float32) for k, v in signals.items()}

    signals = with_noise(spoken, 1e-3)
    scores = [scoring.self_test(with_noise(signals, n), text) for n in (0, 1e-6, 1e-6, 1e-6)]
    tolerance = max(3 * np.ptp(scores), SELF_TEST_SHARE * np.nanstd(runner.scores[name]))
    about = {"text": text, "score": scores[0], "tolerance": float(tolerance)}
    return signals, about if np.isfinite(scores).all() else None


def _needed(runner: Runner, name: str) -> list[Node]:
    """Lists the nodes that lead to a system, and its own, without those that were left out."""
    names = [name]
    for each in names:
        sources = (runner.stand_ins.get(n, n) for n in runner.graph.nodes[each].inputs.values())
        names += [source for source in sources if source not in names]
    return [node for node in runner.graph.nodes.values() if node.name in names]


def _try_out(runner: Runner, name: str, scoring: Scoring) -> None:
    """Scores one of the run's trials from its audio, and refuses if the score differs."""
    trials, bad = runner.data.trials, {each.name for each, _ in runner.bad_files()}
    bad |= {each.name for each in runner.data.utterances if runner.data.column("voices", [each])}
    for at, expected in enumerate(runner.scores[name]):
        sides = trials.models[trials.rows[at]], trials.tests[trials.columns[at]]
        if np.isfinite(expected) and bad.isdisjoint(names_of(sides[0] + sides[1])):
            break
    else:
        return
    model, test = (
        Voice(
            tuple(each._replace(name=f"{number} {each.name}") for each in group),
            labels={column: runner.data.column(column, group) for column in scoring.data.columns},
        )
        for number, group in enumerate(sides)
    )
    enrolled = Voice(without_audio(names_of(model.group)), scoring.essentials(model), model.labels)
    found = scoring.score(enrolled, test)
    if not abs(found - expected) <= TOLERANCE * max(abs(expected), 1):
        raise InputError(
            f"{name} cannot be exported: on its own it gives {found:.5g} for a trial that had "
            f"{expected:.5g} in the run. If segvox's source has changed since the run, run it "
            "again. Otherwise, one of its stages reads more than a system holds."
        )
