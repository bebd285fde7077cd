"""`segvox create`, from a template that the test makes and from the package's own."""

import os

import numpy as np
import onnx
import pytest
from encoders import settings_for, write_encoder
from ready_system import CREDITS, write_template
from runs import command, read_rows, run_inline

from segvox.cluster.errors import InputError
from segvox.pipeline import System
from segvox.pipeline.system.creating import READY, create
from segvox.pipeline.system.loading import ARRAYS, Manifest, from_npz


@pytest.fixture(scope="module")
def folder(small_corpus, tmp_path_factory):
    """With a tiny model, the system exported from a run of it, and the template of that."""
    folder = tmp_path_factory.mktemp("create")
    model = write_encoder(folder / "tiny.onnx")
    run_inline("neural", small_corpus, folder / "run", *settings_for(model))
    System.export(folder / "run", folder / "exported")
    write_template(folder / "exported", folder / "template", "Synthetic voices.")
    return folder


def answer_of(system, corpus, speaker="t01"):
    system.enrol("anna", sorted(corpus.glob("audio/t01-s*-1.wav")), replace=True)
    return system.verify("anna", sorted(corpus.glob(f"audio/{speaker}-s*-2.wav")))


def test_another_export_of_the_model_gives_the_system_back(folder, small_corpus, tmp_path):
    other = onnx.load(
        write_encoder(tmp_path / "other.onnx", names=("feature", "out"), framework="")
    )
    other.producer_name = "another exporter"
    onnx.save(other, tmp_path / "other.onnx")
    create(tmp_path / "system", tmp_path / "other.onnx", folder / "template")
    found, expected = (
        answer_of(System(each), small_corpus) for each in (tmp_path / "system", folder / "exported")
    )
    assert found.log_likelihood_ratio is not None
    assert found.score == pytest.approx(expected.score, abs=1e-3)
    assert found.log_likelihood_ratio == pytest.approx(expected.log_likelihood_ratio, abs=1e-3)


@pytest.mark.parametrize("changed", [{"seed": 1}, {"sample_rate": "8000"}])
def test_another_model_is_refused_and_nothing_is_left(folder, changed, tmp_path):
    with pytest.raises(InputError, match="is not the model that the package's calibration"):
        create(tmp_path / "system", write_encoder(tmp_path / "m", **changed), folder / "template")
    assert not (tmp_path / "system").exists()


def test_a_folder_with_files_is_left_alone(folder):
    with pytest.raises(InputError, match="not an empty folder"):
        create(folder / "exported", folder / "tiny.onnx", folder / "template")


def test_the_command_refuses_a_model_that_is_not_the_packages(folder, tmp_path):
    ran = command("create", tmp_path / "system", "--model", folder / "tiny.onnx")
    assert ran.returncode == 2 and "segvox run neural" in ran.stderr


def test_the_packages_template_is_small_and_holds_no_network_or_speaker():
    manifest = Manifest.read(READY)
    tables = from_npz(manifest.content(ARRAYS))
    assert sum(file.stat().st_size for file in READY.iterdir()) < 3e6
    assert not manifest.cohort and not any("graph" in rows[0] for rows in tables.values())
    assert b"CC BY 4.0" in manifest.content(CREDITS)


def test_the_packages_template_suits_this_code(small_corpus, tmp_path, monkeypatch):
    """If this fails, make it again with benchmarks/ready_system.py."""
    monkeypatch.setattr("segvox.pipeline.system.creating.SAME_MODEL", -1)
    create(tmp_path / "system", write_encoder(tmp_path / "any.onnx", size=192))
    assert answer_of(System(tmp_path / "system"), small_corpus).log_likelihood_ratio > 0


def test_with_the_real_model_it_tells_real_speakers_apart(reference_data, tmp_path):
    if not (model := os.environ.get("SEGVOX_ENCODER")):
        pytest.skip("set SEGVOX_ENCODER to the file of the default encoder")
    create(tmp_path / "system", model)
    system, corpus = System(tmp_path / "system"), reference_data / "corpora/libri8k"
    rows = [row for row in read_rows(corpus / "utterances.tsv") if row["role"] != "background"]
    speakers = [*dict.fromkeys(row["speaker"] for row in rows)][:5]

    def audio(speaker, role):
        return [corpus / r["path"] for r in rows if (r["speaker"], r["role"]) == (speaker, role)][
            :3
        ]

    for speaker in speakers:
        system.enrol(speaker, audio(speaker, "enrol"))
    accepted = [[system.verify(a, audio(b, "test")).accepted for a in speakers] for b in speakers]
    assert (np.array(accepted, bool) == np.eye(5)).all()
