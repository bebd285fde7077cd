"""A system that stays open sees every change to its folder, and no change undoes another."""

import errno
import os
import shutil

import locket
import pytest
from system.hand_made import PLAIN, recalibrate, small_system

from segvox.cluster.errors import InputError, StorageError
from segvox.pipeline.system import System
from segvox.pipeline.system.roster import Roster
from segvox.pipeline.system.searching import state_of


@pytest.fixture
def small(tmp_path, audio):
    return small_system(tmp_path, audio)


def sources(system):
    return {each.name: [a.source for a in each.audio] for each in system.speakers()}


def file_of(system, name):
    return Roster(system.folder / "speakers").file_of(name)


def before_the_next_lock(monkeypatch, change):
    """Another writer gets in at the last moment at which it can."""
    lock_file = locket.lock_file

    def overtaken(*arguments):
        monkeypatch.setattr(locket, "lock_file", lock_file)
        change()
        return lock_file(*arguments)

    monkeypatch.setattr(locket, "lock_file", overtaken)


@pytest.mark.parametrize("how", ["replace", "add", "swap"])
def test_a_changed_speaker_is_normalised_by_their_own_cohort_scores(small, audio, how):
    test, other = audio["test"][0][0], System(small.folder)
    before = small.identify(test).ranking
    for name, files in zip(("ann", "bob", "cy"), audio["enrol"][3:], strict=True):
        if how == "swap":
            other.remove(name)
            other.enrol(name.upper(), files[0])
        else:
            other.enrol(name, files[0], **{how: True})
        after = small.identify(test).ranking
        assert after == System(small.folder).identify(test).ranking != before
        before = after


def test_an_earlier_test_leaves_no_trace_in_the_next_answer(small, audio):
    for files in audio["test"][:3]:
        assert small.identify(files[0]) == System(small.folder).identify(files[0])


def test_a_removed_speaker_is_neither_ranked_nor_a_peer(small, audio):
    recalibrate(small, unrelated=(-50.0, 1.0))
    test = audio["test"][0][0]
    assert "2 other voices" in small.verify("ann", test).correction
    System(small.folder).remove("bob")
    assert small.verify("ann", test).correction is None
    assert {each.speaker for each in small.identify(test).ranking} == {"ann", "cy"}


def test_a_file_copied_over_with_the_same_size_and_time_is_read_again(small, audio):
    test, file = audio["test"][0][0], small.folder / "calibration.json"
    before, status = small.verify("ann", test), file.stat()
    (copy := file.with_name("copy")).write_text(file.read_text().replace("-4.0", "-3.0"))
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    copy.replace(file)
    assert (before.calibration.offset, small.verify("ann", test).calibration.offset) == (-4, -3)


def test_a_new_calibration_decides_the_next_call(small, audio):
    test = audio["test"][0][0]
    for threshold, offset, accepted in [(-99, 3, True), (99, 2, False), (-99, -1, False)]:
        recalibrate(small, weight=0.0, offset=offset, points=[[0.001, threshold, 0]])
        answer = small.verify("ann", test)
        assert (answer.accepted, answer.log_likelihood_ratio) == (accepted, offset)
    (small.folder / "calibration.json").unlink()
    assert small.verify("ann", test).log_likelihood_ratio is None


def test_an_answer_cites_the_calibration_that_it_was_decided_by(small, audio):
    class ReadDuringCalibration:
        def __fspath__(self):
            recalibrate(small, weight=0.0, offset=1.0)
            return str(audio["test"][0][0])

    expected = small.verify("ann", audio["test"][0][0])
    assert small.verify("ann", ReadDuringCalibration()) == expected
    assert small.calibration.offset == 1


def test_another_systems_calibration_or_a_damaged_one_decides_nothing(small, audio):
    PLAIN.write(small.folder)
    with pytest.raises(InputError, match="another system's"):
        small.verify("ann", audio["test"][0][0])
    (small.folder / "calibration.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        small.verify("ann", audio["test"][0][0])


@pytest.mark.parametrize("how", ["add", "replace"])
def test_adding_does_not_undo_a_change_that_came_between(small, audio, monkeypatch, how):
    theirs, mine = str(audio["enrol"][0][1]), str(audio["test"][0][0])
    kept = [*sources(small)["ann"], theirs] if how == "add" else [theirs]
    other = System(small.folder)
    before_the_next_lock(monkeypatch, lambda: other.enrol("ann", theirs, **{how: True}))
    with pytest.raises(InputError, match="changed meanwhile"):
        small.enrol("ann", mine, add=True)
    assert sources(small)["ann"] == kept
    small.enrol("ann", mine, add=True)
    assert sources(small)["ann"] == [*kept, mine]


def test_adding_does_not_bring_back_a_speaker_who_was_removed_meanwhile(small, audio, monkeypatch):
    before_the_next_lock(monkeypatch, lambda: System(small.folder).remove("ann"))
    with pytest.raises(InputError, match="changed meanwhile"):
        small.enrol("ann", audio["enrol"][0][1], add=True)
    assert [*sources(small)] == ["bob", "cy"]


def test_a_name_that_was_taken_meanwhile_stays_with_its_owner(small, audio, monkeypatch):
    theirs = str(audio["enrol"][3][0])
    before_the_next_lock(monkeypatch, lambda: System(small.folder).enrol("di", theirs))
    with pytest.raises(InputError, match="enrolled already"):
        small.enrol("di", audio["enrol"][4][0])
    assert sources(small)["di"] == [theirs]


def test_a_refused_enrolment_leaves_the_old_model(small, audio, monkeypatch):
    before, new = file_of(small, "ann").read_bytes(), audio["enrol"][0][1]
    monkeypatch.setattr("segvox.pipeline.system.system.LEAST_ENROLMENT", 3)
    with pytest.raises(InputError, match="not both"):
        small.enrol("ann", new, add=True, replace=True)
    with pytest.raises(InputError, match="too little"):
        small.enrol("ann", new, replace=True)
    assert file_of(small, "ann").read_bytes() == before
    assert len(small.enrol("ann", new, add=True).audio) == 2  # which may be of any length


def test_a_full_disk_loses_neither_a_speaker_nor_the_calibration(small, audio, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = sources(small), small.calibration
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space"):
        small.enrol("ann", audio["enrol"][3][0], replace=True)
    with pytest.raises(StorageError, match="No space"):
        recalibrate(small, offset=0.0)
    assert (sources(small), small.calibration) == before


def test_a_name_is_found_however_its_accents_are_typed(small, audio):
    small.enrol("Zo\u00eb", audio["enrol"][3][0])
    assert small.verify("Zoe\u0308", audio["test"][3][0]).speaker == "Zo\u00eb"
    small.remove("Zoe\u0308")
    with pytest.raises(InputError, match="not enrolled"):
        small.remove("Ann")
    assert [*sources(small)] == ["ann", "bob", "cy"]


def test_a_damaged_speaker_stops_identifying_but_not_the_verifying_of_others(small, audio):
    recalibrate(small, unrelated=(0.0, 1.0))
    test = audio["test"][0][0]
    score = small.verify("ann", test).score
    file_of(small, "bob").write_bytes(file_of(small, "bob").read_bytes()[:200])
    assert small.verify("ann", test).score == pytest.approx(score)
    with pytest.raises(InputError, match="damaged"):
        small.identify(test)


def test_unlabelled_recordings_replace_the_earlier_ones_or_else_leave_them(small, audio, tmp_path):
    recalibrate(small, unrelated=(-50.0, 1.0))
    line, pair = [files[0] for files in audio["background"]], audio["test"][0]
    small.calibrate_unlabelled(line[:10])
    assert "10 other voices" in small.compare(*pair).correction
    System(small.folder).calibrate_unlabelled(line[8:16])
    expected = small.compare(*pair)
    assert "8 other voices" in expected.correction
    with pytest.raises(InputError, match="at least 8"):
        small.calibrate_unlabelled(line[:7])
    with pytest.raises(InputError, match="--skip-bad-files"):
        small.calibrate_unlabelled([*line[:8], tmp_path / "absent.wav"])
    assert small.compare(*pair) == expected
    assert [*sources(small)] == ["ann", "bob", "cy"]
    kept = Roster(small.folder / "unlabelled").speakers()
    assert {each.audio[0].source for each in kept} == {""}


def test_a_search_is_resumed_only_while_nothing_that_decides_has_changed(small, audio):
    def add_an_unlabelled_voice():
        (folder := small.folder / "unlabelled").mkdir()
        shutil.copy(file_of(small, "ann"), folder)

    def touch_the_calibration():
        os.utime(small.folder / "calibration.json", ns=(1, 1))

    states = [state_of(small.folder)]
    small.verify("ann", audio["test"][0][0])
    assert state_of(small.folder) == states[0]
    for change in (
        lambda: recalibrate(small, offset=-4.25),
        touch_the_calibration,
        lambda: small.enrol("bob", audio["enrol"][1][1], add=True),
        lambda: small.remove("cy"),
        add_an_unlabelled_voice,
    ):
        change()
        assert state_of(small.folder) not in states
        states.append(state_of(small.folder))


def test_a_search_follows_a_new_calibration_and_counts_a_file_once(small, audio):
    file = audio["test"][0][0]
    for threshold, accepted in [(-99, True), (99, False)]:
        recalibrate(small, weight=0.0, offset=3.0, points=[[0.001, threshold, 0]])
        found = small.find("ann", [file, file])
        assert (found.accepted, len(found.sources)) == (accepted, 1)
    assert found.false_alarms_an_hour == pytest.approx(max(3, 0.001 / found.hours))
    assert 1 < found.hours * 3600 < 5
