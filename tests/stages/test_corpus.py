import itertools
from functools import partial

import fsspec
import numpy as np
import pandas as pd
import pytest
import soundfile

from segvox.cluster.errors import InputError
from segvox.stages.audio import AudioInfo
from segvox.stages.corpus import check_audio, read_corpus, read_utterances

UTTERANCES = """\
utterance,path,speaker,role,sex,channel,start,end,room
bg,audio/bg.wav,z,background,f,,,,01
a1,audio/a.wav,007,enrol,m,A,0,1.5,01
a2,audio/a.wav,007,enrol,m,A,1.5,3,02
NA,audio/a.wav,1e3,enrol,,B,,,02
t1,audio/t.wav,007,test,m,,,2,03
t2,audio/t.wav,,test,,,2,,03
"""
TRIALS = "model,test,label\n007,t1,target\n1e3,t1,nontarget\nfirst,both,target\nt1,t2,nontarget\n"
GROUPS = "group,utterance\nfirst,a1\nboth,t1\nboth,t2\n"


@pytest.fixture
def folder(tmp_path):
    def write(utterances=UTTERANCES, trials=TRIALS, groups=GROUPS):
        (tmp_path / "audio").mkdir(exist_ok=True)
        for name in ("bg", "a", "t"):
            (tmp_path / "audio" / f"{name}.wav").touch()
        for name, text in {"utterances": utterances, "trials": trials, "groups": groups}.items():
            (tmp_path / f"{name}.csv").write_text(text, "utf-8")
        return tmp_path

    return write


def refusal(function, *arguments):
    with pytest.raises(InputError) as caught:
        function(*arguments)
    return str(caught.value)


def test_ids_resolve_to_speakers_groups_and_utterances(folder):
    corpus = read_corpus(folder())
    assert corpus.models == {"007": ("a1", "a2"), "1e3": ("NA",), "first": ("a1",), "t1": ("t1",)}
    assert corpus.tests == {"t1": ("t1",), "both": ("t1", "t2"), "t2": ("t2",)}
    assert corpus.trials["target"].tolist() == [True, False, True, False]
    assert corpus.utterances["channel"].tolist() == [-1, 0, 0, 1, -1, -1]
    assert corpus.utterances.loc["a2", ["start", "end", "room"]].tolist() == [1.5, 3, "02"]
    assert corpus.utterances.loc["bg", "path"] == f"{corpus.folder}/audio/bg.wav"
    assert corpus.where("NA") == f"{corpus.folder}/utterances.csv, line 5"


def test_other_spellings_give_the_same_corpus(folder):
    clean = read_corpus(folder())
    utterances = UTTERANCES.replace(",", ";").replace("1.5", "1,5").replace("audio/", ".\\audio\\")
    for old, new in {";m;": ";Male;", ";f;": ";F;", "enrol": "Enroll", ";B;": ";2;"}.items():
        utterances = utterances.replace(old, new)
    utterances = utterances.replace(";;;;01", ";NA;NA;NaN;01")
    trials = TRIALS.replace("nontarget", "IMP").replace("target", "1")
    other = read_corpus(folder(utterances.replace("sex", "Gender"), trials))
    pd.testing.assert_frame_equal(other.utterances, clean.utterances)
    pd.testing.assert_frame_equal(other.trials, clean.trials)


FAULTS = [
    ("utterances", "bg,audio/bg.wav,y,background", "a duplicate utterance id", 8),
    ("utterances", "x1,audio/none.wav,y,background", "a missing file", 8),
    ("utterances", "x2,,y,background", "a missing file", 8),
    ("utterances", "x3,audio/bg.wav,y,", "an empty or unknown role", 8),
    ("utterances", "x4,audio/bg.wav,y,train", "an empty or unknown role", 8),
    ("utterances", "x5,audio/bg.wav,,enrol", "no speaker", 8),
    ("utterances", "x6,audio/bg.wav,y,test,2", "an unknown sex", 8),
    ("utterances", "x7,audio/bg.wav,y,test,,0", "an unknown channel", 8),
    ("utterances", "x8,audio/bg.wav,y,test,,,1:30", "an unreadable or negative start", 8),
    ("utterances", "x9,audio/bg.wav,y,test,,,2,1", "an end that is not after the start", 8),
    ("utterances", "y1,audio/bg.wav,007,background", "a background speaker who is also", 8),
    ("utterances", "y2,audio/t.wav,y,background", "a background recording that is also", 8),
    ("trials", "7,t2,target", "an unknown model", 6),
    ("trials", "007,t9,target", "an unknown test", 6),
    ("trials", "007,t1,target", "a duplicate of an earlier trial", 6),
    ("trials", "007,t2,maybe", "an empty or unknown label", 6),
    ("trials", ",t2,target", "no model or no test", 6),
    ("trials", "007,a2,target", "the same recording on both sides", 6),
    ("groups", "other,t9", "an unknown utterance", 5),
    ("groups", "both,t1", "a duplicate of an earlier row", 5),
]
TABLES = {"utterances": UTTERANCES, "trials": TRIALS, "groups": GROUPS}


@pytest.mark.parametrize(("table", "row", "fault", "line"), FAULTS)
def test_each_fault_is_named_with_its_file_and_line(folder, table, row, fault, line):
    message = refusal(read_corpus, folder(**{table: TABLES[table] + row}))
    assert f"{table}.csv: 1 row with {fault}" in message.splitlines()[0]
    assert f"line {line}:" in message


def test_all_faults_are_listed_at_once(folder):
    tables = dict(TABLES)
    for table, row, _, _ in FAULTS:
        tables[table] += row + "\n"
    message = refusal(read_corpus, folder(**tables))
    assert all(fault in message for _, _, fault, _ in FAULTS)
    assert "2 rows with a missing file" in message
    assert "is '007' meant?" in message


def test_faults_of_the_headers_are_in_the_same_list(folder, tmp_path):
    corpus = folder(trials=TRIALS + "007,t9,target")
    two_tracks = np.random.default_rng(0).uniform(-0.5, 0.5, (8000, 2))
    soundfile.write(tmp_path / "audio/t.wav", two_tracks, 8000)
    message = refusal(read_corpus, corpus)
    assert all(fault in message for fault in ("unknown test", "no side given", "past the end"))


def test_labels_under_another_name_are_not_taken_for_a_blind_run(folder):
    assert "Name it label" in refusal(read_corpus, folder(trials=TRIALS.replace("label", "lable")))


def test_an_id_with_two_meanings_is_refused(folder):
    assert "means two things" in refusal(read_corpus, folder(groups=GROUPS + "007,a1"))
    assert read_corpus(folder(groups=GROUPS + "007,a2\n007,a1"))


def test_a_background_is_needed_unless_enrolment_stands_in(folder):
    lines = UTTERANCES.splitlines()
    del lines[1]
    reading = partial(read_corpus, background_for=["ubm"])
    message = refusal(reading, folder("\n".join(lines)))
    assert "no row has the role background, which is needed to train ubm" in message
    marks = ["as_background", "yes", "yes", "", "", ""]
    corpus = read_corpus(folder("\n".join(map(",".join, zip(lines, marks, strict=True)))))
    assert corpus.utterances["as_background"].tolist() == [True, True, False, False, False]


def test_tables_without_rows_are_refused(folder):
    message = refusal(read_corpus, folder(*(text.split()[0] for text in TABLES.values())))
    assert "has no utterances" in message
    assert "has no trials" in message


def test_two_versions_of_a_table_are_refused(folder, tmp_path):
    (tmp_path / "trials.tsv").touch()
    assert "both trials.tsv and trials.csv" in refusal(read_corpus, folder())


@pytest.mark.parametrize("seed", range(3))
def test_shared_audio_is_found_as_by_comparing_every_pair(folder, seed):
    rng = np.random.default_rng(seed)
    spans = {
        f"u{n}": (rng.choice(["a", "t"]), rng.choice(["A", "B"]), start, start + rng.integers(1, 6))
        for n, start in enumerate(rng.integers(0, 20, 30))
    }
    groups = {f"g{n}": rng.choice(list(spans), 3, replace=False) for n in range(12)}
    trials = list(itertools.product(groups, repeat=2))

    def overlap(one, other):
        return one[:2] == other[:2] and max(one[2], other[2]) < min(one[3], other[3])

    expected = sum(
        any(overlap(spans[u], spans[v]) for u in groups[model] for v in groups[test])
        for model, test in trials
    )
    rows = [f"{u},audio/{f}.wav,,test,,{side},{a},{b}" for u, (f, side, a, b) in spans.items()]
    corpus = folder(
        "\n".join([*UTTERANCES.split()[:2], *rows]),
        "\n".join(["model,test", *map(",".join, trials)]),
        "\n".join(["group,utterance", *(f"{g},{u}" for g in groups for u in groups[g])]),
    )
    assert f"{expected} rows with the same recording" in refusal(read_corpus, corpus)


def test_rows_are_checked_against_their_headers(folder):
    corpus = read_corpus(folder())
    a, t = (f"{corpus.folder}/audio/{name}.wav" for name in "at")
    check_audio(corpus, {a: AudioInfo(100, 2, 260), t: AudioInfo(100, 1, 201)})
    message = refusal(check_audio, corpus, {a: AudioInfo(100, 1, 240), t: AudioInfo(100, 2, 200)})
    assert "2 rows with several channels and no side given\n    line 6" in message
    assert "1 row with a channel that the file lacks\n    line 5" in message
    assert "2 rows with a span past the end of the file\n    line 4" in message


def test_a_corpus_at_a_url_with_features_in_an_archive(tmp_path):
    files = {"utterances.csv": UTTERANCES.replace("bg.wav", "f.ark:12"), "trials.csv": TRIALS}
    files |= {"groups.csv": GROUPS, "audio/f.ark": "", "audio/a.wav": "", "audio/t.wav": ""}
    memory, url = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    memory.pipe({f"{url}/{name}": text.encode() for name, text in files.items()})
    assert read_corpus(url).utterances.loc["bg", "path"] == f"{url}/audio/f.ark:12"
    memory.rm(f"{url}/audio/t.wav")
    assert "2 rows with a missing file" in refusal(read_corpus, url)


def test_missing_files_are_found_in_a_crowded_folder(folder, tmp_path):
    corpus = folder(UTTERANCES + "".join(f"x{n},audio/{n}.wav,y,test\n" for n in range(40)))
    for n in range(38):
        (tmp_path / "audio" / f"{n}.wav").touch()
    (tmp_path / "audio" / "38.wav").symlink_to("nothing")
    assert "2 rows with a missing file" in refusal(read_corpus, corpus)


def test_utterances_can_be_read_without_trials(folder):
    assert len(read_utterances(folder(trials="")).utterances) == 6
