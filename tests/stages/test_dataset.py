"""What stages see of a corpus's rows, and what counts in the keys of their results."""

import math
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from segvox.cluster.errors import InputError
from segvox.kernels import long_arrays
from segvox.stages.audio import AudioInfo
from segvox.stages.corpus import read_corpus
from segvox.stages.data import system_scores
from segvox.stages.data.dataset import UNNAMED, Dataset, Selection, locate
from segvox.stages.data.marks import read_marks
from segvox.stages.data.recordings import Recording, describe
from segvox.stages.data.system_scores import SystemScores, scores_where
from segvox.stages.data.utterances import Pairs, Utterance, singly
from segvox.stages.hmm.label_files import read_labels

TEN_SECONDS = Recording("content", AudioInfo(8000, 2, 80_000))


def dataset(folder, header, *rows):
    """Rows of the background, with commas between their cells, beside a model of two and a test."""
    rows = [f"background,{row}" for row in rows]
    rest = "," * (header.count(",") - 1)
    rows += [
        f"{role},{name},tom{rest}" for role, name in [("enrol", "y"), ("enrol", "x"), ("test", "z")]
    ]
    lines = [f"path,role,{header}"]
    for row in rows:
        name = row.split(",")[1]
        soundfile.write(folder / f"{name}.wav", np.full(32_000, ord(name), np.int16), 8000)
        lines.append(f"{name}.wav,{row}")
    (folder / "utterances.tsv").write_text("\n".join(lines).replace(",", "\t"))
    (folder / "trials.tsv").write_text("model\ttest\ntom\tz\n")
    return Dataset.of(read_corpus(folder), lambda paths: {path: describe(path) for path in paths})


def names_in(data):
    return {speaker: "".join(u.name for u in group) for speaker, group in data.speakers.items()}


def test_label_files_count_by_their_content_and_by_whose_they_are(tmp_path):
    for name, word in [("1", "one"), ("2", "two"), ("copy", "two"), ("3", "three")]:
        (tmp_path / f"{name}.lab").write_text(f"0 9000000 {word}\n")

    def key(first, second, with_text=True):
        data = dataset(tmp_path, "utterance,speaker,labels", f"a,ann,{first}", f"b,bob,{second}")
        return data.background_key(with_text)

    given = [
        ("1.lab", "2.lab"),
        ("2.lab", "1.lab"),
        ("1.lab", "3.lab"),
        ("1.lab", ""),
        ("", "1.lab"),
    ]
    keys = [key(*each) for each in given]
    assert len({*keys}) == len(given) and key("1.lab", "copy.lab") == keys[0]
    assert key("1.lab", "2.lab", False) == key("2.lab", "1.lab", False)


def test_a_span_has_the_labels_that_reach_into_it_in_its_own_time(tmp_path):
    times = [0, 10_000_000, 15_000_000, 25_000_000, 30_000_000, 40_000_000]
    (tmp_path / "a.lab").write_text("\n".join(map("{} {} {}".format, times, times[1:], "vwxyz")))
    data = dataset(tmp_path, "utterance,speaker,labels,start,end", "a,ann,a.lab,1.25,3", "b,bob,,,")
    (labels,) = read_labels(data).values()
    assert labels == [(-0.25, 0.25, "w"), (0.25, 1.25, "x"), (1.25, 1.75, "y")]


def test_rows_are_grouped_in_the_order_of_names_and_unnamed_ones_stand_alone(tmp_path):
    data = dataset(tmp_path, "utterance,speaker", "e,", "d,bob", "c,ann", "b,", "a,bob")
    assert [*names_in(data).values()] == ["b", "e", "c", "ad"]
    assert [[each.name for each in model] for model in data.trials.models] == [["x", "y"]]
    assert [each.name for each in data.utterances] == [*"becadxyz"]
    assert "speaker" not in data.columns and not data.background_is_enrolment


def test_the_backgrounds_key_follows_who_says_what():
    a, b, c, d = (Utterance(name, name, "", text="one") for name in "abcd")

    def keys(*groups):
        data = Dataset(dict(enumerate(groups)), None)
        return data.background_key(False), data.background_key(True)

    first = keys((a,), (b, c))
    for other in (keys((a, b), (c,)), keys((a,), (b, d)), keys((d,), (b, c)), keys((a,))):
        assert {*first}.isdisjoint(other)
    audio, text = keys((a,), (b, c._replace(text="two")))
    assert audio == first[0] and text != first[1]
    assert keys((a,), (b, c._replace(name="renamed", path="moved"))) == first


def test_a_fingerprint_follows_content_channel_span_and_marks_and_no_name():
    whole = locate("a", "a.wav", TEN_SECONDS)
    others = [{"channel": 1}, {"start": 2}, {"end": 2}, {"start": 2, "end": 3}, {"start": 2.001}]
    different = [
        whole,
        locate("a", "a.wav", TEN_SECONDS._replace(digest="other")),
        *(locate("a", "a.wav", TEN_SECONDS, **each) for each in others),
        whole.marked(((0, 1), (2, 3))),
        whole.marked(((0, 1), (2, 4))),
    ]
    assert len({each.fingerprint for each in different}) == len(different)
    assert locate("b", "b.wav", TEN_SECONDS, -1, text="one").fingerprint == whole.fingerprint


@pytest.mark.parametrize(
    ("start", "end", "seconds"), [(2, math.nan, 8), (math.nan, 3, 3), (0, 3, 3), (4, 10.2, 6)]
)
def test_a_span_lasts_no_longer_than_its_file(start, end, seconds):
    assert locate("a", "a.wav", TEN_SECONDS, 0, start, end).seconds == seconds


@pytest.fixture
def mixed():
    members = {"ann": "ab", "bob": "cd", "cat": "e", f"{UNNAMED}1": "f"}
    speakers = {s: tuple(Utterance(n, n, "") for n in names) for s, names in members.items()}
    cells = {
        "sex": "ffmmff",
        "source": "xyyzxx",
        "as_background": [False, False, False, True, False, False],
    }
    columns = {name: dict(zip("abcdef", own, strict=True)) for name, own in cells.items()}
    return Dataset(speakers, None, columns, background_is_enrolment=True)


def test_a_group_has_only_the_values_that_all_its_rows_share(mixed):
    found = [mixed.column(name, mixed.speakers["ann"]) for name in ("sex", "source", "absent")]
    assert found == ["f", "", ""]


@pytest.mark.parametrize(
    ("cells", "named_only", "rows"),
    [
        ({"source": ("x", "z")}, False, "adef"),
        ({"source": ("x", "z")}, True, "ade"),
        ({"sex": ("f",), "source": ("y", "z")}, False, "b"),
        ({"speaker": ("cat", "")}, False, "ef"),
    ],
)
def test_a_selected_row_has_one_of_the_values_in_every_column(mixed, cells, named_only, rows):
    men = mixed.selecting(Selection((("sex", ("m",)),)))
    for data in (mixed, men):
        selected = data.selecting(Selection((*cells.items(),), named_only))
        assert "".join(names_in(selected).values()) == rows
        assert selected.background_is_enrolment == ("d" in rows)


def test_speakers_who_are_held_out_of_a_selection_stay_out_of_the_next(mixed):
    women = mixed.selecting(Selection((("sex", ("f",)),), named_only=True))
    fold = replace(women, speakers={"cat": women.speakers["cat"]})
    assert names_in(fold.selecting(Selection(named_only=True))) == {"bob": "cd", "cat": "e"}


def test_turns_are_cut_to_a_span_and_joined_where_they_overlap(tmp_path):
    turns = [(6, 9, "ann"), (0, 1, "ann"), (1.5, 2.5, "ann"), (2.5, 0.5, "ann"), (4, 1, "bob")]
    lines = [f"SPEAKER call 1 {start} {length} <NA> <NA> {who}" for start, length, who in turns]
    (tmp_path / "speech.rttm").write_text("\n".join(lines))
    span = locate("a", "x/call.wav", TEN_SECONDS, 0, 2, 8)
    assert read_marks(str(tmp_path), [span], {"a": "ann"}) == {"a": ((0, 2), (4, 6))}
    namesake = locate("b", "y/call.wav", TEN_SECONDS)
    with pytest.raises(InputError, match="the name of several files"):
        read_marks(str(tmp_path), [span, namesake], {"a": "ann", "b": "bob"})


@pytest.mark.parametrize("size", [255, 256, 257, 300])
def test_a_tiles_pairs_keep_their_sides_where_numbers_outgrow_a_byte(size):
    groups = singly(Utterance(str(n), str(n), f"{n * 7 % size}.wav") for n in range(size))
    rows, columns = np.random.default_rng(0).permutation(size).repeat(2), np.arange(2 * size) % size
    pairs = Pairs(groups, groups, rows.astype(np.int16), columns.astype(np.int16))
    for chosen in ([*range(size)][::-1], [*range(size)], [5, 3]):
        some, places = pairs.on_tests(chosen), [at for c in chosen for at in (c, c + size)]
        assert [some.models[row] for row in some.rows] == [groups[row] for row in rows[places]]
        assert [some.tests[c] for c in some.columns] == [groups[c] for c in columns[places]]
        pairs.shrink()


def test_lists_in_one_file_keep_their_values_whatever_comes_after_them(tmp_path, monkeypatch):
    monkeypatch.setattr(system_scores, "LONG_LIST", 5)
    monkeypatch.setattr(long_arrays, "AT_ONCE", 2)
    by_system = SystemScores(tmp_path)
    by_system["odd"] = np.arange(7, dtype=np.float32)
    early = by_system["odd"]
    by_system["wide"] = np.arange(7.0) + 10
    by_system["odd"] = np.arange(7.0) + 20
    is_wanted = np.array([1, 1, 0, 0, 0, 1, 1], bool)
    for scores, first in ((early, 0), (by_system["wide"], 10), (by_system["odd"], 20)):
        assert (scores_where(scores, is_wanted) - first).tolist() == [0, 1, 5, 6]
    assert [*by_system.among(["wide"])] == ["wide"] and [*by_system] == ["odd", "wide"]
