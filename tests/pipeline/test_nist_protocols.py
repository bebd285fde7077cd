"""NIST's and Switchboard's protocols, from a release's folder to results by condition.

The expected counts are taken from the releases' own lists, by the columns that Kaldi's recipes use.
"""

import tracemalloc
from collections import Counter

import nist_trees
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from segvox.cluster.errors import InputError
from segvox.pipeline.commands.prepare import app
from segvox.pipeline.results import summary
from segvox.pipeline.results.assessment import assess
from segvox.pipeline.results.costs import parse_costs
from segvox.pipeline.results.subsets import check_columns, subsets
from segvox.stages.corpus import read_corpus
from segvox.stages.corpus.speakers import find_speakers
from segvox.stages.layouts import kaldi, nist
from segvox.stages.layouts.conversions import Audio, understand
from segvox.stages.layouts.nist_trials import read_trial_key
from segvox.stages.layouts.source import Options


@pytest.fixture
def prepare(tmp_path):
    def call(*arguments, layout="nist-sre"):
        words = [layout, *map(str, arguments), "--out", str(tmp_path / "corpus")]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        return read_corpus(tmp_path / "corpus"), result.output

    return call


def lines(folder, pattern, separator=None):
    files = sorted(folder.rglob(pattern))
    return [line.split(separator) for file in files for line in file.read_text().splitlines()]


def counts(trials, corpus, by):
    """By subset and label."""
    return Counter(
        (name, nist_trees.label(same))
        for name, positions in subsets(trials, corpus, by)
        for same in trials["target"].to_numpy()[positions]
    )


def speakers(corpus, role):
    return set(corpus.utterances.loc[corpus.utterances["role"] == role, "speaker"])


def test_the_eight_conditions_of_2008_by_sex(prepare, tmp_path):
    folder = nist_trees.sre08(tmp_path / "sre08")
    sexes = {test.replace(".sph:", "_"): sex for _, sex, test in lines(folder, "*.ndx")}
    expected = Counter(
        (f"condition{number}=Y+sex={sexes[f'{segment}_{side.upper()}']}", label)
        for _, segment, side, label, *flags in lines(folder, "*.trial.key", ",")[1:]
        for number, flag in enumerate(flags, 1)
        if flag == "Y"
    )
    corpus, said = prepare(folder)
    by = [f"condition{number}=y+sex" for number in range(1, 9)]
    assert counts(corpus.trials, corpus, by) == expected
    assert len(expected) == 8 * 2 * 2
    assert speakers(corpus, "enrol") == speakers(corpus, "test")
    assert speakers(corpus, "enrol") == {f"speaker-700{number}" for number in range(8)}
    assert "condition8" in said
    usual = [name for name, _ in subsets(corpus.trials, corpus, None)]
    assert usual == [*(f"condition{number}=Y" for number in range(1, 9)), "sex=f", "sex=m"]


@pytest.mark.parametrize("given_as", [None, "--key", "--trials"])
def test_2010_leaves_out_what_is_not_scored(prepare, tmp_path, given_as):
    folder = nist_trees.sre10(tmp_path / "sre10")
    key = lines(folder, "*.trialkey.csv", ",")
    expected = Counter(
        (f"condition{number}=Y", label)
        for _, _, _, label, scored, *flags in key
        for number, flag in enumerate(flags, 1)
        if flag == scored == "Y"
    )
    named = [given_as, folder / "keys/coreext-coreext.trialkey.csv"] if given_as else []
    corpus, said = prepare(folder, *named)
    assert counts(corpus.trials, corpus, [f"condition{n}=Y" for n in range(1, 10)]) == expected
    assert f"{sum(row[4] == 'N' for row in key)}  a trial that NIST does not score" in said
    assert "2007" not in corpus.models
    assert speakers(corpus, "enrol") == {f"speaker-700{number}" for number in range(8)}


def test_2016_by_language(prepare, tmp_path):
    folder = nist_trees.sre16(tmp_path / "sre16")
    call_of, language_of = dict(lines(folder, "*segment_key.tsv")), dict(lines(folder, "calls.tsv"))
    expected = Counter(
        (f"language={language_of[call_of[segment]]}", label)
        for _, segment, _, label in lines(folder, "*trial_key.tsv")[1:]
    )
    corpus, _ = prepare(folder)
    assert counts(corpus.trials, corpus, ["language"]) == expected
    for trial in corpus.trials.itertuples():
        assert trial.num_enroll_segs == {"1": "1", "2": "3"}[trial.model[0]]
        assert (trial.phone_num_match == "Y") == (trial.target and trial.test[2] != "2")
    scores = {"system": np.random.default_rng(0).normal(3.0 * corpus.trials["target"], 2)}
    assessment = assess(scores, corpus.trials, corpus, costs=parse_costs("sre16"))
    assert assessment.equalised_by == ["num_enroll_segs", "language", "sex", "phone_num_match"]
    assert "equalised minDCF" in summary.summary(assessment)


def test_summed_tests_of_2004_join_no_speakers_and_go_by_the_models_sex(prepare, tmp_path):
    folder = nist_trees.sre04(tmp_path / "sre04")
    heard = {(row[0], row[5]) for row in lines(folder, "segments.txt")}
    language_of = {row[0]: row[1] for row in lines(folder, "segments.txt")}
    pin_of = dict(lines(folder, "models.txt"))
    expected = Counter(
        (
            f"language={language_of[test[:-4]]}+sex={sex}",
            nist_trees.label((test[:-4], pin_of[model]) in heard),
        )
        for model, sex, test in lines(folder, "*.ndx")
    )
    corpus, _ = prepare(
        folder,
        *("--key", folder / "doc/segments.txt", "--key-columns", "segment,language,speaker=6"),
        *("--key", folder / "doc/models.txt", "--key-columns", "model,speaker"),
    )
    assert counts(corpus.trials, corpus, ["language+sex"]) == expected
    for known in (corpus, None):
        of_models, of_tests = find_speakers(corpus.trials, known).of_trials
        assert len(set(of_models)) == 8
        assert ((of_models == of_tests) == corpus.trials["target"]).all()


def test_models_of_one_speaker_are_still_joined_by_their_tests(tmp_path):
    folder = nist_trees.sre08(tmp_path)
    trials = read_trial_key(next(folder.rglob("*.trial.key")))
    assert len(set(find_speakers(trials).of_trials[0])) == 8


def test_the_key_of_2004_with_its_sides_x1_and_x2(reference_data, tmp_path):
    key = reference_data / "cases/nist/sre04_key.made-up.txt"
    index = [f"{model} m xaeq.sph" for model in (7001, 7002, 7003)]
    audio = ["xaeq.sph", "7001.sph", "7002.sph", "7003.sph"]
    folder = nist_trees.write(tmp_path, {"a.ndx": index}, audio)
    source = nist.read(folder, "", Options(keys=(key,), key_columns=("segment=1,speaker=6",)))
    assert source.trials["target"].tolist() == [True, True, False]


def test_two_speakers_of_one_side_still_contradict(tmp_path):
    lists = {"a.ndx": ["1 m xx.sph"], "key.txt": ["xx A 1", "xx A 2"]}
    folder = nist_trees.write(tmp_path, lists, ["xx.sph", "1.sph"])
    with pytest.raises(InputError, match="contradicts"):
        nist.read(folder, "", Options(key_columns=("segment=1,speaker=3",)))


def test_a_background_has_the_keys_speakers_and_none_who_is_under_test(prepare, tmp_path):
    earlier = nist_trees.sre08(tmp_path / "sre08", people=range(6, 14))
    nist_trees.write(earlier, {"data/train/male/3summed.trn": ["3000 s1.sph"]}, ["data/s1.sph"])
    corpus, said = prepare(nist_trees.sre10(tmp_path / "sre10"), "--background", earlier)
    assert speakers(corpus, "background") == {f"speaker-{number}" for number in range(7008, 7014)}
    assert "4  a background speaker who is also under test" in said
    assert "1  a list of summed calls" in said


def test_lists_from_elsewhere_go_to_the_release_that_they_are_about(prepare, tmp_path):
    earlier = nist_trees.sre04(tmp_path / "sre04")
    lists = {"men.trn": ["100 tr0.sph", "102 tr2.sph", "104 tr4.sph"]}
    nist_trees.write(tmp_path, lists | {"who.txt": ["100 55", "102 55", "104 56"]})
    corpus, _ = prepare(
        *(nist_trees.sre10(tmp_path / "sre10"), "--background", earlier),
        *("--training", tmp_path / "men.trn"),
        *("--key", tmp_path / "who.txt", "--key-columns", "model,speaker"),
    )
    background = corpus.utterances.loc[corpus.utterances["role"] == "background", "speaker"]
    assert background.to_dict() == {"tr0": "speaker-55", "tr2": "speaker-55", "tr4": "speaker-56"}
    assert "target" in corpus.trials


def test_an_unrelated_key_takes_no_memory(tmp_path):
    def peak():
        tracemalloc.start()
        nist.read(tmp_path, "", Options())
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    nist_trees.sre08(tmp_path)
    before = peak()
    other = ["model,segment,side,label", *(f"5{n},z{n},a,target" for n in range(10_000))]
    nist_trees.write(tmp_path, {"data/keys/10sec-10sec.trial.key": other})
    assert peak() < before + 200_000


@pytest.mark.parametrize(
    ("tree", "key"),
    [("sre08", "*.trial.key"), ("sre10", "*.trialkey.csv"), ("sre16", "*trial_key.tsv")],
)
def test_a_key_alone_gives_the_trials_that_prepare_gives(prepare, tmp_path, tree, key):
    folder = getattr(nist_trees, tree)(tmp_path / tree)
    corpus, _ = prepare(folder)
    alone = read_trial_key(next(folder.rglob(key)))
    shared = [name for name in corpus.trials if tree != "sre16" or name in alone]
    assert list(alone) == shared
    assert alone.to_numpy().tolist() == corpus.trials[shared].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "model\ttest\tlabel\tchannel\nx\ty\ttarget\ta\nx\tz\tnontarget\tb\n",
        "x y target a\nx z nontarget b\n",
        "m a 1 0.5\nf b 0 0.2\n",
        "1 x y\n0 x z\n",
        "x Y.wav 1 target\nx Z.wav 0.5 nontarget\n",
    ],
)
def test_other_trial_lists_are_not_taken_for_keys(tmp_path, text):
    (tmp_path / "trials").write_text(text)
    assert read_trial_key(tmp_path / "trials") is None


@pytest.mark.parametrize(
    ("by", "message"),
    [("condition7+sx", "by 'sx'"), ("condition7=yes", "include 'N', 'Y'"), ("sex+", "by ''")],
)
def test_a_wrong_split_names_its_fault(prepare, tmp_path, by, message):
    corpus, _ = prepare(nist_trees.sre08(tmp_path / "sre08"))
    with pytest.raises(InputError, match=message):
        check_columns(corpus.trials, corpus, [by])


def test_switchboards_telephones_and_its_copied_side(prepare, tmp_path):
    calls = {3240 + number: (number % 3 * 2, number % 3 * 2 + 1) for number in range(12)}
    table = [
        f'{call}, "{side}", {1000 + caller}, "555{caller}{call // 3249}", 5'
        for call, callers in calls.items()
        for side, caller in zip("AB", callers, strict=True)
    ]
    audio = [f"sw0{call}.sph" for call in calls]
    folder = nist_trees.write(tmp_path / "swb", {"call_con_tab.csv": table}, audio)
    corpus, said = prepare(folder, layout="switchboard")
    assert "sw03243-B" not in corpus.utterances.index
    assert "a copy of side A" in said
    phones, trials = corpus.utterances["phone"], corpus.trials
    pairs = zip(trials["model"], trials["test"], strict=True)
    same = np.array([phones[corpus.models[model][0]] == phones[test] for model, test in pairs])
    scores = np.where(same, 5.0, 0.0)
    assessment = assess({"system": scores}, trials, corpus)
    found = {result.subset: result for result in assessment.splits}
    assert (found["same.phone=yes"].targets, found["same.phone=yes"].eer_percent) == (same.sum(), 0)
    assert found["same.phone=no"].eer_percent == 50
    assert "On other telephones, system has an EER of 50.00%." in summary.summary(assessment)


def test_kaldis_repeated_lines_are_read_unless_they_differ(tmp_path):
    lists = {"wav.scp": ["u sox a.wav -t wavpcm - |"], "utt2spk": ["u s"]}
    nist_trees.write(tmp_path, lists | {"spk2gender": ["s f", "s  f"]}, ["a.wav"])
    assert kaldi.read(tmp_path, "", Options()).rows[0].sex == "f"
    assert understand("cat a.wav | sox -t wavpcm - -t wavpcm - |") == Audio("a.wav")
    nist_trees.write(tmp_path, {"spk2gender": ["s f", "s m"]})
    with pytest.raises(InputError, match="a duplicate id"):
        kaldi.read(tmp_path, "", Options())


def naive_primary_costs(rows):
    """The least and the actual cost, with each trial weighted by 1 over its partition's count."""
    rows = [row for row in rows if row.target or row.phone_num_match == "N"]
    sizes = Counter((row.target, row.sex, row.language, row.phone_num_match) for row in rows)

    def cost(threshold, prior):
        wrong, total = Counter(), Counter()
        for row in rows:
            weight = 1 / sizes[row.target, row.sex, row.language, row.phone_num_match]
            total[row.target] += weight
            if (row.score >= threshold) != row.target:
                wrong[row.target] += weight
        return wrong[True] / total[True] + (1 - prior) / prior * wrong[False] / total[False]

    thresholds = {np.inf, *(row.score for row in rows)}
    least = [min(cost(each, prior) for each in thresholds) for prior in (0.01, 0.005)]
    actual = [cost(np.log((1 - prior) / prior), prior) for prior in (0.01, 0.005)]
    return np.mean(least), np.mean(actual)


@pytest.mark.parametrize("seed", range(3))
def test_the_equalised_cost_against_a_naive_reference(seed):
    random, size = np.random.default_rng(seed), 600
    is_target = random.random(size) < 0.3
    trials = pd.DataFrame(
        {
            "model": [f"m{number}" for number in range(size)],
            "test": [f"t{number}" for number in range(size)],
            "sex": random.choice(["m", "f"], size, p=[0.8, 0.2]),
            "language": random.choice(["tgl", "yue"], size, p=[0.3, 0.7]),
            "phone_num_match": np.where(random.random(size) < 0.05 + 0.6 * is_target, "Y", "N"),
        },
        dtype="category",
    ).assign(target=is_target)
    means = np.where(trials["sex"] == "m", 8, 4) * is_target
    scores = random.normal(means, 2).round(1)  # with ties
    scores[:5] = np.nan
    result = assess({"s": scores}, trials, costs=parse_costs("sre16"), by=[]).overall["s"]
    expected = naive_primary_costs(trials.assign(score=scores).dropna().itertuples())
    assert (result.equalised_min_dcf, result.equalised_actual_dcf) == pytest.approx(expected)
    assert result.equalised_min_dcf > result.min_dcf + 0.02


def test_partitions_of_one_size_change_nothing():
    is_target = np.arange(400) % 4 < 2
    names = [str(number) for number in range(400)]
    trials = pd.DataFrame(
        {"model": names, "test": names, "sex": ["m", "f"] * 200}, dtype="category"
    )
    trials["target"] = is_target
    scores = {"s": np.random.default_rng(0).normal(4.0 * is_target, 2).round()}
    result = assess(scores, trials, costs=parse_costs("sre16"), by=[]).overall["s"]
    assert result.equalised_eer_percent == pytest.approx(result.eer_percent)
    assert result.equalised_min_dcf == pytest.approx(result.min_dcf)
    assert result.equalised_actual_dcf == pytest.approx(result.actual_dcf)
