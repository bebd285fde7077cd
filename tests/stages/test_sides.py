import pytest
import soundfile
from runs import SMALL, read_rows, run_inline
from source_trees import Trees

from segvox.cluster.errors import InputError
from segvox.stages.audio import probe
from segvox.stages.corpus import check_audio, read_utterances, with_voice_tracks
from segvox.stages.layouts import folders
from segvox.stages.layouts.source import Options


@pytest.fixture
def trees(small_corpus, tmp_path):
    trees = Trees(small_corpus, tmp_path)
    trees.audio("voices/ana/mono.wav", (0, 0))
    trees.audio("voices/ana/twice.wav", (0, 1), (0, 1))
    samples, rate = soundfile.read(right := trees.audio("voices/ana/right.wav", (0, 2), (0, 2)))
    soundfile.write(right, samples * [0, 1], rate)
    return trees


def test_prepare_writes_the_channel_of_the_one_voice_track(trees, tmp_path):
    rows = folders.read(tmp_path / "voices", "", Options()).rows
    channels = {row.utterance: row.channel for row in rows}
    assert channels == {"ana/mono": "", "ana/twice": "1", "ana/right": "2"}


def test_a_table_needs_a_channel_only_for_two_voices(trees, tmp_path):
    trees.audio("voices/ana/call.wav", (0, 3), (1, 0))
    rows = [
        f"{name},voices/ana/{name}.wav,ana,test," for name in ("mono", "twice", "right", "call")
    ]
    given = "given,voices/ana/twice.wav,ana,test,B"
    trees.text("utterances.csv", "utterance,path,speaker,role,channel", *rows, given)
    corpus = read_utterances(tmp_path)
    infos = {path: probe(path) for path in corpus.utterances["path"]}
    corpus = with_voice_tracks(corpus, infos)
    assert corpus.utterances["channel"].tolist() == [-1, 0, 1, -1, 1]
    with pytest.raises(InputError, match=r"(?s)1 row with several channels.*'call'"):
        check_audio(corpus, infos)


def test_a_run_scores_a_one_sided_file_as_its_track_alone(trees, tmp_path):
    trees.audio("alone.wav", (0, 2))
    trees.audio("other.wav", (1, 0))
    paths = ["other.wav", "voices/ana/mono.wav", "voices/ana/right.wav", "alone.wav"]
    parts = [("b", "bo,background"), ("e", "ana,enrol"), ("right", ",test"), ("alone", ",test")]
    rows = [f"{name},{path},{rest}" for path, (name, rest) in zip(paths, parts, strict=True)]
    trees.text("utterances.csv", "utterance,path,speaker,role", *rows)
    trees.text("trials.csv", "ana,right", "ana,alone")
    run_inline("gmm", tmp_path, tmp_path / "run", *SMALL)
    right, alone = (float(row["score"]) for row in read_rows(tmp_path / "run/scores.tsv"))
    assert right == pytest.approx(alone, abs=1e-3)
