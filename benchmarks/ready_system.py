"""Make the back end and the calibration that `segvox create` takes from the package.

usage: ready_system.py MODEL CORPORA WORK

MODEL is the default encoder's file. CORPORA holds libri8k, an4 and digits8k, of which only the
background speakers are learnt from, so that the others can test the result. The run goes into WORK,
and the result replaces pipeline/system/ready. Run it again when the system's format, the encoder's
computation or the calibration changes.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from segvox.pipeline import System, run
from segvox.pipeline.system.creating import READY, copy_calibration
from segvox.pipeline.system.loading import ARRAYS, BACKGROUND, Manifest, from_npz
from segvox.pipeline.system.writing import as_npz, building, write_files
from segvox.stages.encoder.vectors import Encoder

RECIPE = """\
extends: neural
stages:
  encoder: {model: model.onnx}
  copies:  {copies: 2, seconds: 6}
  lda:     {copies: copies}
"""
CREDITS = "credits.txt"
CREDITS_TEXT = """\
This system's LDA and calibration were learnt from the speech below, and from copies of it through
simulated microphones, rooms, noises and codecs. They hold no audio, and no one speaker's vector.

- LibriSpeech, by V. Panayotov, G. Chen, D. Povey and S. Khudanpur, read by LibriVox volunteers.
  CC BY 4.0. https://www.openslr.org/12
- The Arabic Speech Commands Dataset, by A. Ghandoura, F. Hjabo and O. Al Dakkak. CC BY 4.0.
  https://github.com/abdulkaderghandoura/arabic-speech-commands-dataset
- The CMU Census (AN4) database, (c) 1991-2005 Carnegie Mellon University. BSD-style licence.
  https://github.com/cmusphinx/an4

The network is no part of segvox. It is 3D-Speaker's CAM++
(speech_campplus_sv_zh_en_16k-common_advanced), under the Apache License 2.0.
"""
ONE_SITTING = ("an4", "digits8k")  # whose target trials would be too easy to calibrate on


def rows_of(corpus: Path) -> pd.DataFrame:
    rows = pd.read_csv(corpus / "utterances.tsv", sep="\t", dtype=str)
    rows = rows[["utterance", "path", "speaker", "sex", "session", "role"]]
    rows["path"] = [(corpus / path).resolve() for path in rows["path"]]
    if corpus.name in ONE_SITTING:
        rows["session"] = "only"
    for column in ("utterance", "speaker"):
        rows[column] = f"{corpus.name}-" + rows[column]
    return rows


def write_corpus(corpora: Path, folder: Path) -> None:
    """A run needs some trials. They play no part in the calibration."""
    libri, *others = (rows_of(corpora / name) for name in ("libri8k", *ONE_SITTING))
    rows = pd.concat([libri, *others])
    speakers = libri.loc[libri["role"] == "enrol", "speaker"].unique()[:4]
    on_trial = libri[libri["speaker"].isin(speakers)].groupby(["speaker", "role"]).head(2)
    rows = pd.concat([rows[rows["role"] == "background"], on_trial])
    rows.to_csv(folder / "utterances.tsv", sep="\t", index=False)
    trials = [
        (model, test.utterance, "target" if model == test.speaker else "nontarget")
        for test in on_trial[on_trial["role"] == "test"].itertuples()
        for model in speakers
    ]
    table = pd.DataFrame(trials, columns=["model", "test", "label"])
    table.to_csv(folder / "trials.tsv", sep="\t", index=False)


def write_template(system: Path, template: Path, credits: str) -> None:
    """Copies an exported system without its network, and without any name or hash of its speech."""
    manifest = Manifest.read(system)
    tables = from_npz(manifest.content(ARRAYS))
    for name, part in manifest.parts.items():
        if part.get("tag") == Encoder.stable_tag:
            (form,) = tables[f"{name}.form"]
            tables[f"{name}.form"] = [{key: form[key] for key in ("probe", "probe_vector")}]
    cohort = {str(number): names for number, names in enumerate(manifest.cohort.values())}
    files = {ARRAYS: as_npz(tables), BACKGROUND: b"", CREDITS: credits.encode()}
    with building(template) as folder:
        own = write_files(replace(manifest, folder=folder, cohort=cohort), files)
        copy_calibration(manifest, own)


def main(model: Path, corpora: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    write_corpus(corpora, work)
    shutil.copy(model, work / "model.onnx")
    (work / "ready.yaml").write_text(RECIPE, "utf-8")
    run(work / "ready.yaml", corpus=work, out=work / "run", workers=1)
    shutil.rmtree(work / "system", ignore_errors=True)
    system = System.export(work / "run", work / "system")
    shutil.rmtree(READY, ignore_errors=True)
    write_template(system.folder, READY, CREDITS_TEXT)
    print(f"{READY}: {sum(file.stat().st_size for file in READY.iterdir()) / 1e6:.2f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
