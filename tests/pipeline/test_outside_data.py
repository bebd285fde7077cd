"""Other toolkits' features, GMMs and vectors going into a run, and ours coming out."""

import numpy as np
import pytest
from kaldi_programs import kaldi, needs_kaldi
from runs import command, computed, copy_of, read_rows, run_inline, write_rows
from typer.testing import CliRunner

from segvox.cluster.errors import InputError
from segvox.pipeline import System
from segvox.pipeline.cli import app
from segvox.pipeline.workbench.exporting import nist_results
from segvox.stages.corpus import read_corpus
from segvox.stages.data.utterances import singly
from segvox.stages.formats.htk import HtkFeatures, read_htk, write_htk
from segvox.stages.formats.kaldi import read_ark, read_scp, write_ark
from segvox.stages.formats.ready_made import read_vectors
from segvox.stages.products import Speech

GMM = """
extends: gmm
stages: {seed: {states: 8}, tnorm: }
result: raw
"""
READY = "mfcc.do=read_features"


def with_gmm(file):
    given = f"seed: , ubm: {{do: read_gmm, features: mfcc, file: {file}}}"
    return GMM.replace("seed: {states: 8}", given)


def export(*arguments):
    result = CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def finished(small_corpus, tmp_path_factory):
    """A run in `run`, with its features in `kaldi` and `htk` and its GMM in `gmm`."""
    folder = tmp_path_factory.mktemp("finished")
    runner = run_inline(GMM, small_corpus, folder / "run").runner
    for form in ("kaldi", "htk"):
        export("features", folder / "run", "--format", form, "--out", folder / form)
    export("gmm", folder / "run", "--out", folder / "gmm")
    return folder, runner


def with_paths(corpus, folder, paths):
    corpus = copy_of(corpus, folder)
    rows = read_rows(corpus / "utterances.tsv")
    write_rows(corpus / "utterances.tsv", [row | {"path": paths[row["utterance"]]} for row in rows])
    return corpus


@pytest.mark.parametrize("listing", ["kaldi/feats.scp", "htk/htk.scp"])
def test_exported_features_give_the_same_scores(finished, small_corpus, tmp_path, listing):
    folder, runner = finished
    corpus = with_paths(small_corpus, tmp_path, read_scp(str(folder / listing)))
    again = run_inline(with_gmm(folder / "gmm"), corpus, tmp_path / "run", READY)
    assert again.runner.scores["raw"] == pytest.approx(runner.scores["raw"], abs=1e-4)
    with pytest.raises(InputError, match="do: read_features"):
        run_inline(GMM, corpus, tmp_path / "run")


def test_an_exported_gmm_gives_the_same_scores(finished, small_corpus, tmp_path):
    folder, runner = finished
    recipe = with_gmm(folder / "gmm")
    again = run_inline(recipe, small_corpus, tmp_path / "run")
    assert again.runner.scores["raw"] == pytest.approx(runner.scores["raw"], abs=1e-5)
    with pytest.raises(InputError, match="a GMM of 40 features, and the frames have 26"):
        run_inline(recipe, small_corpus, tmp_path / "run", "mfcc.cepstra=12")


@needs_kaldi
def test_kaldi_gives_our_likelihoods_from_our_features_and_gmm(finished, tmp_path):
    folder, runner = finished
    background = runner.products["ubm"]
    decoder = background.decoder(background.states, background.search)
    utterances = runner.data.utterances
    speech = runner.work("mfcc").values(background.features, singly(utterances))
    ours = {
        of.name: decoder.log_likelihood(each) for of, each in zip(utterances, speech, strict=True)
    }
    kaldi("copy-feats", "--htk-in", f"scp:{folder}/htk/htk.scp", f"ark:{tmp_path}/htk.ark")
    for source in (f"scp,s:{folder}/kaldi/feats.scp", f"ark:{tmp_path}/htk.ark"):
        kaldi("gmm-global-get-frame-likes", folder / "gmm", source, f"ark:{tmp_path}/likes")
        theirs = {name: likes.sum(dtype=float) for name, likes in read_ark(f"{tmp_path}/likes")}
        assert theirs == pytest.approx(ours, rel=1e-5)


@needs_kaldi
def test_a_gmm_that_kaldi_trained_is_a_background(finished, small_corpus, tmp_path):
    features, gmm = f"ark:{finished[0]}/kaldi/feats.ark", tmp_path / "final.dubm"
    kaldi("gmm-global-init-from-feats", "--num-gauss=8", "--num-iters=3", features, gmm)
    kaldi("gmm-global-get-frame-likes", gmm, features, f"ark:{tmp_path}/likes")
    runner = run_inline(with_gmm(gmm), small_corpus, tmp_path / "run").runner
    background = runner.products["ubm"]
    (_, frames), (_, likes) = next(read_ark(features[4:])), next(read_ark(f"{tmp_path}/likes"))
    decoder = background.decoder(background.states, background.search)
    ours = decoder.log_likelihood(Speech(frames.copy(), np.array([0]), ""))
    assert ours == pytest.approx(likes.sum(dtype=float), rel=1e-5)


def test_only_the_mended_entry_of_an_archive_is_redone(finished, small_corpus, tmp_path):
    frames = dict(read_ark(str(finished[0] / "kaldi" / "feats.ark")))
    name, ark, scp = next(iter(frames)), tmp_path / "a.ark", tmp_path / "a.scp"
    write_ark(ark, scp, (frames | {name: frames[name] * np.nan}).items())
    corpus = with_paths(small_corpus, tmp_path, read_scp(str(scp)))
    with pytest.raises(InputError, match=f"(?s)1 of the utterances.*{name}.*not numbers"):
        run_inline(GMM, corpus, tmp_path / "run", READY)
    write_ark(ark, scp, frames.items())
    assert computed(run_inline(GMM, corpus, tmp_path / "run", READY))["mfcc"] == 1


def test_htk_files_have_the_shift_of_a_trained_systems_features(small_corpus, tmp_path):
    run_inline(GMM, small_corpus, tmp_path / "run", "mfcc.shift=20")
    System.export(tmp_path / "run", system := tmp_path / "system")
    reading = ["mfcc.do=read_system", f"mfcc.system={system}", "mfcc.stage=mfcc"]
    run_inline(GMM, small_corpus, tmp_path / "again", *reading)
    for run in ("run", "again"):
        export("features", tmp_path / run, "--format", "htk", "--out", tmp_path / f"{run}-htk")
        assert read_htk(str(next(tmp_path.glob(f"{run}-htk/*.htk")))).step == 0.02


def test_spans_shaping_and_sizes_of_ready_made_features(finished, small_corpus, tmp_path):
    paths = read_scp(str(finished[0] / "htk" / "htk.scp"))
    name, own = next(iter(paths)), tmp_path / "own.htk"
    frames = read_htk(paths[name]).frames
    frames[:, 0] = np.where(np.arange(len(frames)) < 20, 2, 20)
    write_htk(own, HtkFeatures(frames, 0.02))
    corpus = with_paths(small_corpus, tmp_path, paths | {name: own})
    rows = read_rows(corpus / "utterances.tsv")
    spans = [{"start": 0.2, "end": 1} if row["utterance"] == name else {} for row in rows]
    blank = {"start": "", "end": ""}
    write_rows(corpus / "utterances.tsv", [a | blank | b for a, b in zip(rows, spans, strict=True)])
    settings = READY, "mfcc.deltas=true", "mfcc.energy_column=1"
    runner = run_inline(GMM, corpus, tmp_path / "run", *settings, skip_bad_files=True).runner
    groups = [(each,) for each in runner.data.utterances if each.name == name]
    (speech,) = runner.work("mfcc").values(runner.products["mfcc"], groups)
    assert speech.frames.shape == (30, 80)
    assert np.array_equal(speech.frames[:, :40], frames[20:50])
    write_htk(own, HtkFeatures(frames[:, :13], 0.02))
    with pytest.raises(InputError, match=f"columns differs.*13 for {name}"):
        run_inline(GMM, corpus, tmp_path / "run", READY)


def test_scores_as_kaldi_and_nist_lines(finished, tmp_path):
    run, out = finished[0] / "run", tmp_path / "lines"
    rows = read_rows(run / "scores.tsv")
    export("scores", run, "--out", out)
    assert out.read_text().splitlines() == [" ".join(row.values()) for row in rows]
    threshold = sorted((row["score"] for row in rows), key=float)[-10]
    layouts = {
        2002: "{SEX} {model} 1C {test} {DECISION} {score}",
        2004: "1side n 1side {sex} {model} {test} {decision} {score}",
        2008: "short2 n short3 {sex} {model} {test} a {decision} {score}",
        2010: "core core {sex} {model} {test} a {decision} {score}",
    }
    sexes = dict(finished[1].data.corpus_with_answers.utterances[["speaker", "sex"]].to_numpy())
    for year, layout in layouts.items():
        export("scores", run, "--out", out, "--nist", year, "--threshold", threshold)
        for line, row in zip(out.read_text().splitlines(), rows, strict=True):
            sex, decision = sexes[row["model"]], "ft"[float(row["score"]) >= float(threshold)]
            capitals = {"SEX": sex.upper(), "DECISION": decision.upper()}
            assert line == layout.format(**row, **capitals, sex=sex, decision=decision)


def test_a_side_moves_from_the_id_to_its_own_field(tmp_path):
    rows = ["utterance path speaker role sex channel", "ubm a 1 background m A"]
    rows += ["own b 2245 enrol f A", "xcea_B c 2245 test f B", "take-b d 7 test m A"]
    (tmp_path / "utterances.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    (tmp_path / "trials.tsv").write_text("model\ttest\n2245\txcea_B\n2245\ttake-b\n")
    for name in "abcd":
        (tmp_path / name).touch()
    results = nist_results(read_corpus(tmp_path), np.array([2.5, -1]), with_side=True)
    assert [*results] == [("2245", "xcea", 2.5, "f", "b"), ("2245", "take-b", -1, "f", "a")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scores", "--nist", "2008"], "--threshold"),
        (["scores", "--system", "rav"], "Did you mean `raw`"),
        (["gmm", "--stage", "mfcc"], "ubm, seed"),
    ],
)
def test_wrong_exports_say_why(finished, tmp_path, arguments, message):
    result = command("export", *arguments, finished[0] / "run", "--out", tmp_path / "out")
    assert result.returncode == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_vectors_are_read_alike_from_every_kind_of_file(tmp_path):
    ids, rows = ["007", "b"], np.arange(6, dtype=np.float32).reshape(2, 3)
    write_ark(tmp_path / "binary", tmp_path / "list", zip(ids, rows, strict=True))
    (tmp_path / "text").write_text("007  [ 0 1 2 ]\nb  [ 3 4 5 ]\n")
    np.savez(tmp_path / "table.npz", ids=ids, vectors=rows)
    np.savez(tmp_path / "each.npz", **dict(zip(ids, rows[:, None], strict=True)))
    for file in tmp_path.iterdir():
        vectors = read_vectors(str(file))
        assert list(vectors) == ids
        assert np.array_equal(list(vectors.values()), rows)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' has 1 values, and 'a' has 2"),
        ({"a": np.eye(2)}, "not a vector"),
        ({"a": [{}]}, "more than numbers and text"),
        ({"ids": ["a", "a"], "vectors": np.eye(2)}, "'a' twice"),
        ({"ids": ["a"], "vectors": np.eye(2)}, "shape"),
    ],
)
def test_wrong_vectors_say_why(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_vectors(str(tmp_path / "a.npz"))


VECTORS = """
stages:
  given:  {do: read_vectors}
  cosine: {do: cosine, vectors: given}
  snorm:  {do: normalise, scores: cosine, method: s}
  plda:   {do: plda, vectors: given}
"""


@pytest.fixture
def embeddings(small_corpus):
    """For each utterance, its speaker's point and some noise."""
    rng, rows = np.random.default_rng(0), read_rows(small_corpus / "utterances.tsv")
    points = {row["speaker"]: rng.normal(size=12) for row in rows}
    return {row["utterance"]: points[row["speaker"]] + 0.1 * rng.normal(size=12) for row in rows}


def test_vectors_by_id_or_by_place_go_through_the_back_ends(embeddings, small_corpus, tmp_path):
    write_ark(tmp_path / "x.ark", scp := tmp_path / "x.scp", embeddings.items())
    by_id = run_inline(VECTORS, small_corpus, tmp_path / "a", f"given.file={scp}")
    corpus = with_paths(small_corpus, tmp_path, read_scp(str(scp)))
    by_place = run_inline(VECTORS, corpus, tmp_path / "b")
    is_target = by_id.corpus.trials["target"].to_numpy()
    for system in ("cosine", "snorm", "plda"):
        scores = by_id.runner.scores[system]
        assert scores[is_target].min() > scores[~is_target].max()
        assert by_place.runner.scores[system] == pytest.approx(scores, rel=1e-4, abs=1e-5)


def test_missing_and_changed_vectors_are_noticed(embeddings, small_corpus, tmp_path):
    def run(vectors):
        np.savez(tmp_path / "x.npz", **vectors)
        return run_inline(VECTORS, small_corpus, tmp_path / "run", f"given.file={tmp_path}/x.npz")

    before = run(embeddings)
    tests = before.corpus.trials["test"].to_numpy()
    after = run(embeddings | {tests[0]: -embeddings[tests[0]]})
    changed = before.runner.scores["cosine"] != after.runner.scores["cosine"]
    assert np.array_equal(changed, tests == tests[0])
    with pytest.raises(InputError, match=f"{tests[0]}: .*has no vector"):
        run({name: vector for name, vector in embeddings.items() if name != tests[0]})
    with pytest.raises(InputError, match="none of the utterances"):
        run({f"{name}.wav": vector for name, vector in embeddings.items()})


def test_a_changed_vector_is_noticed_though_the_trials_do_not_name_it(
    embeddings, small_corpus, tmp_path
):
    """Development trials may, and their scores are filed under the same key."""
    keys = set()
    for value in (1.0, 2.0):
        np.savez(file := tmp_path / "x.npz", **embeddings, other=np.full(12, value))
        run = run_inline(VECTORS, small_corpus, tmp_path / "run", f"given.file={file}")
        keys.add(run.runner.products["cosine"].key)
    assert len(keys) == 2
