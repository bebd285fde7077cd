import gc
import hashlib
import json
import math
import multiprocessing
import os
import signal
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import soundfile
from runs import command

from segvox.cluster.errors import InputError
from segvox.pipeline.system import System

forking = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def names(system):
    return [speaker.name for speaker in system.speakers()]


def test_the_commands_from_enrolment_to_removal(system, audio):
    folder, test = system.folder, audio["test"][3][0]
    assert command("enrol", folder, "Zoë", *audio["enrol"][3]).stdout.startswith("Enrolled Zoë")
    answer = json.loads(command("verify", folder, "Zoë", test, "--json", "--span", "0.1-").stdout)
    twin = system.verify("Zoë", test, spans=[(0.1, None)])
    assert answer == json.loads(json.dumps(twin.as_dict()))
    assert answer["audio"][0]["sha256"] == hashlib.sha256(test.read_bytes()).hexdigest()
    assert (
        answer["system_sha256"] == hashlib.sha256((folder / "system.json").read_bytes()).hexdigest()
    )
    assert (answer["log_base"], bool(answer["version"])) == ("e", True)
    assert 0.5 < answer["speech_seconds"] < soundfile.info(test).duration
    said = command(
        "identify", folder, *audio["test"][3], "--top", 2, "--false-alarms", "80%"
    ).stdout
    assert said.startswith("Identified as Zoë.")
    assert (said.count("natural log"), "held-out background speakers" in said) == (2, True)
    assert command("enrol", folder, "Zoë", "--remove").returncode == 0
    listed = json.loads(command("enrol", folder, "--list", "--json").stdout)["speakers"]
    assert [each["name"] for each in listed] == ["first", "second", "third"]
    with pytest.raises(InputError, match="not enrolled"):
        system.verify("Zoë", test)
    for wrong in (["first"], ["first", test, "--remove"], ["first", "--list"], []):
        assert command("enrol", folder, *wrong).returncode == 2


def test_identifying_names_the_best_or_nobody(system, audio):
    found = [system.identify(files, false_alarms=0.6) for files in audio["test"]]
    assert [each.speaker for each in found[:2]] == ["first", "second"]
    assert str(found[3]).startswith("None of the enrolled")
    # Three speakers are three chances of a false alarm.
    alone = system.verify("first", audio["test"][0], false_alarms=0.2)
    assert (alone.rule.threshold, alone.score) == (
        found[0].rule.threshold,
        found[0].ranking[0].score,
    )


def test_arrays_channels_and_spans_are_read_as_files_are(system, audio, tmp_path):
    file = audio["test"][0][0]
    samples, rate = soundfile.read(file, dtype="int16")
    expected, own = system.verify("first", file).score, np.r_[samples[::-1][:rate], samples]
    # Speech on the other side would count, as a possible source of echo. Noise does not.
    noise = np.random.default_rng(0).integers(-3000, 3000, len(own), np.int16)
    stereo = np.column_stack([noise, own])
    soundfile.write(tmp_path / "stereo.wav", stereo, rate)
    for source, reading in [
        (samples, {"rate": rate}),
        (samples / 32768, {"rate": rate}),
        (stereo, {"rate": rate, "channel": 2, "spans": [(1, None)]}),
        (tmp_path / "stereo.wav", {"channel": "b", "spans": [(1, None)]}),
    ]:
        assert system.verify("first", source, **reading).score == expected
    halves = system.verify("first", file, spans=[(0, 1), (1, None)])
    assert halves.score == system.verify("first", np.split(samples, [rate]), rate=rate).score
    soundfile.write(tmp_path / "wide.wav", wide := samples.repeat(2), 2 * rate)
    resampled = system.verify("first", tmp_path / "wide.wav").score
    assert system.verify("first", wide, rate=2 * rate).score == resampled != expected


def test_what_cannot_be_judged_is_refused(system, audio, tmp_path):
    file = audio["test"][0][0]
    samples, rate = soundfile.read(file)
    (tmp_path / "text.wav").write_text("not audio")
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * rate)
    for source, reading, reason in [
        (file, {"spans": [(0, 0.5)]}, "too little"),
        (file, {"spans": [(0, 99)]}, "has no span"),
        (file, {"spans": [(math.nan, 1)]}, "has no span"),
        (file, {"spans": (0, 1)}, "no such pair"),
        (file, {"spans": [(0, 1.2), (1, None)]}, "count twice"),
        (file, {"channel": 0}, "number from 1"),
        (file, {"labels": {"sex": "f"}}, "no cohort"),
        ([file, file, file], {"text": ["one", "two"]}, "2 texts for 3"),
        ([file, np.zeros(rate)], {"rate": rate}, "silent"),
        ([], {}, "no audio"),
        (noise, {"rate": rate}, "no speech"),
        (samples, {}, "needs its `rate`"),
        (samples[:0], {"rate": rate}, "has no span"),
        (samples * np.nan, {"rate": rate}, "not numbers"),
        (samples.astype(np.int64), {"rate": rate}, "int16"),
        (np.stack([samples, samples]), {"rate": rate}, "channels"),
        (np.column_stack([samples, samples[::-1]]), {"rate": rate}, "--channel"),
        (tmp_path / "text.wav", {}, "text.wav"),
        (tmp_path / "absent.wav", {}, "No such file"),
    ]:
        with pytest.raises(InputError, match=reason):
            system.verify("first", source, **reading)
        with pytest.raises(InputError, match=reason):
            system.enrol("new", source, **reading)
    assert len(names(system)) == 3


def test_the_enrolment_audio_as_a_test_draws_a_warning(system, audio):
    assert "this very audio" in str(system.verify("first", audio["enrol"][0][1]))
    assert not system.verify("first", audio["test"][0][1]).warnings


def test_a_speaker_is_replaced_only_on_request_and_others_see_it(system, audio):
    other, test = System(system.folder), audio["test"][1]
    assert not other.verify("first", test).accepted
    with pytest.raises(InputError, match="--replace"):
        system.enrol("first", audio["enrol"][1])
    system.enrol("first", audio["enrol"][1], replace=True)
    assert other.verify("first", test).score == other.verify("second", test).score


def test_any_name_stays_text(system, audio, tmp_path):
    odd = ["../../out", "/etc/x", "CON", "First", "a\nb\x1b[2J", "名前", "x" * 5000, "\udcff", "\0"]
    for name in [*odd, "Zoe\u0308"]:
        system.enrol(name, audio["enrol"][0][0])
    assert {*names(system)} == {*odd, "Zoë", "first", "second", "third"}
    assert [*tmp_path.iterdir()] == [system.folder]
    listed = command("enrol", system.folder, "--list").stdout
    assert (listed.count("\n"), "\x1b" in listed) == (len(odd) + 4, False)
    with pytest.raises(InputError, match="blank"):
        system.enrol(" ", audio["enrol"][0])


def test_another_systems_speaker_is_refused(run, system, audio, tmp_path):
    other = System.export(run, tmp_path / "other", "ratio")
    (system.folder / "speakers").rename(other.folder / "speakers")
    with pytest.raises(InputError, match="another system"):
        other.verify("first", audio["test"][0])


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    return child


@forking
def test_a_kill_at_any_line_of_the_writing_loses_nobody(system, audio):
    test, new = audio["test"][0][0], audio["enrol"][1]
    old_score, new_score = (system.verify(name, test).score for name in ("first", "second"))
    outcomes = set()

    def enrol_until(last_line):
        lines = count()

        def trace(frame, event, argument):
            if event == "line" and next(lines) == last_line:
                os.kill(os.getpid(), signal.SIGKILL)
            writers = ("add", "changing", "replace_file", "created", "sync_folder")
            is_ours = Path(frame.f_code.co_filename).stem in ("roster", "writing", "output")
            return trace if is_ours and frame.f_code.co_name in writers else None

        sys.settrace(trace)
        system.enrol("first", new, replace=True)

    for line in count():
        (child := in_child(lambda line=line: enrol_until(line))).join()
        assert names(system) == ["first", "second", "third"]
        outcomes.add((child.exitcode, system.verify("first", test).score))
        if child.exitcode != -signal.SIGKILL:
            break
    assert outcomes == {(-9, old_score), (-9, new_score), (0, new_score)}
    assert not any(system.folder.glob("speakers/*.partial"))


@forking
def test_enrolments_at_once_lose_nobody_and_a_name_goes_to_one(system, audio):
    system.identify(audio["test"][0])
    start = multiprocessing.get_context("fork").Barrier(4)

    def enrol(number):
        for turn in range(5):
            start.wait()
            system.enrol(f"{number}-{turn}", audio["enrol"][number][0])
        start.wait()
        try:
            system.enrol("contested", audio["enrol"][number])
        except InputError:
            sys.exit(2)

    children = [in_child(lambda number=number: enrol(number)) for number in range(4)]
    statuses = [child.join() or child.exitcode for child in children]
    assert sorted(statuses) == [0, 2, 2, 2]
    found = {speaker.name: speaker.audio[0].source for speaker in system.speakers()}
    expected = {f"{n}-{turn}": str(audio["enrol"][n][0]) for n in range(4) for turn in range(5)}
    assert found.items() >= {**expected, "contested": expected[f"{statuses.index(0)}-0"]}.items()


def test_threads_may_share_a_system(system, audio):
    files = [file for own in audio["test"] for file in own]
    with ThreadPoolExecutor(4) as threads:
        found = [*threads.map(lambda file: system.identify(file).ranking, files)]
    assert found == [System(system.folder).identify(file).ranking for file in files]


def test_memory_does_not_grow_with_the_calls(system, audio):
    samples, rate = soundfile.read(audio["test"][0][0])

    def held_after(calls):
        for call in calls:
            system.enrol("first", samples[call:], rate=rate, replace=True)
            system.verify("first", samples[: -call - 1], rate=rate)
        gc.collect()
        sys._clear_type_cache()  # which holds up to 4096 names that numba has looked up
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -held_after(range(5)) + held_after(range(5, 25)) < 20_000
    finally:
        tracemalloc.stop()
