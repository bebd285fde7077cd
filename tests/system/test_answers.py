"""What scripts and programs get from a system: statuses, truth, JSON, and the ways in for audio."""

import hashlib
import json
import subprocess

import numpy as np
import pytest
import soundfile
from runs import SEGVOX, command, read_rows, run_inline

from segvox.cluster.errors import InputError
from segvox.pipeline.system import system as module


def test_only_an_acceptance_is_true_and_exits_with_0(system, audio, tmp_path):
    own, other = audio["enrol"][0], audio["test"][3]
    assert system.verify("first", own) and system.identify(own, false_alarms=0.2)
    assert not system.verify("first", other) and not system.identify(other)
    assert command("verify", system.folder, "first", *own).returncode == 0
    assert command("verify", system.folder, "first", *other).returncode == 1
    (system.folder / "calibration.json").unlink()
    assert not system.verify("first", own)
    assert command("identify", system.folder, *own).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["nobody", "a.wav"], "not enrolled"), (["first"], "AUDIO")]
)
def test_a_refusal_is_json_too(system, arguments, cause):
    done = command("verify", system.folder, *arguments, "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["accepted"], cause in answer["error"]) == (2, None, True)


def test_bytes_and_standard_input_are_read_as_the_file_is(system, audio):
    file = audio["test"][0][0]
    expected, content = system.verify("first", file).score, file.read_bytes()
    assert system.verify("first", content).score == expected
    arguments = [SEGVOX, "verify", system.folder, "first", "-", "--json"]
    answer = json.loads(subprocess.run(arguments, input=content, capture_output=True).stdout)
    assert answer["score"] == expected
    assert answer["audio"][0]["sha256"] == hashlib.sha256(content).hexdigest()
    with pytest.raises(InputError, match=r"^the bytes given"):
        system.verify("first", b"not audio")


def test_comparing_scores_as_enrolling_would_and_saves_nothing(system, audio):
    known, questioned = audio["enrol"][4][0], audio["test"][4][0]
    before = sorted(system.folder.rglob("*"))
    done = command(
        "compare", system.folder, known, questioned, "--json", "--span=0.2-", "--span=0-"
    )
    assert sorted(system.folder.rglob("*")) == before
    system.enrol("known", known, spans=[(0.2, None)])
    answer = json.loads(done.stdout)
    assert answer["score"] == pytest.approx(system.verify("known", questioned).score, abs=1e-9)
    assert (answer["known"][0]["start"], answer["log_likelihood_ratio"] is None) == (0.2, False)


def test_adding_gives_the_model_of_all_the_speech_without_the_earlier_audio(system, audio):
    first, second = audio["enrol"][4]
    samples, rate = soundfile.read(first)
    system.enrol("in parts", samples, rate=rate)
    assert len(system.enrol("in parts", second, add=True).audio) == 2
    system.enrol("at once", [first, second])
    scores = [system.verify(name, audio["test"][4]).score for name in ("in parts", "at once")]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
    with pytest.raises(InputError, match="count twice"):
        system.enrol("in parts", second, add=True)
    with pytest.raises(InputError, match="not enrolled"):
        system.enrol("nobody", second, add=True)


def test_under_three_seconds_enrol_nobody(system, audio, monkeypatch):
    monkeypatch.undo()  # the tests' short voices have the limit lifted
    assert module.LEAST_ENROLMENT == 3
    with pytest.raises(InputError, match="at least 3 s"):
        system.enrol("brief", audio["enrol"][1][0])
    assert system.enrol("enough", audio["enrol"][1]).speech_seconds > 3


def test_a_narrow_band_gets_no_decision_until_the_line_is_known(system, audio):
    def muffled(file):
        samples, _ = soundfile.read(file)
        spectrum = np.fft.rfft(samples)
        spectrum[len(spectrum) * 4 // 10 :] = 0
        return np.fft.irfft(spectrum)

    system.enrol("caller", [*map(muffled, audio["enrol"][4])], rate=8000)
    test = [*map(muffled, audio["test"][5])]
    answer = system.verify("caller", test, rate=8000)
    assert answer.accepted is answer.log_likelihood_ratio is None
    assert "holds nothing above 1," in answer.reason and "--unlabelled" in str(answer)
    line = [muffled(files[0]) for files in audio["background"]]
    with pytest.raises(InputError, match="at least 8 different"):
        system.calibrate_unlabelled(line[:4] * 3, rate=8000)
    assert system.calibrate_unlabelled(line, rate=8000, skip_bad_files=True).recordings >= 15
    known = system.verify("caller", test, rate=8000)
    assert (known.accepted, known.score) == (False, answer.score)
    assert "other voices" in known.correction


def test_a_match_that_a_shared_channel_could_explain_gets_no_decision(system, audio):
    def verified():
        return system.verify("first", audio["enrol"][0], false_alarms=0.3)

    assert verified()
    file = system.folder / "calibration.json"
    fields = json.loads(file.read_text())
    fields["allowance"]["offset"] -= 1000
    file.write_text(json.dumps(fields))
    assert (verified().accepted, verified().log_likelihood_ratio) == (None, 0)
    assert "allowance" in verified().correction and "both recordings share" in verified().reason
    system.calibrate_unlabelled([files[0] for files in audio["background"]])
    assert verified()


def test_a_folder_without_audio_is_refused_beside_good_recordings(system, audio, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "calls.txt").write_text("no audio")
    given = [*(files[0] for files in audio["background"]), folder]
    with pytest.raises(InputError, match="notes has no audio files"):
        system.calibrate_unlabelled(given)
    with pytest.raises(InputError, match="notes has no audio files"):
        system.find("first", given)


def test_a_prompted_system_rejects_its_speaker_saying_other_words(small_corpus, tmp_path):
    run_inline("hmm", small_corpus, tmp_path / "run", "ubm.gaussians=1")
    system = module.System.export(tmp_path / "run", tmp_path / "system")
    rows = [row for row in read_rows(small_corpus / "utterances.tsv") if row["speaker"] == "t02"]
    files, texts = [small_corpus / row["path"] for row in rows], [row["text"] for row in rows]
    system.enrol("anna", files, text=texts)
    (tmp_path / "system/calibration.json").unlink()  # so that the voice decides nothing
    assert system.verify("anna", files[0], text=texts[0]).accepted is None
    said, *rest = texts[0].split()
    other = "six" if said != "six" else "nine"
    answer = system.verify("anna", files[0], text=" ".join([other, *rest]))
    assert answer.accepted is False and f"`{said}` in place of `{other}`" in answer.reason
