import numpy as np
import pytest
import soundfile
from praatio import textgrid
from runs import command, computed, copy_of, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.kernels.voices import DIGITS, RATE, Voice, say
from segvox.stages.hmm.model_files import read_models

QUICK = ["ubm.gaussians=2"]
SEED_ONLY = """
extends: hmm
stages:
  mono: {schedule: []}
  ubm: {gaussians: 1, schedule: []}
"""


def record(folder, name, words, voice, rng):
    samples, times = say(words, voice, rng)
    soundfile.write(folder / f"{name}.wav", samples + rng.normal(0, 2e-4, len(samples)), RATE)
    return times


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """Voices without echo, whose words therefore end where the labels beside them say."""
    folder, rng = tmp_path_factory.mktemp("studio"), np.random.default_rng(0)
    rows, trials = [], []
    for speaker in range(12):
        voice = Voice.draw(rng, "mf"[speaker % 2])
        roles = ["background"] * 6 if speaker < 9 else ["enrol"] * 4 + ["test"] * 2
        for take, role in enumerate(roles):
            name, digits = f"s{speaker}-{take}", sorted(DIGITS)[take % 2 :: 2]
            words = rng.permutation(digits).tolist()
            edges = [0, *np.rint(record(folder, name, words, voice, rng).ravel() * 1e7).astype(int)]
            names = [each for word in words for each in ("sil", word.upper())]
            lines = map("{} {} {}\n".format, edges, edges[1:], names)
            (folder / f"{name}.lab").write_text("".join(lines))
            row = {"utterance": name, "path": f"{name}.wav", "speaker": speaker, "role": role}
            rows.append({**row, "text": " ".join(words), "labels": f"{name}.lab"})
            for model in range(9, 12) if role == "test" else ():
                label = "target" if model == speaker else "nontarget"
                trials.append({"model": model, "test": name, "label": label})
    write_rows(folder / "utterances.tsv", rows)
    write_rows(folder / "trials.tsv", trials)
    return folder


@pytest.fixture
def corpus(studio, tmp_path):
    return copy_of(studio, tmp_path)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return str(tmp_path_factory.mktemp("store"))


@pytest.fixture
def run(tmp_path, store):
    def run(recipe, corpus, *settings, **options):
        return run_inline(
            recipe, corpus, tmp_path / "run", *QUICK, *settings, store=store, **options
        )

    return run


def retell(corpus, texts):
    rows = read_rows(corpus / "utterances.tsv")
    changed = [{**row, "text": texts.get(row["utterance"], row["text"])} for row in rows]
    write_rows(corpus / "utterances.tsv", changed)


def remarks(evaluation):
    return "\n".join(evaluation.runner.progress["seed"].remarks)


def assert_tells_speakers_apart(evaluation, corpus, system="ratio"):
    scores = evaluation.runner.scores[system]
    targets = np.array([row["label"] == "target" for row in read_rows(corpus / "trials.tsv")])
    assert np.isfinite(scores).all()
    assert (scores.reshape(-1, 3).argmax(axis=1) == targets.reshape(-1, 3).argmax(axis=1)).all()


def boundary_errors(corpus, folder):
    """(words, 2), in seconds, from the TextGrids as another library reads them."""
    errors = []
    for row in read_rows(corpus / "utterances.tsv"):
        grid = textgrid.openTextgrid(f"{folder}/{row['utterance']}.TextGrid", False)
        assert grid.tierNames == ("words", "phones", "states")
        assert grid.maxTimestamp == pytest.approx(soundfile.info(corpus / row["path"]).duration)
        words = grid.getTier("words").entries
        assert [word.label for word in words] == row["text"].split()
        truth = np.loadtxt(corpus / row["labels"], usecols=(0, 1))[1::2] / 1e7
        errors += [*(np.array([(word.start, word.end) for word in words]) - truth)]
    return np.array(errors)


@pytest.mark.parametrize("recipe", ["hmm", "shmm"])
def test_the_recipes_find_the_words_and_the_speakers(recipe, studio, run, tmp_path):
    assert_tells_speakers_apart(run(recipe, studio), studio)
    done = command("export", "alignments", tmp_path / "run", "--out", tmp_path / "grids")
    assert "72 of 72" in done.stdout, done.stderr
    errors = abs(boundary_errors(studio, tmp_path / "grids"))
    assert (errors <= 0.03).mean() > 0.95
    assert not computed(run(recipe, studio))


def test_triphones_of_a_built_in_lexicon_with_every_scoring(studio, run):
    recipe = """
extends: shmm
stages:
  seed: {lexicon: english}
  ubm: {triphones: true, min_count: 20}
  speakers: {update: [midpoints, slopes, variances, weights, durations], passes: 2, relevance: 16}
  separate: {do: score, models: speakers, method: separate}
"""
    evaluation = run(recipe, studio)
    for system in ("ratio", "separate", "cosine"):
        assert_tells_speakers_apart(evaluation, studio, system)
    assert "s-ih+k 2" in evaluation.runner.products["segments"].state_names


def test_shared_scores_of_adapted_weights_are_a_chains_not_a_mixtures(studio, run):
    """On one path a speaker's weights can do no better than on their own best path."""
    recipe = "extends: hmm\nstages:\n  own: {do: score, models: speakers, method: separate}\n"
    settings = "speakers.update=[weights]", "speakers.paths=viterbi"
    scores = run(recipe, studio, *settings).runner.scores
    assert np.corrcoef(scores["ratio"], scores["own"])[0, 1] > 0.98
    scores = run(recipe, studio, *settings, "ubm.gaussians=1").runner.scores
    np.testing.assert_allclose(scores["ratio"], 0, atol=1e-6)


def test_system_a_scores_as_the_hmm_where_tau_does_not_bind(studio, run):
    hmm = run("hmm", studio, "ubm.gaussians=1", "speakers.paths=viterbi").runner.scores["ratio"]
    settings = "segments.durations=geometric", "segments.schedule=[]", "speakers.paths=viterbi"
    settings += "speakers.scale=1", "speakers.beam=500"
    settings += "ubm.gaussians=1", "speakers.update=[midpoints]", "segments.max_duration=100"
    np.testing.assert_allclose(
        run("shmm", studio, *settings).runner.scores["ratio"], hmm, atol=1e-4
    )


@pytest.mark.parametrize("durations", ["uniform", "geometric"])
def test_fixed_durations_stay_as_they_are_through_training(durations, studio, run):
    made = run("shmm", studio, f"segments.durations={durations}").runner.products
    hmm, model = made["ubm"].model, made["segments"].model
    scored = np.repeat(model.inventory.spoken, 2)
    loops = np.repeat(hmm.chain.loops, 2)[scored, None]
    wanted = 1 / 15 if durations == "uniform" else (1 - loops) * loops ** np.arange(15)
    np.testing.assert_allclose(model.states.durations[scored], wanted)
    assert model.states.slopes[scored].any()
    np.testing.assert_array_equal(model.chain.loops > 0, ~model.inventory.spoken)


def test_a_test_of_several_utterances_pools_their_frames(corpus, run):
    single = run("hmm", corpus).runner.scores["ratio"].reshape(3, 2, 3)
    members = [(f"g{speaker}", f"s{speaker}-{take}") for speaker in (9, 10, 11) for take in (4, 5)]
    write_rows(corpus / "groups.tsv", [{"group": g, "utterance": u} for g, u in members])
    trials = [{"model": m, "test": f"g{t}"} for t in (9, 10, 11) for m in (9, 10, 11)]
    write_rows(corpus / "trials.tsv", trials)
    pooled = run("hmm", corpus).runner.scores["ratio"].reshape(3, 3)
    assert ((single.min(axis=1) < pooled) & (pooled < single.max(axis=1))).all()


def test_missing_words_are_listed_with_their_utterances_before_any_training(corpus, run, store):
    retell(corpus, {"s0-0": "one niner", "s9-4": "niner sixes", "s1-0": ""})
    with pytest.raises(InputError) as refusal:
        run("hmm", corpus, "seed.lexicon=english")
    for part in ("niner: s0-0, s9-4", "sixes: s9-4", "no text: s1-0", "`missing`"):
        assert part in str(refusal.value)


def test_missing_words_can_be_skipped_or_spelt_and_every_trial_is_scored(corpus, run):
    texts = {row["utterance"]: row["text"] for row in read_rows(corpus / "utterances.tsv")}
    misspelt = {name: texts[name].replace("nine", "ninee") for name in ("s0-1", "s9-1", "s9-5")}
    retell(corpus, {**misspelt, "s1-0": "", "s10-4": ""})
    skipped = run("shmm", corpus, "seed.lexicon=english", "seed.missing=skip")
    assert "pronunciation: 2 (s0-1, s1-0)" in remarks(skipped)
    assert "pronunciation: 3 (s10-4, s9-1, s9-5)" in remarks(skipped)
    assert_tells_speakers_apart(skipped, corpus)
    spelt = run("shmm", corpus, "seed.lexicon=english", "seed.missing=spell")
    assert "lacks them: 1 (ninee)" in remarks(spelt)
    assert "pronunciation: 1 (s1-0)" in remarks(spelt)
    assert_tells_speakers_apart(spelt, corpus)


def test_an_utterance_too_short_for_its_text_is_reported_by_name(corpus, run, tmp_path):
    retell(corpus, {"s9-4": "one two three " * 40})
    with pytest.raises(InputError, match=r"s9-4: .* its text needs \d+"):
        run("shmm", corpus)
    run("shmm", corpus, skip_bad_files=True)
    affected = read_rows(tmp_path / "run" / "affected-trials.tsv")
    assert [row["test"] for row in affected] == ["s9-4"] * 3
    assert len(read_rows(tmp_path / "run" / "scores.tsv")) == 18


def test_a_word_held_longer_than_its_states_can_last_is_scored(corpus, run):
    samples, _ = soundfile.read(corpus / "s9-4.wav")
    peak = abs(samples).argmax()
    held = np.tile(samples[peak - 200 : peak + 200], 100)  # five seconds
    soundfile.write(corpus / "s9-4.wav", np.insert(samples, peak, held), RATE)
    assert np.isfinite(run("shmm", corpus).runner.scores["ratio"]).all()


@pytest.mark.parametrize(
    "lexicon, word, unit", [("words", "nein", "nein"), ("english", "eleven", "l")]
)
def test_a_unit_never_met_in_training_is_named_and_the_rest_is_scored(
    corpus, run, lexicon, word, unit
):
    (text,) = [r["text"] for r in read_rows(corpus / "utterances.tsv") if r["utterance"] == "s9-5"]
    retell(corpus, {"s9-5": text.replace("seven", word)})
    evaluation = run("shmm", corpus, f"seed.lexicon={lexicon}")
    assert f"{unit} in s9-5" in remarks(evaluation)
    assert_tells_speakers_apart(evaluation, corpus)


def test_time_labels_seed_the_models_and_count_in_their_key(corpus, run):
    seed = run(SEED_ONLY, corpus, "seed.labels=true").runner.products["seed"].model
    for file in corpus.glob("*.lab"):
        swapped = file.read_text().replace("ONE", "@").replace("TWO", "ONE").replace("@", "TWO")
        file.write_text(swapped)
    other = run(SEED_ONLY, corpus, "seed.labels=true").runner.products["seed"].model
    one, two = (seed.inventory.state_names.index(f"{word} 3") for word in ("one", "two"))
    np.testing.assert_allclose(
        other.states.midpoints[[one, two]], seed.states.midpoints[[two, one]]
    )
    assert not np.allclose(seed.states.midpoints[one], seed.states.midpoints[two])
    with pytest.raises(InputError, match="name none of the lexicon's units"):
        run(SEED_ONLY, corpus, "seed.labels=true", "seed.lexicon=english")


def test_the_models_of_one_corpus_start_another(studio, small_corpus, corpus, run, tmp_path):
    theirs = run("shmm", small_corpus).runner.products["segments"].model
    done = command("export", "models", tmp_path / "run", "--out", file := tmp_path / "theirs.npz")
    assert done.returncode == 0, done.stderr
    retell(corpus, {"s0-0": "a new text"})
    evaluation = run("hmm", corpus, f"seed.models={file}")
    seed = evaluation.runner.products["seed"].model
    np.testing.assert_array_equal(
        seed.states.slopes[: theirs.states.n_states], theirs.states.slopes
    )
    assert "lack a, new, text" in remarks(evaluation)
    assert_tells_speakers_apart(evaluation, corpus)
    with pytest.raises(InputError, match="deltas is True there and False here"):
        run("hmm", studio, f"seed.models={file}", "cepstra.deltas=false")
    with pytest.raises(InputError, match=r"features: high is 3800.0 there and 3400.0 here\."):
        run("hmm", studio, f"seed.models={file}", "cepstra.high=3400")
    run(SEED_ONLY, corpus, f"seed.models={file}", "cepstra.high=3800")  # the default, written out
    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(InputError, match="holds no chain's models"):
        read_models(file)


def test_a_chains_states_seed_a_mixture(studio, run):
    recipe = """
extends: hmm
stages:
  mixture: {do: train, start: ubm, max_duration: 3, paths: viterbi, schedule: [{passes: 1}]}
  speakers: {background: mixture}
"""
    assert_tells_speakers_apart(run(recipe, studio), studio)


def test_a_chain_refuses_features_without_their_silence(studio, run):
    with pytest.raises(InputError, match="keep_silence"):
        run("hmm", studio, "cepstra.keep_silence=false")


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["hmm", "shmm"])
def test_error_rate_on_spoken_digits(recipe, reference_data, tmp_path, store):
    run_inline(recipe, reference_data / "corpora" / "digits8k", tmp_path, store=store)
    rates = {
        row["system"]: float(row["eer_percent"]) for row in read_rows(tmp_path / "results.tsv")
    }
    assert rates["ratio"] <= 2  # the corpus has too few background speakers for T-norm


def test_a_test_may_hold_only_words_that_the_enrolment_lacks(corpus, run):
    rows = read_rows(corpus / "utterances.tsv")
    halves = {"background": "01", "enrol": "0", "test": "1"}
    rows = [row for row in rows if str(int(row["utterance"][-1]) % 2) in halves[row["role"]]]
    write_rows(corpus / "utterances.tsv", rows)
    trials = [row for row in read_rows(corpus / "trials.tsv") if row["test"].endswith("5")]
    write_rows(corpus / "trials.tsv", trials)
    assert not run("hmm", corpus, "seed.ergodic_share=0").runner.scores["ratio"].any()
    for recipe in ("hmm", "shmm"):
        assert_tells_speakers_apart(run(recipe, corpus), corpus)


def test_a_test_may_hold_only_words_that_the_background_lacks(corpus, run):
    retell(corpus, {"s9-4": "quite other words"})
    assert_tells_speakers_apart(run("hmm", corpus), corpus)
    with pytest.raises(InputError, match="none of its words"):
        run("hmm", corpus, "seed.ergodic_share=0")


def test_lius_prompted_system_has_her_settings(studio, tmp_path):
    quick = [f"{model}.schedule=[{{passes: 2}}]" for model in ("hmm", "shmm")]
    quick += [f"{model}-speakers.passes=2" for model in ("hmm", "shmm")]
    done = run_inline("liu2009-yoho", studio, tmp_path / "run", *quick, "hmm.min_count=20")
    made = done.runner.products
    assert made["shmm"].states.n_features == 13 and made["shmm"].states.max_duration == 15
    assert made["shmm"].n_gaussians == 1 and made["shmm-speakers"].relevance == 0
    assert any(unit.left and unit.right for unit in made["shmm"].model.inventory.units)
    for system in ("hmm-ratio", "shmm-ratio"):
        assert_tells_speakers_apart(done, studio, system)
