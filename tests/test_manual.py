"""The manual's links resolve, and its recipes, commands and Python work as they are printed."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import soundfile
from runs import command, read_rows, run_inline
from typer.main import get_command
from typer.testing import CliRunner

from segvox.cluster.workers.cluster_file import read_cluster_file
from segvox.pipeline import System, open_run
from segvox.pipeline.cli import app
from segvox.pipeline.running.job import Job
from segvox.stages.corpus.synthetic import write_corpus

RATE = 8000
ROOT = Path(__file__).parent.parent
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# What examples name and a reader would have. Checking a recipe or a command only looks for them.
READERS_FILES = [
    *["exp/diag_ubm/final.dubm", "xvector.scp", "kaldi/scores", "development.tsv"],
    *["cmudict.dict", "timit.npz", "ca.pem", "client.pem", "client.key"],
    *["ldc/sre03/doc/KEY", "ldc/sre08/trials/short2-short3.ndx"],
    *["ldc/sre08/train/male/short2.trn", "ldc/sre08/train/female/short2.trn"],
]


def text_of(page):
    return PAGES[page].read_text("utf-8")


def blocks(page, language):
    return [code for named, code in FENCED.findall(text_of(page)) if named == language]


PLUGINS_FILES = dict(
    re.findall(r"Save \w+ as `(\S+)`:\s+```\w+\n(.*?)^```", text_of("plugins"), re.S | re.M)
)
PLUGINS = [name for name in PLUGINS_FILES if name.endswith(".py")]


def commands_in(page):
    """The arguments of each `segvox` line of a code block, fenced or indented."""
    indented = re.findall(r"^    (?:.*\\\n)*.*", text_of(page), re.MULTILINE)
    code = "\n".join([*blocks(page, "sh"), *indented]).replace("\\\n", "")
    lines = re.findall(r"(?:^ *|\.venv/bin/)segvox (.*)", code, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def anchors(file):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", file.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def succeed(*arguments, cwd):
    ran = command(*arguments, cwd=cwd)
    is_an_answer = arguments[0] in ("verify", "identify", "compare") and not ran.stderr
    assert ran.returncode == 0 or is_an_answer, ran.stderr
    return ran.stdout


def typed_here(words):
    """Runs a command in this process, which saves starting one, and expands `*` as a shell does."""
    words = [str(each) for w in words for each in (sorted(Path().glob(w)) if "*" in w else [w])]
    threads = ["--workers", "1"] if words[0] == "run" else []
    ran = CliRunner().invoke(app, [*words, *threads], catch_exceptions=False)
    assert ran.exit_code == 0 or (words[0] == "verify" and "Score: " in ran.stdout), ran.output
    return ran.stdout


def run_python(page, cwd):
    code = "\n".join(blocks(page, "python"))
    ran = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True, timeout=300
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The working folder of a reader who has saved the manual's files."""
    monkeypatch.chdir(tmp_path)
    for file in map(Path, READERS_FILES):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    for name, code in PLUGINS_FILES.items():
        Path(name).write_text(code, "utf-8")
    Path("mine.yaml").write_text(blocks("recipes", "yaml")[0], "utf-8")
    Path("benchmarks").symlink_to(ROOT / "benchmarks")
    return tmp_path


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", text_of(page)):
        path, _, anchor = link.partition("#")
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_every_page():
    assert {*re.findall(r"\(docs/(\w+)\.md", text_of("README"))} == {*PAGES} - {"README"}


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "benchmarks|cluster|examples|kernels|pipeline|stages|tests"
    named = {*re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.-]*[\w/]", text_of(page))}
    assert not {name for name in named - {"stages/steps/clip.py"} if not (ROOT / name).exists()}


def test_the_page_of_settings_is_what_the_command_prints():
    cure = "segvox stages > docs/stages.md"
    assert succeed("stages", cwd=ROOT) == text_of("stages"), cure


@pytest.mark.parametrize(
    "words", [words for page in PAGES for words in commands_in(page)], ids=" ".join
)
def test_commands_are_accepted(words, desk):
    chosen, rest = get_command(app), [*words]
    while hasattr(chosen, "commands"):
        chosen = chosen.commands[rest.pop(0)]
    given = chosen.make_context("segvox", rest).params
    if "recipe" in given:
        settings, plugins = given["settings"] or (), given.get("plugin") or ()
        Job(given["recipe"], "corpus", desk, settings, plugins).graph()


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=f"{page}-{number}")
        for page in PAGES
        for number, text in enumerate(blocks(page, "yaml"), 1)
    ],
)
def test_yaml_is_accepted_and_recipes_that_need_only_audio_run(text, desk, small_corpus):
    file = desk / "example.yaml"
    is_whole = "stages:" in text
    if not (is_whole or text.startswith("class:")):  # the lines of Liu's prompted systems
        text = f"extends: study-prompted\nstages:\n{textwrap.indent(text, '  ')}"
    file.write_text(text, "utf-8")
    if text.startswith("class:"):
        read_cluster_file(file)
        return
    stages = Job(str(file), "corpus", desk, plugins=PLUGINS).graph().recipe.stages
    if is_whole and "do: read_" not in text:
        fewer = [f"{name}.states=16" for name, settings in stages.items() if "states" in settings]
        run_inline(file, small_corpus, desk / "out", *fewer, plugins=PLUGINS)
        assert np.isfinite([float(row["score"]) for row in read_rows("out/scores.tsv")]).all()


def call_of(corpus, speaker, take):
    """An utterance from each of the speaker's sessions."""
    files = sorted(corpus.glob(f"audio/{speaker}-s*-{take}.wav"))
    return np.concatenate([soundfile.read(file)[0] for file in files])


@pytest.fixture(scope="module")
def after_the_readme(small_corpus, tmp_path_factory):
    """A folder in which the README's commands were typed, and what the last one printed."""
    folder = tmp_path_factory.mktemp("reader")
    for row in read_rows(small_corpus / "utterances.tsv"):
        if row["role"] == "background":
            (speaker := folder / "voices" / row["speaker"]).mkdir(parents=True, exist_ok=True)
            shutil.copy(small_corpus / row["path"], speaker)
    for take, name in enumerate(["first-call.wav", "second-call.wav"], 1):
        soundfile.write(folder / name, call_of(small_corpus, "t02", take), RATE)
    # The system `ready` needs a download. test_create.py makes one from a file.
    typed = [words for words in commands_in("README") if not {"demo", "ready"} & {*words}]
    assert [words[0] for words in typed] == ["prepare", "run", "export", "enrol", "verify"]
    return folder, [succeed(*words, cwd=folder) for words in typed][-1]


def test_the_readme_leads_from_recordings_to_a_decision(after_the_readme, small_corpus):
    folder, answer = after_the_readme
    # So small a background favours the caller, but may do so too weakly to accept.
    assert re.match(r"[\w ]+ caller-1.\n.*natural log \+", answer)
    assert {"scores.tsv", "results.tsv", "report.html"} <= {f.name for f in folder.glob("run/*")}
    soundfile.write(stranger := folder / "stranger.wav", call_of(small_corpus, "t01", 2), RATE)
    answer = json.loads(succeed("verify", "system", "caller-1", stranger, "--json", cwd=folder))
    assert answer["accepted"] is False and answer["log_likelihood_ratio"] < 0


@pytest.fixture
def annas_folder(after_the_readme, small_corpus, tmp_path):
    """The files that the page on trained systems names, with the README's run as its own."""
    (tmp_path / "my-run").symlink_to(after_the_readme[0] / "run")
    write_corpus(tmp_path / "my-recordings", background=1, targets=12, sessions=2, digits=10)
    for name, take in {"monday": "s1-1", "tuesday": "s2-1", "unknown": "s1-2"}.items():
        shutil.copy(small_corpus / f"audio/t02-{take}.wav", tmp_path / f"{name}.wav")
    (tmp_path / "calls").symlink_to(small_corpus / "audio")
    # The call repeats enrolment speech, so that even this weak system must name her.
    samples, rate = soundfile.read(tmp_path / "monday.wav")
    side = np.resize(samples, 60 * rate)
    soundfile.write(tmp_path / "call.sph", np.stack([0 * side, side], 1), rate, format="NIST")
    return tmp_path


def test_a_trained_system_from_the_command_line(annas_folder):
    run, *others = commands_in("systems")
    assert run[:2] == ["run", "best"]
    printed = {words[0]: succeed(*words, cwd=annas_folder) for words in others}
    assert " anna." in printed["verify"] and "anna" in printed["identify"]
    assert "your own recordings" in printed["calibrate"]


def test_a_trained_system_from_python(annas_folder):
    verified, identified = run_python("systems", annas_folder).splitlines()
    assert re.match(r"(True|False|None) -?\d+\.\d+ {'speaker': 'anna'", verified)
    assert identified == "anna"


def test_a_run_from_python(small_corpus, tmp_path):
    (tmp_path / "segvox-demo").mkdir()
    (tmp_path / "segvox-demo/synthetic-corpus").symlink_to(small_corpus)
    assert re.search(r"max_duration\n1 +\d+\.\d+\n5 +\d+\.\d+", run_python("recipes", tmp_path))


@pytest.mark.parametrize(
    "page",
    [
        p
        for p in PAGES
        if blocks(p, "python")
        and p not in ("plugins", "tutorial", "workbench", "systems", "recipes")
    ],
)
def test_the_other_python_examples_run(page, after_the_readme):
    run_python(page, after_the_readme[0])


def test_the_plugins_go_from_a_dry_run_to_a_decision(desk, small_corpus):
    assert PLUGINS == ["bands.py", "clip.py", "whiten.py", "spread.py"]
    (desk / "corpus").symlink_to(small_corpus)
    for name, take in {"monday": "s1-1", "tuesday": "s2-1"}.items():
        shutil.copy(small_corpus / f"audio/t01-{take}.wav", desk / f"{name}.wav")
    planned, ran, _, _, answer = map(typed_here, commands_in("plugins")[:-1])
    assert "Nothing was computed" in planned and "not counted" not in planned
    assert "Scores of tnorm" in ran and "anna" in answer
    run = open_run("runs/three")
    background = run.utterances.index[run.utterances.role == "background"]
    white = run["white"].sel(utterance=background).compute()
    np.testing.assert_allclose(np.cov(white.T, bias=True), np.eye(12), atol=1e-3)
    np.testing.assert_allclose(white.time[:2], [0.016, 0.026])
    trial = run["tnorm"][0]
    system = System("three", PLUGINS)
    system.enrol("first", sorted(small_corpus.glob(f"audio/{trial.model.item()}-s1-*.wav")))
    found = system.verify("first", small_corpus / f"audio/{trial.test.item()}.wav").score
    assert found == pytest.approx(trial.item(), abs=1e-4)


def test_the_tutorial_and_then_the_notebook(small_corpus, tmp_path, monkeypatch):
    """Synthetic voices stand in for LibriSpeech, in its layout."""
    chapters = {"s1": "121726", "s2": "127105"}
    for file in small_corpus.glob("audio/*.wav"):
        speaker, session, take = file.stem.split("-")
        part, reader = "test" if speaker[0] == "t" else "dev", speaker.replace("t01", "121")
        folder = tmp_path / f"LibriSpeech/{part}-clean/{reader}/{chapters[session]}"
        folder.mkdir(parents=True, exist_ok=True)
        name = f"{reader}-{chapters[session]}"
        soundfile.write(folder / f"{name}-{int(take) - 1:04}.flac", *soundfile.read(file))
        (folder / f"{name}.trans.txt").write_text(f"{name}-0000 ONE TWO\n")
    monkeypatch.chdir(tmp_path)
    *_, answer = map(typed_here, commands_in("tutorial"))
    assert re.match(r"\w+ as reader-121", answer)
    means = re.findall(r"(?:False|True) +(\S+)", run_python("tutorial", tmp_path))
    assert float(means[1]) > float(means[0]) and (tmp_path / "worst-target.png").stat().st_size
    by_arrays, in_run = map(float, run_python("workbench", tmp_path).split()[-2:])
    assert by_arrays == pytest.approx(in_run, abs=1e-5)
