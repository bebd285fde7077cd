import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segvox.cluster.errors import InputError
from segvox.stages.corpus import read_table, read_trials, tables, write_table

CLEAN = "model\ttest\tscore\n007\tNA\t1.5\n1e3\tnull\t-2\nZoë\ttwo words\t0.25\n"
EXPECTED = [["007", "NA", 1.5], ["1e3", "null", -2.0], ["Zoë", "two words", 0.25]]
AS_SAVED = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.replace("model", "Model").replace("score", "SCORE"),
    "stray spaces": CLEAN.replace("\t", " \t\xa0").replace("\n", " \n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n\t\t\n  \n"),
    "title": 'Scores, "first try\n\n' + CLEAN,
    "padded title": "Scores;;\n;;\n" + CLEAN.replace("\t", ";"),
    "empty columns": CLEAN.replace("\n", "\t\t\n"),
    "row numbers": "".join(f"{n or ''}\t{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "quotes": '"' + CLEAN.replace("\t", '", "').replace("\n", '"\n"')[:-1],
    "no final line break": CLEAN[:-1],
}


@pytest.fixture
def table(tmp_path):
    def write(text):
        path = tmp_path / "table.tsv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def read_scores(path):
    return read_table(path, ["model", "test", "score"], numbers=["score"]).rows


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_the_same_however_it_was_saved(table, form):
    rows = read_scores(table(AS_SAVED[form]))
    assert list(rows) == ["model", "test", "score"]
    assert rows.to_numpy().tolist() == EXPECTED
    assert list(rows["model"].cat.categories) == ["007", "1e3", "Zoë"]


def test_rows_know_their_lines(table):
    path = table('title\nmodel,note\n\na,"two\nlines"\nb,\n')
    assert list(read_table(path, ["model", "note"]).rows.index) == [4, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("model\ttset\tscore\na\tb\t1\n", "line 1: the header lacks 'test'"),
        ("a\tb\t1\n", "line 1: found .* no header"),
        ("model\ttest\tscore\tScore\n", "two columns are named 'score'"),
        (CLEAN + "a\tb\thigh\n", "line 5: the score 'high'"),
        (CLEAN + "a\tb\t1,5\n", "line 5: the score '1,5'"),
        ("model\ttest\tscore\na\tb\t1,234\n", "line 2: the score '1,234'"),
        (CLEAN + "a\tb\t1\tmore\n", "line 5: a cell lies in a column that has no name"),
        (CLEAN + "a\tb\t1\n" * 99 + "a\tb\t1\t2\t3\t4\n", "line 104: a cell lies"),
        (CLEAN + 'a\t"b\t1\n', "line 5: a quotation mark"),
        (CLEAN + 'a\t"b\t1\nc\td"\t2\n', "line 5: a quotation mark"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("model\ttest\tscore" + "\t" * 2000, "over 1000 columns"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_is_ambiguous_is_refused_by_its_cause(table, text, message):
    with pytest.raises(InputError, match=message):
        read_scores(table(text))


@pytest.mark.parametrize("longest", [1, 7, 8, 9, 16, 17, 300])
def test_ids_of_any_length_survive_chunks(table, monkeypatch, longest):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 600)
    rng = np.random.default_rng(longest)
    late = ["".join(rng.choice(list("abé"), rng.integers(1, longest + 1))) for _ in range(700)]
    ids = ["a"] * tables.HEAD_LINES + late
    rows = read_table(table("\n".join(["id", *ids])), ["id"]).rows
    assert rows["id"].tolist() == ids
    assert list(rows["id"].cat.categories) == list(dict.fromkeys(ids))


texts = st.text("=+-@'\"\t\n ,;é#10.aN", min_size=1).map(str.strip).filter(bool)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(texts.filter(lambda text: not {"\t", "\n"} <= set(text)), min_size=1))
def test_written_text_reads_back_and_is_no_formula(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "written.tsv"
    values = np.random.default_rng(0).normal(size=len(ids)).astype(np.float32)
    write_table(path, {"model": ids, "test": pd.Categorical(ids), "score": values})
    rows = read_scores(path)
    assert rows["model"].tolist() == rows["test"].tolist() == ids
    assert np.array_equal(rows["score"].to_numpy(np.float32), values)
    for cell, *_ in csv.reader(io.StringIO(path.read_text("utf-8")), delimiter="\t"):
        if cell[0] in "=+-@":
            float(cell)


def test_missing_values_are_written_as_empty_cells(tmp_path):
    write_table(tmp_path / "a.tsv", {"id": ["=1+1", None], "score": [np.nan, 2.0], "n": [1, -2]})
    assert (tmp_path / "a.tsv").read_text() == "id\tscore\tn\n'=1+1\t\t1\n\t2\t-2\n"


def test_a_failed_write_leaves_the_old_table(table):
    path = table(CLEAN)
    with pytest.raises(ValueError, match="format"):
        write_table(path, {"score": [1.0]}, float_format="%y")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text("utf-8") == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "1 a target\n0 b nontarget\n",
        "1  a\ttgt \n 0 b imp\n",
        "Model;Test;Label\n1;a;TRUE\n0;b;Non-Target\n",
        "modelid\tsegment\ttargettype\n1\ta\t1\n0\tb\t0\n",
        "1 1 a\n0 0 b\n",
    ],
)
def test_trial_lists_of_each_kind(table, text):
    assert read_trials(table(text)).rows.to_numpy().tolist() == [
        ["1", "a", True],
        ["0", "b", False],
    ]


@pytest.mark.parametrize("text", ["a b\n", "model,test\na,b\n", "model,test,label\na,b,\n"])
def test_trials_without_labels_are_blind(table, text):
    assert list(read_trials(table(text)).rows) == ["model", "test"]
