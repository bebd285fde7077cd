import pytest
import soundfile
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
