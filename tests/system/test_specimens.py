"""Saved systems keep their scores, or else refuse to answer.

If a specimen fails, users' systems fail too: mend the code, and leave the specimen as it is.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from built_in_classes import subclasses
from runs import run_inline

from segvox.cluster.errors import InputError
from segvox.kernels.frontend import speech
from segvox.pipeline.system import System
from segvox.stages.catalogue import STAGE_MODULES
from segvox.stages.items import Sum, Training

SPECIMENS = Path(__file__).parent
NAMES = ["segments", "compensated", "chain"]
MOST_FILES = 35  # outside kernels/
NOTE_CALLS = """
import atexit, sys
entered = set()

def note(frame, event, _):
    module = frame.f_globals.get("__name__") or ""
    if event == "call" and module.startswith("segvox.") and module not in entered:
        while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
            frame = frame.f_back
        if not frame:  # so the call is no part of an import
            entered.add(module)

from segvox.pipeline.cli import main
atexit.register(lambda: print(*entered))
sys.setprofile(note)
main()
"""


def said(specimens):
    expected = json.loads((SPECIMENS / specimens / "expected.json").read_text())
    return {"audio": SPECIMENS / specimens / "test.flac", "text": expected["text"]}, expected


@pytest.mark.parametrize("name", NAMES)
def test_systems_of_format_2_still_open(name):
    test, expected = said("format-2")
    answer = System(SPECIMENS / "format-2" / name).verify("speaker", **test)
    assert [answer.score, answer.log_likelihood_ratio] == pytest.approx(expected[name], abs=2e-3)


@pytest.mark.parametrize("name", ["segments", "compensated"])  # which drop the pauses
def test_a_system_refuses_to_answer_once_the_code_gives_other_scores(name, monkeypatch):
    monkeypatch.setattr(speech, "BELOW_PEAK", 10 * speech.DECIBEL)
    with pytest.raises(InputError, match="the code has changed"):
        System(SPECIMENS / "format-2" / name).verify("speaker", **said("format-2")[0])


def test_a_system_of_format_1_with_a_plugin_still_opens():
    folder = SPECIMENS / "format-1-plugin"
    system = System(folder, [*folder.glob("plugins/*.py")])
    score = system.verify("speaker", SPECIMENS / "format-1/test.flac").score
    assert score == pytest.approx(0.70492, abs=2e-3)  # as the release that exported it gave


@pytest.mark.parametrize("name", NAMES)
def test_a_system_of_format_1_takes_new_speakers_beside_its_own(name, tmp_path):
    folder = shutil.copytree(SPECIMENS / "format-1" / name, tmp_path / name)
    test, expected = said("format-1")
    System(folder).enrol("new", **test)
    best, other = System(folder).identify(**test).ranking
    assert (best.speaker, other.speaker) == ("new", "speaker")
    assert best.score > other.score == pytest.approx(expected[name][0], abs=2e-3)


def test_verify_enters_no_training_code(small_corpus, audio, tmp_path):
    sizes = [f"{view}-seed.states=4" for view in ("lpcc", "low", "mfcc")]
    run_inline("best", small_corpus, tmp_path / "run", *sizes, "copies.copies=1")
    system = System.export(tmp_path / "run", tmp_path / "system")
    system.enrol("anna", audio["enrol"][0])
    words = ["verify", system.folder, "anna", audio["test"][0][0]]
    done = subprocess.run(
        [sys.executable, "-c", NOTE_CALLS, *words], capture_output=True, text=True
    )
    entered = {*done.stdout.splitlines()[-1].split()}
    training = {kind.__module__ for kind in subclasses(Training) | subclasses(Sum)}
    assert "segvox.stages.ubm.adaptation" in entered
    assert not entered & {*training, *STAGE_MODULES.values(), "segvox.stages.stage"}
    assert not [each for each in entered if re.search(r"\.(graph|running|workers|storage)\.", each)]
    assert len([each for each in entered if ".kernels." not in each]) <= MOST_FILES, sorted(entered)
