"""Encodings, line endings and Unicode forms, in tables, lexicons and recipes; Windows paths."""

import unicodedata
import zipfile

import pytest

from segvox.cluster.errors import InputError
from segvox.pipeline.graph.recipe import read_recipe
from segvox.stages.corpus import read_corpus, read_trials
from segvox.stages.corpus.locations import resolve
from segvox.stages.corpus.score_lists import read_scores
from segvox.stages.hmm.lexicon import LexiconSource

NFC = "Jos\u00e9"
NFD = unicodedata.normalize("NFD", NFC)
UTTERANCES = "utterance\tpath\tspeaker\trole\nb\tb.wav\t{}\tbackground\ne\te.wav\t{}\tenrol\n"


def corpus_in(folder, *, other="z", test="t", suffix="tsv", encoding="utf-8"):
    for name in ("b", "e", NFD):
        (folder / f"{name}.wav").touch()
    utterances = UTTERANCES.format(other, NFD) + f"{NFD}-1\t{test}.wav\t\ttest\n"
    (folder / f"utterances.{suffix}").write_text(utterances, encoding)
    (folder / f"trials.{suffix}").write_text(f"{NFC} {NFC}-1 target\n", encoding)
    return read_corpus(folder)


@pytest.mark.parametrize("spelling", [NFC, NFD])
def test_ids_compare_in_one_form_and_paths_keep_the_files(tmp_path, spelling):
    corpus = corpus_in(tmp_path, test=spelling, suffix="txt")
    assert corpus.models == {NFC: ("e",)}
    assert (tmp_path / f"{NFD}.wav").samefile(corpus.utterances.path[f"{NFC}-1"])
    (tmp_path / "scores").write_text(f"{NFD} {NFD}-1 2.5", "utf-8")
    assert read_scores(tmp_path / "scores", corpus.trials).tolist() == [2.5]


def test_a_background_speaker_is_known_in_the_other_form(tmp_path):
    with pytest.raises(InputError, match="background speaker who is also under test"):
        corpus_in(tmp_path, other=NFC, test=NFD)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_text_is_named_and_refused(tmp_path, encoding):
    with pytest.raises(InputError, match=r"utterances\.txt is not UTF-8.*Save it as UTF-8"):
        corpus_in(tmp_path, suffix="txt", encoding=encoding)


def test_a_workbook_is_called_one(tmp_path):
    with zipfile.ZipFile(book := tmp_path / "Utterances.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    for read, source in ((read_trials, book), (read_corpus, tmp_path)):
        with pytest.raises(InputError, match=r"Utterances\.xlsx is a workbook.*CSV UTF-8"):
            read(source)


@pytest.mark.parametrize(
    ("folder", "path", "meant"),
    [
        ("C:/corpus", r"D:\audio\a.wav", "D:/audio/a.wav"),
        ("C:/corpus", "d:/audio/x/../a.wav", "d:/audio/a.wav"),
        ("C:/corpus", r"\\server\share\a.wav", "//server/share/a.wav"),
        ("C:/corpus", r"..\audio\a.wav", "C:/audio/a.wav"),
        ("C:/", "a.wav", "C:/a.wav"),
        ("C:/corpus", r"D:\feats.ark:12", "D:/feats.ark:12"),
        ("s3://bucket/corpus", r"audio\a.wav", "s3://bucket/corpus/audio/a.wav"),
    ],
)
def test_windows_paths(folder, path, meant):
    assert resolve(folder, path) == meant


def lexicon(tmp_path, text, encoding="utf-8"):
    (tmp_path / "my.dict").write_bytes(text.encode(encoding))
    return LexiconSource(str(tmp_path / "my.dict")).read()


@pytest.mark.parametrize(
    "text",
    [
        "one\t0.99\t0.05\t1.2\t0.9\tW AH1 N\ntwo\t1\t0.1\t1\t1.0\tT UW1\n",
        "one 1 W AH1 N\ntwo 0.5 T UW1\n",
        "one 1 W AH1 N\ntwo T UW1\n",
        "one [ONE] 1e-05 W AH1 N\ntwo 0,5 T UW1\n",
        "one -0.69 W AH1 N\ntwo 0 T UW1\n",
        "one W AH1 N\rtwo T UW1\r",
        "\ufeffone W AH1 N\r\ntwo T UW1",
    ],
)
def test_lexicons_with_probabilities_and_any_line_ending(tmp_path, text):
    assert lexicon(tmp_path, text).entries == "one\tw ah n\ntwo\tt uw"


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("oeuf 9 f\nil i l", "il\ti l\noeuf\t9 f"),
        ("a 1 x\nb x 1", "a\t1 x\nb\tx 1"),
        ("eux 1 2\noeuf 0.5 9 f", "eux\t2\noeuf\t9 f"),
        ("a 1 12 7\nb 3 1", "a\t1 12 7\nb\t3 1"),
    ],
)
def test_phones_that_are_figures_stay(tmp_path, text, entries):
    assert lexicon(tmp_path, text).entries == entries


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_a_lexicon_in_another_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(InputError, match=r"my\.dict is not UTF-8"):
        lexicon(tmp_path, "one W AH1 N\ncaf\u00e9 K AE0 F EY1\n", encoding)


@pytest.mark.parametrize("form", ["{}", "-{}.0", "{{sweep: [1, {}]}}"])
def test_a_setting_of_400_digits_is_refused(form):
    with pytest.raises(InputError, match="over 40 digits"):
        read_recipe("sgmm", ["mfcc.lifter=" + form.format("9" * 400)])


@pytest.mark.parametrize("typed", ["Both", "both.", "\uff42oth"])
def test_a_group_is_not_split_by_a_slip_in_one_row(tmp_path, typed):
    corpus_in(tmp_path, test=NFD)
    (tmp_path / "groups.csv").write_text(f"group,utterance\nboth,e\n{typed},b\n", "utf-8")
    (tmp_path / "trials.tsv").write_text(f"both {NFC}-1 target\n", "utf-8")
    with pytest.raises(InputError, match=f"the group '{typed}' is in no trial.*but 'both' is"):
        read_corpus(tmp_path)
