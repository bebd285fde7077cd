"""Systems that hold a plugin's computations."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from golden.entries import HERE
from runs import read_rows, run_inline

from segvox.pipeline.running.dry_run import plan, plan_as_text
from segvox.pipeline.running.job import Job
from segvox.pipeline.system import System

CORPUS = HERE / "corpus"
ENROLMENT, TEST = CORPUS / "t01-s1-1.wav", CORPUS / "t01-s2-1.wav"
PLUGIN = """
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segvox.stages import Features, File, Input, Stage, Training, Vectors

COLUMNS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}

@dataclass(frozen=True)
class Gains:
    values: np.ndarray
    limit: float

class Span(NamedTuple):
    first: int
    last: int

class Offset(Training):
    column: int

    def train(self, work):
        return {"offset": 3.0 * self.column * np.eye(9)[self.column]}

class Means(Vectors):
    kept = True
    features: Features
    offsets: dict
    others: dict

    def compute(self, item):
        mean = self.features.pooled(item).mean(axis=0)
        for name, trained in self.offsets.items():
            mean = mean + trained.arrays["offset"] * COLUMNS[name]
        gains, span, stage = (self.others[name] for name in ("gains", "span", "stage"))
        for file in (self.others["file"], self.others["text"], stage.file):
            mean = mean + np.loadtxt(file)
        mean = (mean * gains.values * stage.scale).clip(None, gains.limit)
        return {"vector": mean[span.first : span.last].astype(np.float32)}

class Average(Stage):
    features: Input[Features]
    file: File
    scale: float = 1

    def run(self, work) -> Vectors:
        offsets = {name: work.keep(Offset(COLUMNS[name])) for name in {*COLUMNS}}
        others = {
            "gains": Gains(np.arange(1, 10, dtype=np.int16), np.inf),
            "span": Span(1, 8),
            "stage": self,
            "file": self.file,
            "text": str(self.file),
            "plain": [None, True, np.float32(0.5), frozenset("ab"), (1, "a"), {3: -np.inf}],
        }
        return Means(self.features, offsets, others)

class Peek(Average):
    def run(self, work) -> Vectors:
        scale = float(work.keep(Offset(7)).arrays["offset"].sum())
        return Average.run(self.model_copy(update={"scale": scale}), work)
"""
RECIPE = """
stages:
  mfcc: {do: features, cepstra: 8, deltas: false, normalise: none, speech: both}
  vectors: {do: average, features: mfcc, file: shift.txt, scale: 2}
  cosine: {do: cosine, vectors: vectors}
"""
EXPORT = """
import sys
from segvox.pipeline.system import System

sys.modules[System.__module__].LEAST_ENROLMENT = 0  # as in conftest.py
run, out, enrolment, test = sys.argv[1:]
system = System.export(run, out)
system.enrol("anna", enrolment)
print(system.verify("anna", test).score, *{"one", "two", "three", "four", "five", "six"})
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "means.py").write_text(PLUGIN)
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    np.savetxt(tmp_path / "shift.txt", np.arange(9))
    plugins = [str(tmp_path / "means.py")]
    return Job(str(tmp_path / "recipe.yaml"), str(CORPUS), tmp_path / "run", plugins=plugins)


def score_in_a_run(job):
    run_inline(job.recipe, job.corpus, job.out, plugins=job.plugins)
    trial = read_rows(job.out / "scores.tsv")[0]
    assert (trial["model"], trial["test"]) == ("t01", TEST.stem)
    return pytest.approx(float(trial["score"]), abs=1e-5)


def test_fields_of_every_kind_survive_export(job, tmp_path):
    expected = score_in_a_run(job)
    folder = System.export(job.out, tmp_path / "system").folder.rename(tmp_path / "moved")
    shutil.rmtree(job.out)
    (tmp_path / "shift.txt").unlink()
    System(folder, job.plugins).enrol("anna", ENROLMENT)
    system = System(folder, job.plugins)
    assert system.verify("anna", TEST).score == expected
    others = system._loaded.scoring.scorer.models.vectors.others
    assert others["plain"] == [None, True, 0.5, frozenset("ab"), (1, "a"), {3: -np.inf}]
    assert others["gains"].values.dtype == np.int16
    assert isinstance(others["file"], Path) and isinstance(others["text"], str)


def test_the_order_of_a_set_changes_no_score(job, tmp_path):
    expected, orders = score_in_a_run(job), set()
    for seed in "12":
        arguments = [sys.executable, "-c", EXPORT, job.out, tmp_path / seed, ENROLMENT, TEST]
        printed = subprocess.check_output(arguments, env=os.environ | {"PYTHONHASHSEED": seed})
        score, order = printed.split(maxsplit=1)
        orders.add(order)
        assert float(score) == expected
        assert System(tmp_path / seed, job.plugins).verify("anna", TEST).score == expected
    assert len(orders) == 2


def test_a_stage_that_reads_what_it_trained_has_a_dry_run(job):
    Path(job.recipe).write_text(RECIPE.replace("average", "peek"))
    assert "cosine: is not counted" in plan_as_text(plan(job))
    assert not job.out.exists()
    score_in_a_run(job)
    assert not any(stage.computed for stage in plan(job).stages.values())
