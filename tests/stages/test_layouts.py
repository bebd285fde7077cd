"""The forms that each layout's lists take. From `prepare` to scores is in pipeline/."""

import pytest

from segvox.cluster.errors import InputError
from segvox.stages.layouts import kaldi, nist, switchboard, timit, voxceleb
from segvox.stages.layouts.conversions import Audio, UnknownCommandError, understand
from segvox.stages.layouts.source import Options


@pytest.fixture
def tree(tmp_path):
    """Lists by their text, and audio as empty files."""

    def write(lists, audio=""):
        for name, text in (dict.fromkeys(audio.split(), "") | lists).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("command", "audio"),
    [
        ("/any/sph2pipe -f wav -p -c 2 x.sph |", Audio("x.sph", 2)),
        ("sph2pipe -f wav -t 1.5:60 x.sph|", Audio("x.sph", None, 1.5, 60)),
        ("sph2pipe -f wav -p -c 1 x.sph | sox -t wav - -r 16000 -t wav - |", Audio("x.sph", 1)),
        ("ffmpeg -v 8 -i x.m4a -f wav -acodec pcm_s16le -|", Audio("x.m4a")),
        (
            "ffmpeg -ss 2 -i 'a b.mp3' -t 3 -ar 8000 -f wav pipe:1 2>/dev/null |",
            Audio("a b.mp3", None, 2, 5),
        ),
        ("ffmpeg -i x.wav -map_channel 0.0.1 -f wav - |", Audio("x.wav", 2)),
        ("sox x.flac -r 8k -b 16 -c 1 -e signed-integer -t wav - |", Audio("x.flac")),
        ("sox -t sph x.sph -t wav - remix 2 rate -v 8k trim 1 2 |", Audio("x.sph", 2, 1, 3)),
        (
            "cat x.wav | sox -t wav - -t wav - trim 1:00 | sox - -t wav - trim 1 =3 |",
            Audio("x.wav", None, 61, 63),
        ),
        ("flac -c -d -s x.flac |", Audio("x.flac")),
    ],
)
def test_usual_conversions_are_understood(command, audio):
    assert understand(command) == audio


@pytest.mark.parametrize(
    "command",
    [
        "|",
        "python make.py |",
        "sox x.wav -t wav - speed 1.1 |",
        "sox -v 2 x.wav -t wav - |",
        "sox a.wav b.wav -t wav - |",
        "sox x.wav -t wav - remix 1,2 |",
        "sox -t raw x.raw -t wav - |",
        "sox -r 16000 x.wav -t wav - |",
        "sox x.wav y.wav |",
        "sox - -t wav - |",
        "ffmpeg -i x.wav -af volume=2 -f wav - |",
        "ffmpeg -i x.wav -f gsm - |",
        "sph2pipe -c 0 x.sph |",
        "sph2pipe -c 1 x.sph | sox - -t wav - remix 2 |",
        "cat x.wav; cat y.wav |",
        "cat $(ls) |",
        "cat 'x.wav |",
    ],
)
def test_other_commands_are_refused(command):
    with pytest.raises(UnknownCommandError):
        understand(command)


def test_kaldis_segments_count_channels_from_zero(tree):
    lists = {"d/wav.scp": "r a.wav\r\n", "d/spk2utt": "s u v\n", "d/text": "u two  words\nv\n"}
    folder = tree(lists | {"d/segments": "u r 0.5 2 1\nv\tr\t2\t-1\t0\n"}, "a.wav")
    u, v = kaldi.read(folder / "d", "", Options()).rows
    assert (u.path, u.channel, u.start, u.end) == (str(folder / "a.wav"), "2", "0.5", "2")
    assert (u.text, u.session, v.speaker, v.channel, v.end) == ("two words", "r", "s", "1", "")
    tree({"d/segments": "u r 2 1\nv q 0 1\n"})
    with pytest.raises(InputError, match=r"(?s)impossible span.*line 1.*unknown recording.*line 2"):
        kaldi.read(folder / "d", "", Options())


@pytest.mark.parametrize(
    ("lists", "call"),
    [
        ({"docs/swb_callstats.tbl": "40001,11,22,M,F,x\n"}, "sw_40001"),
        ({"doc/callstat.tbl": "sw_10001.sph,9,11,22,7,M,F\n"}, "sw_10001"),
        (
            {"doc/callstat.tbl": "5,9,11,22,M,F\n", "doc/callinfo.tbl": "sw_20001,A\n" * 2},
            "sw_20001",
        ),
        ({"docs/callstat.tbl": "30001,9,8,11,22,M,F\n"}, "sw_30001"),
    ],
)
def test_later_switchboard_releases(tree, lists, call):
    source = switchboard.read(tree(lists, f"data/{call}.sph data/sw_99.sph"), "", Options())
    found = [(row.utterance, row.speaker, row.sex, row.channel) for row in source.rows]
    assert found == [(f"{call}-A", "11", "m", "A"), (f"{call}-B", "22", "f", "B")]
    assert [reason for _, reason in source.left_out] == ["not in the call tables"]


NIST_AUDIO = "train/aa.sph train/bb.sph test/XX.SPH"
NIST_YEARS = {
    2004: {
        "m.trn": "1 aa.sph\n2 bb.sph\n",
        "m.ndx": "1 m xx.sph\n2 m xx.sph\n",
        "segments": "xx 1side 77 A eng 502 M\n",
        "models": "1 502\n2 1\n",
    },
    2005: {
        "male/m.trn": "1 aa.sph:A\n2 bb.sph:B\n",
        "m.ndx": "1 m xx b\n2 m xx b\n",
        "sre05-key-v7b.txt": "# a remark\n1 xx tgt 1c b 5 6 7 m\n2 xx imp 1c b 5 6 7 m\n",
    },
    2010: {
        "core.trn": "1 m phonecall/aa.sph:A\n2 m phonecall/bb.sph:B\n",
        "core-core.ndx": "1 m phonecall/xx:B\n2 m phonecall/xx:B\n",
        "keys/core-core.trialkey.csv": "2,xx,b,nontarget,N\n1,xx,a,nontarget,N\n1,xx,b,target,Y\n",
    },
    2016: {
        "sre16_enrollment.tsv": "modelid\tsegment\tside\n1\taa\ta\n2\tbb\ta\n",
        "sre16_trials.tsv": "modelid\tsegment\tside\n1\txx\ta\n2\txx\ta\n",
        "sre16_trial_key.tsv": "modelid\tsegment\tside\ttargettype\n"
        "1\txx\ta\ttarget\n2\txx\ta\tnontarget\n",
    },
}


@pytest.mark.parametrize(
    ("year", "test"), [(2004, "xx"), (2005, "xx_B"), (2010, "xx_B"), (2016, "xx_A")]
)
def test_nists_years(tree, year, test):
    folder, options = tree(NIST_YEARS[year], NIST_AUDIO), Options()
    if year == 2004:
        keys = (folder / "segments", folder / "models")
        options = Options(keys=keys, key_columns=("segment=1,speaker=6", "model,speaker"))
    source = nist.read(folder, "", options)
    assert source.trials.to_numpy().tolist() == [["1", test, True], ["2", test, False]]
    first, _, tested = source.rows
    assert (first.path, tested.path) == (str(folder / "train/aa.sph"), str(folder / "test/XX.SPH"))
    assert first.speaker == tested.speaker


@pytest.mark.parametrize("line", ["xx {}", "XX.sph M {}"])
def test_a_segment_and_its_eleven_models(tree, line):
    models = [str(number) for number in range(5000, 5011)]
    audio = " ".join(["test/xx.sph", *(f"train/{model}.sph" for model in models)])
    folder = tree({"detect1.ndx": line.format(" ".join(models)), "key.txt": "xx 5003\n"}, audio)
    source = nist.read(folder, "", Options())
    assert source.trials.to_dict("list") == {"model": models, "test": ["xx"] * 11}
    assert "--key-columns" in source.notes[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"core-core.ndx": "1 m xx:B\n2 m xx:A\n"}, r"(?s)the key lacks.*line 2"),
        ({"core.trn": "1 m aa.sph:A\n2 m cc.sph:B\n"}, r"(?s)no audio file.*line 2"),
        ({"core.trn": "1 m aa.sph:A\n"}, r"(?s)an unknown model.*line 2"),
        ({"core.trn": "1 m aa.sph:A\n2 m bb.sph:Q\n"}, r"(?s)line 2.*--training-columns"),
        ({"10sec.trn": "1 m bb.sph:A\n"}, "another list defines otherwise"),
        ({"10sec-10sec.ndx": "1 m xx:B\n"}, "several conditions"),
        ({"keys/other.key": "1,xx,b,nontarget\n"}, "contradicts"),
        ({"more/aa.sph": ""}, "several files for a segment"),
    ],
)
def test_no_trial_of_nists_is_dropped_or_guessed(tree, change, message):
    with pytest.raises(InputError, match=message):
        nist.read(tree(NIST_YEARS[2010] | change, NIST_AUDIO), "", Options())


def test_models_past_the_named_columns_are_not_dropped(tree):
    folder = tree({"a.ndx": "11 1 2\n"}, "test/11.sph train/1.sph train/2.sph")
    assert len(nist.read(folder, "", Options()).trials) == 2
    with pytest.raises(InputError, match="other fields than segment,model"):
        nist.read(folder, "", Options(trial_columns="segment,model"))


def test_timit_in_lower_case_with_its_words_and_labels(tree):
    stem = "test/dr1/faks0/sa1"
    folder = tree({f"{stem}.txt": "0 9 Don't ask, please.", f"{stem}.phn": ""}, f"{stem}.wav")
    (row,) = timit.read(folder, "", Options()).rows
    assert (row.speaker, row.sex, row.text) == ("faks0", "f", "don't ask please")
    assert row.labels == str(folder / f"{stem}.phn")


def test_voxcelebs_older_list_finds_the_present_files(tree):
    clips = [f"id10270/x6uYqmx31kE/0000{number}.wav" for number in (1, 8)]
    lists = {
        "voxceleb1_test.txt": "1 A_Name/x6uYqmx31kE_0000001.wav A_Name/x6uYqmx31kE_0000008.wav",
        "vox1_meta.csv": "VoxCeleb1 ID\tVGGFace1 ID\tGender\nid10270\tA_Name\tf\n",
    }
    source = voxceleb.read(tree(lists, " ".join(clips)), "", Options())
    assert source.trials.to_numpy().tolist() == [[*clips, True]]
