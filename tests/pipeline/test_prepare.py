import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from runs import SMALL, command, read_rows, run_inline
from source_trees import SPEAKERS, TAKES, Trees
from typer.testing import CliRunner

from segvox.cluster.errors import InputError
from segvox.pipeline.cli import app
from segvox.stages.corpus import read_corpus
from segvox.stages.formats.kaldi import write_ark


@pytest.fixture
def trees(small_corpus, tmp_path):
    return Trees(small_corpus, tmp_path)


@pytest.fixture
def prepare(tmp_path):
    """Gives the corpus, and what was printed."""

    def call(*arguments):
        words = ["prepare", *map(str, arguments), "--out", str(tmp_path / "corpus")]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return read_corpus(tmp_path / "corpus"), result.output

    return call


def speakers(corpus, role):
    return set(corpus.utterances.query("role == @role")["speaker"])


def assert_labels_match_the_voices(corpus, trees):
    rows = corpus.utterances
    voice = {name: trees.voices[row.path][max(row.channel, 0)] for name, row in rows.iterrows()}
    for model, test, target in corpus.trials[["model", "test", "target"]].to_numpy():
        (claimed,) = {voice[name] for name in corpus.models[model]}
        (heard,) = {voice[name] for name in corpus.tests[test]}
        assert target == (claimed == heard)
    background = {voice[name] for name in rows.index[rows["role"] == "background"]}
    assert not background & {voice[name] for name in rows.index[rows["role"] != "background"]}


def assert_every_trial_is_scored(corpus, out, *settings):
    run_inline("gmm", corpus.folder, out, *SMALL, *settings)
    scores = [float(row["score"]) for row in read_rows(out / "scores.tsv")]
    assert np.isfinite(scores).all()
    assert len(set(scores)) == len(corpus.trials)


@pytest.mark.parametrize(
    ("layout", "tree", "background", "trials", "targets", "sharing"),
    [
        ("folders", "folders", 2, 32, 8, 0),
        ("kaldi", "kaldi", 2, 16, 8, 0),
        ("switchboard", "switchboard", 2, 16, 8, 0),
        ("nist-sre", "nist_2008", 0, 36, 12, 0),
        ("yoho", "yoho", 2, 16, 4, 0),
        ("timit", "timit", 2, 16, 8, 8),
        ("voxceleb", "voxceleb", 2, 32, 8, 0),
    ],
)
def test_from_each_layout_to_scores(
    trees, prepare, tmp_path, layout, tree, background, trials, targets, sharing
):
    corpus, said = prepare(layout, getattr(trees, tree)())
    assert len(speakers(corpus, "background")) == background
    assert (len(corpus.trials), corpus.trials["target"].sum()) == (trials, targets)
    assert f"{sharing} of the {targets} target trials share a session" in said
    assert "Taken for a session" in said
    assert_labels_match_the_voices(corpus, trees)
    assert_every_trial_is_scored(corpus, tmp_path / "run")


def test_one_year_as_background_for_a_sample_of_the_next(trees, prepare, tmp_path):
    earlier, year = trees.nist_2003("sre02", [4, 5]), trees.nist_2003("sre03", range(4))
    key = ["--key", year / "doc/truth.txt", "--key-columns", "segment=1,speaker=4"]
    corpus, _ = prepare("nist-sre", year, "--background", earlier, *key, "--sample-tests", 0.5)
    assert speakers(corpus, "background") == {"sre02-5000", "sre02-5001"}
    assert sorted(corpus.utterances.loc[list(corpus.tests), "sex"]) == ["f", "f", "m", "m"]
    assert (len(corpus.trials), corpus.trials["target"].sum()) == (8, 4)
    assert_labels_match_the_voices(corpus, trees)
    assert_every_trial_is_scored(corpus, tmp_path / "run")


def test_the_protocol_follows_the_seed_alone(trees, prepare):
    folder = trees.folders()
    tables = [prepare("folders", folder, "--seed", seed)[0].utterances for seed in (1, 2, 1)]
    assert tables[0].equals(tables[2])
    assert not tables[0].equals(tables[1])


def test_the_protocol_can_be_shaped(trees, prepare):
    options = ["--background-speakers", 1, "--impostors", 1, "--enrol-sessions", 2]
    corpus, _ = prepare("switchboard", trees.switchboard(), *options)
    assert len(speakers(corpus, "background")) == 1
    assert {len(names) for names in corpus.models.values()} == {2}
    assert corpus.trials["target"].tolist() == [True, False] * 5


def test_few_speakers_train_the_background_themselves(trees, prepare, tmp_path):
    corpus, said = prepare("folders", trees.folders(speakers=range(3)))
    assert corpus.utterances["as_background"].equals(corpus.utterances["role"] == "enrol")
    assert "No speakers were set aside" in said
    assert_labels_match_the_voices(corpus, trees)
    assert_every_trial_is_scored(corpus, tmp_path / "run")


def test_what_plain_folders_cannot_use_is_listed(trees, prepare, tmp_path):
    folder = trees.folders(speakers=range(2))
    soundfile.write(folder / "000/silent.wav", np.zeros(8000), 8000)
    trees.text("voices/000/empty.wav")
    trees.text("voices/000/notes.txt", "some words")
    trees.text("voices/000/._0.wav")
    trees.audio("voices/stray.wav", (0, 0))
    trees.audio("voices/000/day0/phone/0.flac", (0, 0))
    (folder / "000/loop").symlink_to(folder)
    corpus, said = prepare("folders", folder)
    left_out = {Path(row["item"]).name for row in read_rows(tmp_path / "corpus/left-out.tsv")}
    assert left_out == {"silent.wav", "empty.wav", "notes.txt", "stray.wav", "0.flac"}
    assert "1  silent" in said
    assert len(corpus.utterances) == 8


def test_two_channels_need_a_side(trees, prepare):
    folder = trees.folders(speakers=range(2))
    trees.audio("voices/000/call.wav", (1, 0), (0, 0))
    with pytest.raises(InputError, match=r"call\.wav.*--channel"):
        prepare("folders", folder)
    corpus, _ = prepare("folders", folder, "--channel", "B")
    assert corpus.utterances.query("channel >= 0")["channel"].to_dict() == {"000/call": 1}


def test_a_background_in_another_layout_loses_the_evaluated_speakers(trees, prepare):
    for speaker, name in [(0, "1000"), (1, "other")]:
        trees.audio(f"more/{name}/a.wav", (speaker, 3))
    more = f"folders:{trees.folder / 'more'}"
    corpus, said = prepare("switchboard", trees.switchboard(), "--background", more)
    assert speakers(corpus, "background") == {"other"}
    assert len(corpus.models) == 6
    assert "1  a background speaker who is also under test" in said


def test_kaldis_three_folders_with_their_trials(trees, prepare):
    for part, voices, take in [("train", (4, 5), 0), ("enroll", (0, 1), 0), ("test", (0, 1), 2)]:
        paths = [trees.audio(f"wav/{part}{n}.wav", (n, take)) for n in voices]
        trees.text(f"data/{part}/wav.scp", *(f"u{n} {path}" for n, path in enumerate(paths)))
        owners = ["u0", "u1"] if part == "test" else [f"s{n}" for n in voices]
        trees.text(f"data/{part}/utt2spk", f"u0 {owners[0]}", f"u1 {owners[1]}")
    trees.text("data/test/trials", "s1 u0 nontarget", "s0 u0 target", "s1 u1 target")
    data = trees.folder / "data"
    roles = ["--background", data / "train", "--enrol", data / "enroll", "--test", data / "test"]
    corpus, _ = prepare("kaldi", *roles)
    paths = corpus.utterances["path"].map(lambda path: Path(path).stem)
    heard = [(paths[corpus.models[m][0]], paths[t]) for m, t, _ in corpus.trials.to_numpy()]
    assert heard == [("enroll1", "test0"), ("enroll0", "test0"), ("enroll1", "test1")]
    assert speakers(corpus, "background") == {"s4", "s5"}


def test_kaldis_features_go_to_scores(trees, prepare, tmp_path):
    rng, data = np.random.default_rng(0), tmp_path / "data"
    scales = rng.uniform(0.5, 3, (len(SPEAKERS), 20))
    items = {f"s{n}-{k}": rng.normal(size=(200, 20)) * scales[n] for n in SPEAKERS for k in TAKES}
    write_ark(data / "feats.ark", data / "feats.scp", items.items())
    trees.text("data/utt2spk", *(f"{name} {name[:2]}" for name in items))
    corpus, said = prepare("kaldi", data)
    assert_every_trial_is_scored(corpus, tmp_path / "run", said.split("--set")[1].strip())


def test_no_command_of_a_wav_scp_is_run(trees, tmp_path):
    folder, mark = trees.kaldi(), tmp_path / "mark"
    with (folder / "wav.scp").open("a") as file:
        file.write(f"x touch {mark} |\ny sox a.wav -t wav - speed 0.9 |\nz nothing.wav\n")
    result = command("prepare", "kaldi", folder, "--out", tmp_path / "corpus")
    assert result.returncode == 2
    assert all(text in result.stderr for text in ("line 13", "line 14", "line 15", "'speed'"))
    assert not mark.exists()


def test_edited_tables_are_not_replaced_unasked(trees, prepare, tmp_path):
    folder = trees.timit()
    prepare("timit", folder)
    with (tmp_path / "corpus/trials.tsv").open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match="--overwrite"):
        prepare("timit", folder)
    prepare("timit", folder, "--overwrite")


@pytest.mark.parametrize(
    "layout", ["folders", "kaldi", "switchboard", "nist-sre", "yoho", "timit", "voxceleb", "other"]
)
def test_a_folder_of_something_else_is_refused(trees, prepare, layout):
    with pytest.raises(InputError, match=r"[Gg]ive|Choose"):
        prepare(layout, trees.text("else/notes.txt", "words").parent)


@pytest.mark.slow
def test_four_real_voices_go_to_an_error_rate_in_two_commands(tmp_path):
    sounds = Path(os.environ.get("SEGVOX_ASTERISK", "/usr/share/asterisk/sounds"))
    voices = ["en_US_f_Allison", "fr_CA_f_June", "it_IT_m_Carlo", "ru_RU_f_IvrvoiceRU"]
    if not all((sounds / voice).is_dir() for voice in voices):
        pytest.skip("install asterisk-core-sounds-{en,fr,it,ru}-wav, or set SEGVOX_ASTERISK")
    for voice in voices:
        shutil.copytree(sounds / voice, tmp_path / "voices" / voice)
    prepared = command("prepare", "folders", "voices", "--out", "corpus", cwd=tmp_path)
    assert "No speakers were set aside" in prepared.stdout
    ran = command("run", "sgmm", "--corpus", "corpus", "--out", "run", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert all(float(row["eer_percent"]) < 10 for row in read_rows(tmp_path / "run/results.tsv"))


def test_a_recording_whose_speech_starts_late_is_kept(small_corpus, prepare, tmp_path):
    for file in small_corpus.glob("audio/t0[12]-s?-1.wav"):
        samples, rate = soundfile.read(file)
        pause = np.random.default_rng(0).normal(0, 1e-4, 3 * rate)
        (folder := tmp_path / "late" / file.name[:3]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / file.name, np.concatenate([pause, samples]), rate)
    corpus, _ = prepare("folders", tmp_path / "late")
    assert len(corpus.utterances) == 4
