"""What a loaded system holds between calls changes no answer."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from segvox.pipeline.system import System, roster

SPECIMEN = Path(__file__).with_name("format-2") / "compensated"
TEST = SPECIMEN.with_name("test.flac")


def test_an_unusable_member_of_the_cohort_shifts_no_others_values():
    scoring = System(SPECIMEN)._loaded.scoring
    key = next(iter(scoring.names))
    memory = {(key, ("bad",)): None, (key, ("good",)): {"vector": [1.0]}}
    assert scoring.restored(*scoring.saved_form(memory)) == memory


def test_verifying_and_identifying_in_turn_give_the_scores_of_a_fresh_system(tmp_path):
    system = System(shutil.copytree(SPECIMEN, tmp_path / "system"))
    system.enrol("other", TEST)
    alone = {name: system.verify(name, TEST).score for name in ("speaker", "other")}
    assert {each.speaker: each.score for each in system.identify(TEST).ranking} == alone


class WatchedLock:
    """A lock that tells when a thread has to wait for it."""

    def __init__(self, contended):
        self.lock, self.contended = threading.Lock(), contended

    def __enter__(self):
        if not self.lock.acquire(blocking=False):
            self.contended.set()
            self.lock.acquire()

    def __exit__(self, *_):
        self.lock.release()


def test_two_threads_load_one_model_which_is_then_not_its_own_peer(monkeypatch):
    """The first thread's read lasts until the second waits for it, or else reads the file too."""
    models, reading, met = System(SPECIMEN)._loaded.enrolled, threading.Event(), threading.Event()
    read, readers = models.read, []

    def held_read(file):
        readers.append(threading.get_ident())
        (met if reading.is_set() else reading).set()
        assert met.wait(60)
        return read(file)

    monkeypatch.setattr(roster, "_LOADING", WatchedLock(met))
    monkeypatch.setattr(models, "read", held_read)
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(models.named, "speaker")
        assert reading.wait(60)
        second = threads.submit(models.named, "speaker")
    assert len(readers) == 1
    assert [first.result()] == [second.result()] == models.peers()
