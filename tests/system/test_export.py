import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from runs import SMALL, command, copy_of, read_rows, run_inline, write_rows

from segvox.cluster import keys
from segvox.cluster.errors import InputError
from segvox.pipeline.graph.catalogue import recipe_names
from segvox.pipeline.graph.recipe import read_recipe
from segvox.pipeline.running.reopening import reopen
from segvox.pipeline.system import System
from segvox.pipeline.system.loading import FORMAT_VERSION
from segvox.stages import hmm
from segvox.stages.frontend import frames

# `neural` is exported in the tests of the encoder, and ready-made `vectors` cannot be.
BUILT_IN = [name for name in recipe_names() if not name.startswith(("study", "neural", "vectors"))]
FORMAT_1 = Path(__file__).with_name("format-1")
PLUGIN = """
from pathlib import Path
from segvox.stages.products import Features
from segvox.stages.stage import Input, Stage

Path(MARK).touch()

class Clipped(Features):
    source: Features

    def compute(self, item):
        speech = item[self.source]
        return speech._replace(frames=speech.frames.clip(-5, 5))

class Clip(Stage):
    features: Input[Features]

    def run(self, work) -> Features:
        return Clipped(self.features)
"""


def small(recipe):
    sizes = {"kmeans": "states=12", "codebooks": "size=16", "speaker_gmms": "states=4"}
    sizes |= {"augment": "copies=1", "ivectors": "dimensions=8"}
    stages = read_recipe(recipe).stages.items()
    return [f"{name}.{sizes[stage['do']]}" for name, stage in stages if stage["do"] in sizes]


def gmm_with(stages):
    return f"extends: gmm\nstages:\n  seed: {{states: 8}}\n{stages}\n"


def check_against_the_run(out, corpus, *, name=None, by=None, plugins=()):
    """Two speakers' trials, in a system that has been moved and whose run is gone."""
    folder = System.export(out, out.with_name("exported"), name).folder
    expected = read_rows(out / (f"scores/{name}.tsv" if name else "scores.tsv"))
    shutil.rmtree(out)
    folder, rows = folder.rename(out.with_name("moved")), read_rows(corpus / "utterances.tsv")
    for file in filter(Path.is_file, folder.rglob("*")):
        content = file.read_bytes()
        assert plugins or str(out.parent.parent).encode() not in content

    def said(own):
        labels = {by: own[0][by]} if by else None
        files, texts = [corpus / row["path"] for row in own], [row["text"] for row in own]
        return {"audio": files, "text": texts, "labels": labels}

    for speaker in (speakers := sorted({trial["model"] for trial in expected})[:2]):
        own = [row for row in rows if (row["speaker"], row["role"]) == (speaker, "enrol")]
        System(folder, plugins).enrol(speaker, **said(own))
    system, trials = System(folder, plugins), [t for t in expected if t["model"] in speakers]
    assert len({trial["score"] for trial in trials}) >= 8
    for trial in trials:
        test = said([row for row in rows if row["utterance"] == trial["test"]])
        score = pytest.approx(float(trial["score"]), abs=1e-5, rel=1e-7)
        assert system.verify(trial["model"], **test).score == score
    assert {m.speaker: m.score for m in system.identify(**test).ranking}[trial["model"]] == score
    return system


@pytest.mark.parametrize("recipe", BUILT_IN)
def test_every_built_in_recipe_verifies_as_it_scored(recipe, small_corpus, tmp_path):
    run_inline(recipe, small_corpus, tmp_path / "out", *small(recipe))
    system = check_against_the_run(tmp_path / "out", small_corpus)
    assert system.calibration.origin == "held-out background speakers"
    assert not [name for name in np.load(system.folder / "arrays.npz") if "cepstra" in name]


@pytest.mark.parametrize(
    ("stages", "options"),
    [
        ("  raw: {method: separate}\n  tnorm: {method: zt, cohort: 5}", {}),
        ("  tnorm: {method: as, top: 4, by: sex, min_cohort: 5, cohort: 7}", {"by": "sex"}),
        ("  ubm: {min_gain: 0.2, schedule: [{passes: 30}]}\n  raw: {method: top}", {"name": "raw"}),
        ("  speakers: {relevance: {sweep: [2, 8]}, passes: 2}", {"name": "tnorm,relevance=8"}),
        (
            "  iv: {do: ivectors, background: ubm, dimensions: 6}\n  lda: {do: lda, vectors: iv}\n"
            "  plda: {do: plda, vectors: lda}\n  tnorm: {scores: plda, method: s}",
            {},
        ),
    ],
)
@pytest.mark.slow
def test_other_recipes_do_too(stages, options, small_corpus, tmp_path):
    run_inline(gmm_with(stages), small_corpus, tmp_path / "out")
    check_against_the_run(tmp_path / "out", small_corpus, **options)


@pytest.mark.slow
def test_a_lexicon_travels_with_the_system(small_corpus, tmp_path):
    lexicon = Path(shutil.copy(Path(hmm.__file__).with_name("english.dict"), tmp_path))
    run_inline("hmm", small_corpus, tmp_path / "out", f"seed.lexicon={lexicon}", "ubm.gaussians=1")
    system = check_against_the_run(tmp_path / "out", small_corpus)
    lexicon.unlink()
    system, file = System(system.folder), next(small_corpus.glob("audio/*.wav"))
    with pytest.raises(InputError, match="Give --text"):
        system.identify(file)
    with pytest.raises(InputError, match="xylophone"):
        system.identify(file, text="one xylophone")


@pytest.mark.slow
def test_a_plugin_runs_only_if_the_user_names_it(small_corpus, audio, tmp_path):
    plugin, mark = tmp_path / "clip.py", tmp_path / "ran"
    plugin.write_text(PLUGIN.replace("MARK", repr(str(mark))))
    recipe = gmm_with("  clipped: {do: clip, features: mfcc}").replace("8", "8, features: clipped")
    run_inline(recipe, small_corpus, tmp_path / "out", plugins=[str(plugin)])
    folder = check_against_the_run(tmp_path / "out", small_corpus, plugins=[plugin]).folder
    mark.unlink()
    plugin.write_text(plugin.read_text() + "# changed")
    for given in ([], ["--plugin", plugin]):
        refused = command("identify", folder, audio["test"][0][0], *given)
        assert (refused.returncode, mark.exists()) == (2, False)
    copy = refused.stderr.split()[-1]
    assert command("identify", folder, audio["test"][0][0], "--plugin", copy).stdout
    assert mark.exists()


@pytest.mark.slow
def test_a_fusion_needs_one_set_of_weights(small_corpus, tmp_path):
    corpus, out = copy_of(small_corpus, tmp_path), tmp_path / "out"
    recipe = gmm_with("  fused: {do: fuse, scores: [raw, tnorm]}") + "result: fused"
    run_inline(recipe, corpus, out)
    with pytest.raises(InputError, match=r"cross-validation.*another: raw, tnorm"):
        System.export(out, tmp_path / "system")
    assert not [*tmp_path.glob("*system*"), *tmp_path.glob(".segvox*")]
    trials = read_rows(corpus / "trials.tsv")
    write_rows(corpus / "trials.tsv", trials[:12])
    write_rows(tmp_path / "development.tsv", trials[12:])
    run_inline(recipe, corpus, out, f"fused.development={tmp_path / 'development.tsv'}")
    assert not (check_against_the_run(out, corpus).folder / "files").exists()


@pytest.mark.parametrize("role", ["background", "test"])
def test_a_run_whose_corpus_has_changed_is_not_trained_again(role, small_corpus, tmp_path):
    corpus, out = copy_of(small_corpus, tmp_path), tmp_path / "out"
    run_inline("gmm", corpus, out, *SMALL)
    file = corpus / next(
        r["path"] for r in read_rows(corpus / "utterances.tsv") if r["role"] == role
    )
    content = file.read_bytes()
    file.write_bytes(content[:-200] + bytes(200))
    with pytest.raises(InputError, match="Run it again"):
        reopen(out)
    file.write_bytes(content)
    assert reopen(out)[0].scores


def test_a_background_too_small_to_calibrate_gives_scores_alone(small_corpus, audio, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    rows = read_rows(corpus / "utterances.tsv")
    kept = [*dict.fromkeys(row["speaker"] for row in rows if row["role"] == "background")][:3]
    write_rows(
        corpus / "utterances.tsv",
        [r for r in rows if r["role"] != "background" or r["speaker"] in kept],
    )
    run_inline("gmm", corpus, tmp_path / "out", *SMALL)
    system = check_against_the_run(tmp_path / "out", corpus)
    answer = system.identify(audio["test"][0])
    assert answer.speaker is answer.ranking[0].log_likelihood_ratio is None
    assert "No decision" in str(answer)
    with pytest.raises(InputError, match="segvox calibrate"):
        system.identify(audio["test"][0], false_alarms=0.1)
    system.calibrate(corpus)
    assert system.identify(audio["test"][0], false_alarms=0.1).ranking[0].log_likelihood_ratio


def test_exports_are_alike_and_replace_nothing(run, system, tmp_path):
    assert System.export(run, tmp_path / "again").sha256 == system.sha256
    with pytest.raises(InputError, match="not an empty folder"):
        System.export(run, system.folder)
    assert len(system.speakers()) == 3


@pytest.mark.slow
def test_a_wrong_call_leads_to_the_right_one(run):
    for arguments in (["--help"], [run, "--out", "x"], ["--out", "x", run]):
        done = command("export", *arguments)
        assert "segvox export system RUN --out DIR" in done.stdout + done.stderr


@pytest.mark.parametrize(
    "name", ["system.json", "arrays.npz", "calibration.json", "speakers/*.npz"]
)
def test_damage_is_named(name, system, audio):
    file = next(system.folder.glob(name))
    content = bytearray(file.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 8] = b"\xff" * 8
    file.write_bytes(content)
    with pytest.raises(InputError, match=f"{file.name} is .*damaged"):
        System(system.folder).identify(audio["test"][0])


def test_a_newer_format_is_refused(system):
    (system.folder / "system.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade segvox"):
        System(system.folder)


def test_other_keys_change_nothing_but_code_that_scores_otherwise_is_refused(
    system, audio, monkeypatch
):
    expected = system.verify("first", audio["test"][0]).score
    monkeypatch.setattr(keys, "code_name", lambda code: f"renamed {code.__qualname__}")
    later = System(system.folder)
    assert later.verify("first", audio["test"][0]).score == expected
    assert later._loaded.scoring.scorer.key != system._loaded.scoring.scorer.key
    shape = frames.shape

    def louder(*arguments):
        values, breaks = shape(*arguments)
        return 2 * values, breaks

    monkeypatch.setattr(frames, "shape", louder)
    with pytest.raises(InputError, match=r"test signal.*Use that version"):
        System(system.folder).verify("first", audio["test"][0])


@pytest.mark.parametrize("edits", ["", "some"], ids=["as released", "with edited source"])
@pytest.mark.parametrize("name", ["segments", "compensated", "chain"])
def test_systems_of_format_1_still_open(name, edits, monkeypatch):
    """If this fails, users' systems no longer open either: mend the code, not the fixture."""
    monkeypatch.setattr(keys, "edits_of", lambda module, tag: edits)
    expected = json.loads((FORMAT_1 / "expected.json").read_text())
    answer = System(FORMAT_1 / name).verify(
        "speaker", FORMAT_1 / "test.flac", text=expected["text"]
    )
    assert [answer.score, answer.log_likelihood_ratio] == pytest.approx(expected[name], abs=2e-3)


def test_using_a_system_loads_no_cluster_and_no_tables():
    script = (
        "import sys; from segvox.pipeline.system import System\n"
        "for folder in sys.argv[2:]: System(folder).identify(sys.argv[1], text='one')\n"
        "print(*{'pandas', 'dask', 'distributed', 'xarray', 'zarr'} & {*sys.modules})"
    )
    folders = filter(Path.is_dir, FORMAT_1.iterdir())
    arguments = [sys.executable, "-c", script, FORMAT_1 / "test.flac", *folders]
    assert subprocess.check_output(arguments, text=True).strip() == ""
