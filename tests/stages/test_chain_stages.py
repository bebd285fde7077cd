"""HMMs and the check of a prompt, on words that are each one steady value."""

from collections import defaultdict

import numpy as np
import pytest

from segvox.cluster.errors import InputError
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.engine.memory_work import MemoryCache
from segvox.stages.frontend.features import FeaturesStage
from segvox.stages.hmm.alignment import Clock, tiers_in_seconds
from segvox.stages.hmm.background import Alignments
from segvox.stages.hmm.chain import ChainStage
from segvox.stages.hmm.graphs import Inventory
from segvox.stages.hmm.labels import Interval, parse_labels
from segvox.stages.hmm.lexicon import LexiconSource
from segvox.stages.hmm.model_files import write_models
from segvox.stages.hmm.prompts import misreading
from segvox.stages.hmm.seeding import LabelledShares
from segvox.stages.hmm.train_chain import TrainChainStage
from segvox.stages.items import Item
from segvox.stages.products import Features, Speech
from segvox.stages.ubm.adapt import AdaptStage
from segvox.stages.ubm.score import ScoreStage

SOUNDS = {"_": (0, 0), "a": (6, 0), "b": (0, 6), "c": (-6, 0), "x": (5, 7)}


class Steady(Features):
    """Thirty frames for each letter of the utterance's path, where `_` is a pause."""

    kept = False

    def compute(self, item):
        means = np.repeat([SOUNDS[letter] for letter in item.utterance.path], 30, axis=0)
        frames = means + np.random.default_rng(0).normal(size=means.shape)
        return Speech(frames.astype(np.float32), np.array([0]), item.utterance.text)


def saying(sounds, text=None):
    text = " ".join(sounds.replace("_", "")) if text is None else text
    return Utterance(f"{sounds} {text}", sounds, sounds, seconds=0.3 * len(sounds), text=text)


# Silence has three states and each word one, so a flat start deals every sound to its own.
BACKGROUND = tuple(saying(f"___{words}___") for words in ("abc", "bca", "cab"))


def trained(work, chain=(), **settings):
    start = ChainStage(features="f", states=1, **dict(chain)).given({"f": Steady()}).run(work)
    stage = TrainChainStage(start="start", **{"schedule": [{"passes": 1}], **settings})
    return stage.given({"start": start}).run(work)


@pytest.fixture
def work(new_work):
    return new_work({"ann": BACKGROUND})


def first_misreading(work, test, model=BACKGROUND):
    models = AdaptStage(background="hmm", relevance=1).given({"hmm": trained(work)}).run(work)
    scorer = ScoreStage(models="models").given({"models": models}).run(work)
    cache = MemoryCache(defaultdict(dict))
    found = misreading(scorer, Item(cache, tuple(test)), Item(cache, model), [])
    return found and found[:2]


@pytest.mark.parametrize("place", range(3))
def test_wrong_words_are_found_in_any_of_several_utterances(work, place):
    test = [saying("_ab_"), saying("_c_b_"), saying("_ba_")]
    assert first_misreading(work, test) is None
    test[place] = saying("_a_c_", "a b")
    assert first_misreading(work, test) == ("b", "c")


@pytest.mark.parametrize(
    ("sounds", "text"), [("_c_b_c_", "c a c"), ("_b_c_", "a c"), ("_c_b_", "c a")]
)
def test_a_wrong_word_is_found_at_any_place_in_the_text(work, sounds, text):
    assert first_misreading(work, [saying(sounds, text)]) == ("a", "b")


@pytest.mark.parametrize("sounds", ["_c_a_b_", "_a_c_b_", "_a_b_c_"])
def test_a_word_too_many_is_found_in_any_pause(work, sounds):
    assert first_misreading(work, [saying(sounds, "a b")]) == ("", "c")


def test_words_are_checked_as_the_enrolled_speaker_says_them(work):
    accent = saying("_x_c_", "a c")  # its first word lies nearer to the background's b than to a
    assert first_misreading(work, [accent]) == ("a", "b")
    assert first_misreading(work, [accent], (accent,)) is None


def test_an_alignment_is_timed_from_the_start_of_its_span(work):
    (found,) = work.values(Alignments(trained(work)), [(saying("_ab_c"),)])
    words = tiers_in_seconds(found, Clock(0.02, 0.04), 100, 103.02)["words"]
    assert [each.name for each in words] == ["", "a", "b", "", "c"]
    assert [each.end for each in words] == pytest.approx([100.61, 101.21, 101.81, 102.41, 103.02])


def test_pauses_count_in_no_score(work):
    models = AdaptStage(background="hmm").given({"hmm": trained(work)}).run(work)
    (found,) = work.values(models.evidence, [(saying("___a_"), saying("_bb_", "b"))])
    counts = dict(zip(models.background.state_names, found["segments"].sum(axis=1), strict=True))
    assert {name: round(n) for name, n in counts.items() if n} == {"a 1": 30, "b 1": 60}


def test_a_mended_transcript_trains_the_models_again(new_work):
    def midpoints(last, store):
        work = new_work({"ann": (*BACKGROUND, last)}, store=store)
        return trained(work).states.midpoints.tolist()

    wrong, right = saying("___abc___", "c b a"), saying("___abc___")
    assert midpoints(wrong, "old") != midpoints(right, "old") == midpoints(right, "new")


def test_rows_without_a_text_train_nothing_and_are_still_scored(new_work):
    settings = {"missing": "skip", "ergodic_share": 0.25}
    work = new_work({"ann": (*BACKGROUND, saying("xxx", ""))})
    made, plain = trained(work, settings), trained(new_work({"ann": BACKGROUND}))
    np.testing.assert_allclose(made.states.midpoints[4:], plain.states.midpoints[4:], atol=1e-6)
    models = AdaptStage(background="hmm").given({"hmm": made}).run(work)
    tests = [(saying("_a_", ""),), (saying("a", "b"),)]
    untold, wrong = (each["segments"][4:6, 0] for each in work.values(models.evidence, tests))
    assert untold == pytest.approx([30, 0], abs=0.5) and wrong[0] == pytest.approx(7.5, abs=0.2)


def test_a_test_without_a_text_is_refused_before_any_training(new_work):
    trials = Pairs.every([BACKGROUND], [(saying("_a_"), saying("_b_", ""))])
    with pytest.raises(InputError, match="1 rows have no text"):
        ChainStage(features="f").check(new_work({"ann": BACKGROUND}, trials=trials).data)


def test_growing_follows_the_settings(work):
    assert trained(work, gaussians=3).states.n_states == 3 * (3 + 1 + 3)
    common, rare = (trained(work, triphones=True, min_count=n).model.inventory for n in (2, 3))
    assert {*map(str, common.units[5:])} == {"a+b", "b+c", "c+a", "a-b", "b-c", "c-a"}
    assert not rare.units[5:]


def test_a_lexicon_counts_by_its_content_and_by_whether_it_spells(tmp_path):
    def key(name, text, spells=False):
        (tmp_path / name).write_text(text)
        return LexiconSource(str(tmp_path / name), spells).key

    first = key("a", "one w ah n")
    assert first == key("b", "one w ah n")
    assert first not in (key("a", "one w aa n"), key("a", "one w ah n", spells=True))


def test_a_master_label_file_gives_the_entry_that_matches_most_of_the_path():
    entries = {"*/ann/1": "her", "*/1": "any", "*/bob/1": "his", "*/ann/11": "other"}
    text = "#!MLF!#\n" + "".join(f'"{at}.lab"\n0 9 {name}\n.\n' for at, name in entries.items())
    for folder, name in {"ann": "her", "bob": "his", "cat": "any"}.items():
        assert [each.name for each in parse_labels(text, "all.mlf", f"/{folder}/1.wav")] == [name]


def test_each_time_label_gives_its_own_frames_to_its_unit():
    labels = [Interval(-0.2, 0.61, "b"), Interval(0.61, 1.01, "a"), Interval(1.21, 9, "b")]
    utterance = saying("bab", LabelledShares.as_text(labels))
    inventory = Inventory().with_phones("ab", 1)
    shares = LabelledShares(Steady(), None, inventory, Clock(0.02, 0.04))
    item = Item(MemoryCache(defaultdict(dict)), (utterance,))
    totals, frames = shares.compute([item]), item[Steady()].frames
    assert totals["segments"].ravel().tolist() == [0, 0, 0, 0, 20, 60]
    np.testing.assert_allclose(totals["sums"][4], frames[30:50].sum(axis=0), 1e-5)


@pytest.mark.parametrize("change", [{"low": 200}, {"normalise": "variance"}, {"rasta": True}])
def test_models_of_other_features_of_the_same_size_are_refused(work, tmp_path, change):
    theirs, ours = (FeaturesStage(keep_silence=True, **each).frames() for each in ({}, change))
    write_models(file := tmp_path / "models.npz", trained(work).model, theirs)
    with pytest.raises(InputError, match=f"other features: {next(iter(change))} is"):
        ChainStage(features="f", models=file).given({"f": ours}).run(work)


def test_borrowed_models_keep_their_states_beside_a_new_word(work, new_work, tmp_path):
    theirs = trained(work, gaussians=2)
    write_models(file := tmp_path / "models.npz", theirs.model, Steady())
    other = new_work({"bob": (saying("_a_"), saying("_x_"))})
    made = ChainStage(features="f", models=file, states=2).given({"f": Steady()}).run(other)
    assert made.n_gaussians == 2 and made.state_names[14:] == ["x 1", "x 1", "x 2", "x 2"]
    np.testing.assert_equal(made.states.midpoints[:14], theirs.states.midpoints)
