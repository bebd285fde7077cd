"""A plugin's front end is computed once, and may import the files beside it."""

import pickle
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from golden.entries import HERE
from runs import read_rows, run_inline

from segvox.pipeline import InputError, System, open_run
from segvox.pipeline.running.dry_run import plan
from segvox.pipeline.running.job import Job

CORPUS = HERE / "corpus"
PLUGIN = """
import tools.gains
from counting import Counted
from segvox.stages import Features, Input, Stage

class Scale(Stage):
    features: Input[Features]

    def run(self, work) -> Features:
        return Counted(self.features, tools.gains.GAIN)
"""
COUNTING = """
from segvox.stages import Features

class Counted(Features):
    {kept}
    source: Features
    gain: float

    def compute(self, item):
        from tools.gains import scaled

        with open({log!r}, "a") as log:
            print(item.utterance.name, file=log)
        speech = item[self.source]
        return {result}
"""
SCALED = "speech._replace(frames=scaled(speech.frames, self.gain))"
RECIPE = """
stages:
  mfcc: {do: features, speech: both}
  scaled: {do: scale, features: mfcc}
  seed: {do: kmeans, features: scaled, states: 4}
  ubm: {do: train, start: seed, schedule: [{passes: 2}]}
  speakers: {do: adapt, background: ubm}
  raw: {do: score, models: speakers, method: separate}
  znorm: {do: normalise, scores: raw, method: z, min_cohort: 2}
"""


def write_plugin(folder, kept="", result=SCALED):
    (folder / "code/tools").mkdir(parents=True)
    files = {
        "scale.py": PLUGIN,
        "counting.py": COUNTING.format(kept=kept, log=str(folder / "calls"), result=result),
        "tools/__init__.py": "",
        "tools/gains.py": "from .sums import scaled\nGAIN = 2\n",
        "tools/sums.py": "def scaled(frames, gain):\n    return frames * gain\n",
    }
    for name, code in files.items():
        (folder / "code" / name).write_text(code)
    return [str(folder / "code/scale.py")]


@pytest.mark.parametrize(
    ("kept", "is_once"), [("", True), ("kept = True", True), ("kept = False", False)]
)
def test_a_front_end_is_computed_once_unless_it_says_otherwise(kept, is_once, tmp_path):
    plugins, out = write_plugin(tmp_path, kept), tmp_path / "out"
    run_inline(RECIPE, CORPUS, out, plugins=plugins)
    run = open_run(out)
    np.testing.assert_array_equal(run["scaled"], 2 * run["mfcc"].values)
    np.testing.assert_array_equal(run["scaled"].time, run["mfcc"].time)
    assert (max(Counter((tmp_path / "calls").read_text().split()).values()) == 1) == is_once
    planned = plan(Job(str(tmp_path / "recipe.yaml"), str(CORPUS), out, plugins=plugins))
    assert not any(stage.computed for stage in planned.stages.values())


def test_an_edit_to_a_file_beside_it_counts(tmp_path):
    plugins, out = write_plugin(tmp_path), tmp_path / "out"
    run_inline(RECIPE, CORPUS, out, plugins=plugins)
    (tmp_path / "code/tools/sums.py").write_text("def scaled(frames, gain):\n    return -frames\n")
    with pytest.raises(InputError, match=r"`scaled`.*plugins"):
        open_run(out)["scaled"]
    run_inline(RECIPE, CORPUS, out, plugins=plugins)
    np.testing.assert_array_equal(open_run(out)["scaled"], -open_run(out)["mfcc"].values)
    assert "counting" not in sys.modules


def test_another_process_needs_none_of_its_files(tmp_path):
    plugins, out = write_plugin(tmp_path, "kept = False"), tmp_path / "out"
    run_inline(RECIPE, CORPUS, out, plugins=plugins)
    frames = open_run(out)["scaled"].data
    shutil.rmtree(tmp_path / "code")
    code = "import pickle, sys; print(abs(pickle.load(sys.stdin.buffer)).max().compute())"
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(frames))
    assert float(printed) == pytest.approx(abs(frames).max().compute())


@pytest.mark.parametrize("kept", ["", "kept = True"])
def test_a_system_holds_its_files(kept, tmp_path):
    run_inline(RECIPE, CORPUS, tmp_path / "out", plugins=write_plugin(tmp_path, kept))
    folder = System.export(tmp_path / "out", tmp_path / "system").folder
    shutil.rmtree(tmp_path / "code")
    system = System(folder, [folder / "plugins/1/scale.py"])
    trial = read_rows(tmp_path / "out/scores.tsv")[0]
    system.enrol("anna", CORPUS / f"{trial['model']}-s1-1.wav")
    found = system.verify("anna", CORPUS / f"{trial['test']}.wav").score
    assert found == pytest.approx(float(trial["score"]), abs=1e-4)


def test_a_result_that_is_no_speech_is_explained(tmp_path):
    plugins = write_plugin(tmp_path, result="speech.frames")
    with pytest.raises(InputError, match="must return Speech"):
        run_inline(RECIPE, CORPUS, tmp_path / "out", plugins=plugins)


def test_frames_that_are_not_finite_make_a_bad_file(tmp_path):
    plugins = write_plugin(tmp_path, result="speech._replace(frames=speech.frames + float('nan'))")
    with pytest.raises(InputError, match="NaN or infinite"):
        run_inline(RECIPE, CORPUS, tmp_path / "out", plugins=plugins)
    assert "NaN or infinite" in read_rows(tmp_path / "out/bad-files.tsv")[0]["reason"]
