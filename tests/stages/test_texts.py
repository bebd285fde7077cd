import itertools
from collections import Counter

import numpy as np
import pytest

from segvox.cluster.errors import InputError, UnusableError
from segvox.stages.hmm.graphs import UNTRAINED, Inventory, Unit, compile_graph
from segvox.stages.hmm.labels import parse_labels
from segvox.stages.hmm.lexicon import SILENCE, Lexicon, LexiconSource

CMUDICT = """\
;;; a comment
READ  R IY1 D
READ(2)  R EH1 D
record R EH1 K ER0 D # the noun
record(2) R EH2 K ER0 D
a.m. EY2 EH1 M
'tis T IH1 Z
x-ray EH1 K S R EY2
#sharp-sign SH AA1 R P
sun S AH1 N
lamp L AE1 M P
"""


def lexicon_from(text, folder, **options):
    (file := folder / "words.dict").write_text(text, encoding="utf-8", newline="")
    return LexiconSource(str(file), **options).read()


def test_cmudict_format(tmp_path):
    lexicon = lexicon_from("\ufeff" + CMUDICT.replace("\n", "\r\n"), tmp_path)
    assert lexicon.pronunciations("read") == (("r", "iy", "d"), ("r", "eh", "d"))
    assert lexicon.pronunciations("record") == (("r", "eh", "k", "er", "d"),)
    assert lexicon.pronunciations("#sharp-sign") == (("sh", "aa", "r", "p"),)
    words = lexicon.words('’Tis "READ," a.m. (x-ray) sun-lamp — re')
    assert words == ["'tis", "read", "a.m.", "x-ray", "sun", "lamp", "re"]
    assert [word for word in words if lexicon.lacks(word)] == ["re"]


def test_htk_format_keeps_case_and_tones_and_drops_pauses(tmp_path):
    text = "SENT-START [] sil\nMA [ma] 0.7 m a1 sp\nMA 0.3 m a3 sp\nShe S i\n\\'em @ m\n"
    lexicon = lexicon_from(text, tmp_path)
    assert lexicon.pronunciations("ma") == (("m", "a1"), ("m", "a3"))
    assert lexicon.pronunciations("she") == (("S", "i"),)
    assert lexicon.words("SENT-START ma 'em") == ["ma", "'em"]


@pytest.mark.parametrize("text, reason", [("one W AH N\ntwo\n", "line 2"), ("\n", "empty")])
def test_a_broken_lexicon_is_refused(tmp_path, text, reason):
    with pytest.raises(InputError, match=reason):
        lexicon_from(text, tmp_path)


def test_every_entry_is_found_and_nothing_else():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice([*"ab'é"], rng.integers(1, 5))) for _ in range(300)]
    listed = {word: [(f"p{n}", "q")] for n, word in enumerate(words[:100])}
    lexicon = Lexicon.from_arrays(Lexicon.of(listed).to_arrays())
    for word in [*words, "", "!", "\U0001f600"]:
        assert lexicon.pronunciations(word) == tuple(listed.get(word, ()))


def test_english_reads_yoho_prompts_and_digits():
    english = LexiconSource("english").read()
    assert english.words("26_81_57") == english.words("Twenty-six, eighty-one fifty seven.")
    assert " ".join(english.words("40 13 07 905")) == "forty thirteen zero seven nine zero five"
    for number in range(100):
        assert all(map(english.pronunciations, english.words(str(number))))


def test_whole_words_suit_any_script():
    assert Lexicon().words("واحد، اثنان Cafe\u0301! 26_81") == ["واحد", "اثنان", "café", "26", "81"]
    assert Lexicon().pronunciations("واحد") == (("واحد",),)


def test_missing_words_are_spelt_from_listed_words_and_letters(tmp_path):
    assert lexicon_from(CMUDICT, tmp_path).pronunciations("lampss") == ()
    lexicon = lexicon_from(CMUDICT, tmp_path, spells=True)
    assert lexicon.pronunciations("lampss") == (("l", "ae", "m", "p", "s"),)
    assert lexicon.pronunciations("три") == ()


LEXICON = Lexicon.of({"ab": [("a", "b"), ("a",)], "c": [("c",), ("b", "c")], "z": [("z",)]})
MONOPHONES = Inventory().with_phones("abc", 2)


def test_contexts_back_off_by_count():
    counts = Counter({Unit("a", "b", "c"): 5, Unit("a", "b", "a"): 2, Unit("b", "b", "c"): 4})
    counts |= {Unit("a", "c", "a"): 4, Unit("a", SILENCE, "b"): 99}
    inventory = MONOPHONES.with_contexts(counts, 5)

    def unit_for(*context):
        return str(inventory.units[inventory.find(Unit(*context))])

    assert unit_for("a", "b", "c") == "a-b+c"
    assert unit_for("a", "b", "a") == unit_for("a", "b", "z") == "a-b"
    assert unit_for("b", "b", "c") == unit_for("z", "b", "c") == "b+c"
    assert unit_for("z", "b", "z") == "b"
    assert unit_for("a", "c", "a") == "c"
    assert unit_for("a", SILENCE, "b") == SILENCE
    assert unit_for("a", "z", "b") == UNTRAINED
    assert Inventory.from_arrays(inventory.to_arrays()) == inventory


def paths_of(graph):
    def onward(node):
        if graph.final[node]:
            yield (graph.states[node],)
        for target in graph.arcs[graph.arcs[:, 0] == node, 1]:
            yield from ((graph.states[node], *rest) for rest in onward(target))

    return Counter(path for node in np.flatnonzero(graph.initial) for path in onward(node))


@pytest.mark.parametrize("seed", range(12))
def test_a_graph_holds_each_way_of_saying_the_text_once(seed):
    rng = np.random.default_rng(seed)
    contexts = itertools.product([*"abc", SILENCE], "abc", [*"abc", SILENCE])
    counts = Counter({Unit(*context): int(rng.geometric(0.4)) - 1 for context in contexts})
    inventory = MONOPHONES.with_contexts(counts, int(rng.choice([1, 4, 7, 99])))
    words = rng.choice(["ab", "c", "z"], rng.integers(3)).tolist()
    words.insert(rng.integers(len(words) + 1), str(rng.choice(["ab", "c"])))

    pause = [(), (SILENCE,)]
    choices = [pause, *(each for word in words for each in (LEXICON.pronunciations(word), pause))]
    wanted = Counter()
    for parts in itertools.product(*choices):
        phones = [SILENCE, *itertools.chain(*parts), SILENCE]
        units = map(Unit, phones, phones[1:-1], phones[2:])
        wanted[tuple(np.concatenate([inventory.states_of(unit) for unit in units]))] += 1
    assert paths_of(compile_graph(" ".join(words), LEXICON, inventory).graph) == wanted


def test_a_pronunciation_with_an_untrained_phone_yields_to_another():
    spelling = compile_graph("ab", LEXICON, Inventory().with_phones("a", 2))
    assert spelling.phones == (SILENCE, "a", SILENCE)


@pytest.mark.parametrize(
    "text, reason", [(" ... ", "no text"), ("ab q", "lacks 'q'"), ("z z", "none of its words")]
)
def test_what_cannot_be_spelt_says_why(text, reason):
    with pytest.raises(UnusableError, match=reason):
        compile_graph(text, LEXICON, MONOPHONES)


def test_timit_labels_become_cmudict_phones():
    text = "0 1600 h#\n1600 2400 dcl\n2400 3200 jh\n3200 4000 q\n4000 4800 ix\n4800 6400 kcl\n"
    assert parse_labels(text, "SX1.PHN", "SX1.WAV") == [
        (0, 0.1, SILENCE), (0.1, 0.2, "jh"), (0.25, 0.3, "ih"), (0.3, 0.4, "k"),
    ]  # fmt: skip


def test_htk_labels_and_master_label_files():
    lines = "0 1000000 sil\r\n1000000 2500000 a -12.5 word\r\n///\r\n0 2500000 b\r\n"
    assert parse_labels(lines, "x.lab", "x.wav") == [(0, 0.1, SILENCE), (0.1, 0.25, "a")]
    master = '#!MLF!#\n"*/x.lab"\n0 10 a\n.\n"*/s2/x.lab"\n0 10 b\n.\n"*/xx.lab"\n0 10 c\n.\n'
    found = [parse_labels(master, "all.mlf", f"/c/{name}.wav") for name in ("s1/x", "s2/x", "xx")]
    assert [[label.name for label in own] for own in found] == [["a"], ["b"], ["c"]]
    with pytest.raises(InputError, match=r"no labels for y\.wav"):
        parse_labels(master, "all.mlf", "y.wav")
    with pytest.raises(InputError, match=r"x\.lab, line 2"):
        parse_labels("0 10 a\nb\n", "x.lab", "x.wav")
