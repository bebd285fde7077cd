"""Reading many entries, the journal of runs, and what cleaning must spare."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from segvox.cluster.errors import DamagedError, InputError
from segvox.cluster.storage import journal, reader, space
from segvox.cluster.storage import store as store_module
from segvox.cluster.storage.index import StoreIndex, write_temporary
from segvox.cluster.storage.journal import Attempt, Journal
from segvox.cluster.storage.packs import Entry
from segvox.cluster.storage.scratch import StoreWithScratch
from segvox.cluster.storage.store import Store

A, B, C = (f"group-{letter * 24}" for letter in "abc")


@pytest.fixture
def store(tmp_path):
    store = Store(str(tmp_path / "store"))
    store.create()
    return store


def entries(*numbers):
    """Entry n holds its number n times."""
    return {str(n): Entry({"values": np.full(n, float(n))}) for n in numbers}


def test_many_entries_are_read_whatever_their_gaps_repeats_and_packs(store, monkeypatch):
    monkeypatch.setattr(store_module, "RECORDS_AT_ONCE", 2)
    monkeypatch.setattr(reader, "OPEN_FILES", 2)
    for numbers in ([0, 1, 2, 3, 4], [5, 6, 7], [8], [9, 10], [11]):
        store.write(A, entries(*numbers))
    listing, wanted, seen = store.listing(A), [4, 1, 0, 7, 1, 2, 10, 8, 5, 11, 4], []
    assert len(listing) == 12
    with store.reader() as reading:
        for places, values in reading.read_many([listing[str(n)] for n in wanted], "values"):
            assert values.tolist() == [wanted[at] for at in places for _ in range(wanted[at])]
            seen += places
    assert sorted(seen) == [*range(len(wanted))]


def test_damage_to_the_last_entry_is_found_and_costs_only_its_own_pack(store):
    sound, damaged = store.write(A, entries(4)), store.write(A, entries(1, 2, 3))
    chunk = Path(store.root, damaged["3"].pack, "values", "c.0")
    content = bytearray(chunk.read_bytes())
    content[-5] ^= 1
    chunk.write_bytes(content)
    with store.reader() as reading, pytest.raises(DamagedError):
        list(reading.read_many([*damaged.values()], "values"))
    (unpublished := Path(store.root, A, "0" * 16)).mkdir()
    for pack in store.packs(A):
        store.retract_if_damaged(pack)
    assert store.listing(A) == sound and unpublished.exists()


def test_a_later_entry_of_a_wider_type_loses_nothing(store):
    given = [
        {"n": np.array(1), "text": np.array("a")},
        {"n": np.array(2.5), "text": np.array("abc")},
    ]
    listing = store.write(A, {str(at): Entry(arrays) for at, arrays in enumerate(given)})
    assert [*map(store.read, listing.values())] == given


def test_temporary_results_stay_with_their_own_group_and_run(store):
    group = StoreIndex(store, "run").temporary_group
    for name, number in ((A, 1), (B, 2)):
        write_temporary(store, group, name, {"key": Entry({"n": np.array(number)})})
    resumed = StoreIndex(store, "run")
    assert [store.read(resumed[name]["key"])["n"] for name in (A, B)] == [1, 2]
    assert not resumed[C] and not StoreIndex(store, "other")[A]
    resumed.discard_temporary()
    assert not resumed[A]


def test_a_store_that_is_only_read_is_never_written_to_or_removed_from(store):
    kept, reading = store.write(A, entries(1)), StoreWithScratch(store.url)
    made = reading.write(A, entries(2))
    assert [len(reading.read(at)["values"]) for at in (kept | made).values()] == [1, 2]
    reading.remove(A)
    assert store.listing(A) == kept


def test_other_zarr_data_is_not_taken_for_a_store(tmp_path):
    (tmp_path / "zarr.json").write_text(text := '{"zarr_format": 3, "attributes": {}}')
    with pytest.raises(InputError, match="other Zarr data"):
        Store(str(tmp_path)).create()
    assert (tmp_path / "zarr.json").read_text() == text


def noted(store, run, **fields):
    pen = Journal(store, Attempt(run, "title", **{"host": "elsewhere", **fields}))
    pen.write()
    return pen


def test_a_long_run_elsewhere_lives_by_its_heartbeat(store):
    pen = noted(store, "run", began=time.time() - 9000)
    pen.attempt = replace(pen.attempt, updated=time.time() - 400)
    assert not pen.attempt.is_under_way
    pen.write()
    (attempt,) = journal.entries(store).values()
    assert attempt.is_under_way and not replace(attempt, state="stopped").is_under_way


def test_a_run_here_is_dead_if_its_process_number_is_used_again():
    assert Attempt("run", "title").is_under_way
    assert not Attempt("run", "title", began=1000.0).is_under_way


def test_a_finished_run_supersedes_only_its_own_dead_attempts(store):
    noted(store, "run", name="failed", state="failed", began=1.0)
    noted(store, "other", name="another run", state="failed", began=2.0)
    noted(store, "run", name="under way", began=3.0)
    noted(store, "run", name="finished", state="finished", began=4.0).supersede_earlier()
    assert [each.name for each in journal.attempts(store)] == [
        "another run",
        "under way",
        "finished",
    ]


def written(store, group, seconds_ago):
    store.write(group, entries(1))
    for file in Path(store.root, group).rglob("*"):
        os.utime(file, (time.time() - seconds_ago,) * 2)


def unneeded_groups(store, forgotten=()):
    files = space.unneeded(store, space.files_of(store), forgotten)
    return {file.result_group for file in files} - {journal.RESULT_GROUP}


def test_cleaning_spares_what_is_new_since_the_oldest_live_run_began(store):
    for ago in (5000, 100):
        noted(store, f"run {ago}", began=time.time() - ago)
    noted(store, "done", state="finished", began=1.0)
    for group, ago in ((A, 6000), (B, 5030), (C, 3000)):  # the storage's clock may be behind
        written(store, group, ago)
    for record in Path(store.root, C).glob("*/zarr.json"):
        record.unlink()  # as if the pack were still being written
    assert unneeded_groups(store) == unneeded_groups(store, ["run 5000"]) == {A}


def test_cleaning_spares_what_any_attempt_of_a_remembered_run_refers_to(store):
    for group in (A, B, C):
        written(store, group, 0)
    noted(store, "one", state="finished", shelves=[A])
    noted(store, "one", state="failed", shelves=[B])
    noted(store, "two", state="finished", shelves=[B, C])
    found = [unneeded_groups(store, forgotten) for forgotten in ([], ["one"], ["two"])]
    assert found == [set(), {A}, {C}]
