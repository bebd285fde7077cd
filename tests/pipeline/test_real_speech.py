"""The main recipes, as they are shipped, on a small part of a corpus of read English."""

from collections import defaultdict

import pytest
from runs import read_rows, run_inline, write_rows

# In percent. Two seeds gave 13.3 and 14.7, 20.0 and 20.5, and 12.5 twice. Chance is 50.
MOST_EER = {"gmm": 19, "sgmm": 26, "best": 17}


def write_part(whole, folder):
    """80 background utterances, and 30 targets who each have two to enrol and four tests."""
    own = defaultdict(lambda: defaultdict(list))
    for row in read_rows(whole / "utterances.tsv"):
        own[row["role"]][row["speaker"]].append(row | {"path": str(whole / row["path"])})
    targets = [*own["enrol"]][:30]
    rows = [each[0] for each in own["background"].values()][:80]
    rows += [row for each in targets for row in own["enrol"][each][:2] + own["test"][each][:4]]
    names, trials = {row["utterance"] for row in rows}, read_rows(whole / "trials.tsv")
    write_rows(folder / "utterances.tsv", rows)
    write_rows(
        folder / "trials.tsv", [t for t in trials if t["model"] in targets and t["test"] in names]
    )
    return folder


@pytest.fixture(scope="module")
def corpus(reference_data, tmp_path_factory):
    return write_part(reference_data / "corpora/libri8k", tmp_path_factory.mktemp("part"))


@pytest.mark.parametrize("recipe", MOST_EER)
def test_error_rate(recipe, corpus, tmp_path):
    result = run_inline(recipe, corpus, tmp_path, store=str(corpus / "store")).runner.result
    rows = read_rows(tmp_path / "results.tsv")
    (row,) = (each for each in rows if (each["system"], each["subset"]) == (result, "all"))
    assert (row["targets"], row["unscored"]) == ("120", "0")
    assert float(row["eer_percent"]) < MOST_EER[recipe]
