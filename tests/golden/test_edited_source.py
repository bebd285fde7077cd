"""A researcher edits a copy of the source, and each later process follows the edits."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from golden.entries import HERE

RECIPE = """
stages:
  mfcc: {do: features, cepstra: 8, speech: both}
  seed: {do: kmeans, features: mfcc, states: 4}
  ubm: {do: train, start: seed, schedule: [{passes: 1}]}
  speakers: {do: adapt, background: ubm}
  ratio: {do: score, models: speakers}
"""
PROGRAM = """
import json, sys
from runs import computed, run_inline
from segvox.pipeline import InputError, System

corpus, out, *earlier = sys.argv[1:]
run = run_inline("recipe.yaml", corpus, out, store="store")
found = {"computed": [*computed(run)], "scores": run.runner.scores["ratio"].tolist()}
for each in earlier:
    try:
        found[each] = System.export(each, f"{each}-after-{out}").folder.is_dir()
    except InputError as error:
        found[each] = str(error)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("edited")


@pytest.fixture(scope="module")
def runs(folder):
    """Each is made after one more edit, in the same store, and then exports the one before it."""
    for top in ("cluster", "kernels", "pipeline", "stages"):
        shutil.copytree(HERE.parents[1] / top, folder / "segvox" / top)
    (folder / "recipe.yaml").write_text(RECIPE)

    def run(*names):
        arguments = [sys.executable, "-c", PROGRAM, HERE / "corpus", *names]
        environment = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{HERE.parent}"}
        return json.loads(subprocess.check_output(arguments, cwd=folder, env=environment))

    def append(file, line):
        with (folder / "segvox" / file).open("a") as source:
            source.write(f"{line}\n")

    found = {"first": run("first")}
    append("stages/ubm/inner_products.py", "DENSE_SHARE = 0.3")
    found["scoring"] = run("scoring", "first")
    append("kernels/frontend/speech.py", "BELOW_PEAK = 10 * DECIBEL")
    found["speech"] = run("speech", "scoring")
    return found


def test_an_edit_to_scoring_keeps_the_features_and_models(runs):
    assert runs["scoring"]["computed"] == ["ratio"]
    assert runs["scoring"]["scores"] == pytest.approx(runs["first"]["scores"])


def test_an_edit_to_a_kernels_constant_remakes_all_that_depends_on_it(runs):
    assert runs["speech"]["computed"] == ["mfcc", "seed", "ubm", "ratio"]
    assert runs["speech"]["scores"] != pytest.approx(runs["first"]["scores"], rel=0.01)


def test_a_run_from_before_an_edit_still_exports(runs):
    assert runs["scoring"]["first"] is True


def test_but_not_as_a_system_that_would_give_other_scores(runs, folder):
    assert "source has changed since the run" in runs["speech"]["scoring"]
    assert not (folder / "scoring-after-speech").exists()
