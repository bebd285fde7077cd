"""`segvox status` and `segvox clean`."""

import re
import shutil
import time
from dataclasses import replace

import pytest
from daemons import wait_until
from runs import SMALL, command, computed, run_inline

from segvox.cluster.errors import InputError
from segvox.cluster.storage import journal
from segvox.cluster.storage.packs import Entry
from segvox.cluster.storage.store import Store
from segvox.pipeline.running.amounts import as_bytes
from segvox.pipeline.running.housekeeping import clean_store, status_of

OTHER = "ubm.max_duration=2"
RESULT_GROUP = f"thing-{'0' * 24}"


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def clean(location, *forget, dry_run=False):
    return clean_store(str(location), [*map(str, forget)], dry_run=dry_run)


def shelves_in(store):
    return {folder.name for folder in store.glob("*-*/")}


def test_status_needs_the_store_alone(out, tmp_path):
    store = shutil.move(out / "store.zarr", tmp_path / "elsewhere")
    shown = command("status", store)
    assert shown.returncode == 0 and "Finished at" in shown.stdout
    assert re.search(r"^ubm +done +\d+ s +6 +0 +0$", shown.stdout, re.MULTILINE)
    size = sum(file.stat().st_size for file in store.glob("*/**/*") if file.is_file())
    assert f"holds {as_bytes(size)}" in shown.stdout


def test_status_follows_a_run_and_sees_that_it_was_killed(job, daemons):
    job.hold()
    run = daemons.segvox(*job.arguments())
    job.wait_for(run)
    wait_until(lambda: re.search(r"ubm +running at \d+%", status_of(str(job.out))))
    assert f"as process {run.pid}" in status_of(str(job.out))
    run.end()
    assert re.search(r"(?s)Killed.*ubm +stopped at.*ratio +waiting", status_of(str(job.out)))


def test_status_shows_a_failure_and_clean_keeps_what_resuming_needs(job):
    job.run()
    before = shelves_in(job.out / "store.zarr")
    plugin = job.plugin.read_text()
    job.plugin.write_text(plugin.replace("return item", "raise KeyError('oops')  #"))
    with pytest.raises(KeyError):
        job.run()
    assert re.search(r"(?s)Failed at.*KeyError: 'oops'.*ubm +failed", status_of(str(job.out)))
    clean(job.out)
    assert shelves_in(job.out / "store.zarr") >= before


@pytest.mark.parametrize("name", ["status", "clean"])
def test_a_folder_without_a_store_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / "mine").touch()
    ran = command(name, tmp_path)
    assert ran.returncode == 2 and "no store" in ran.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["mine"]


def test_clean_removes_what_a_changed_recipe_left_and_nothing_that_it_needs(corpus, finished, out):
    store = out / "store.zarr"
    run_inline("sgmm", corpus, out, *SMALL, OTHER)
    run_inline("sgmm", corpus, out, *SMALL)  # finds all done, and so opens no features
    before = shelves_in(store)
    assert "Would remove" in clean(out, dry_run=True) and shelves_in(store) == before
    clean(out)
    assert before > shelves_in(store) == shelves_in(finished / "store.zarr")
    assert not computed(run_inline("sgmm", corpus, out, *SMALL))


def test_clean_spares_all_that_segvox_did_not_write(out, tmp_path):
    store = out / "store.zarr"
    pack = Store(str(store)).write(RESULT_GROUP, {"key": Entry({})})["key"].pack
    outside = tmp_path / "outside" / ("1" * 16) / "zarr.json"
    mine = [
        out / "notes",
        store / "notes",
        store / "mine/zarr.json",
        store / pack / "notes",
        outside,
    ]
    for file in mine:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    (store / f"link-{'1' * 24}").symlink_to(tmp_path / "outside")
    clean(out)
    assert all(file.read_text() == "mine" for file in mine)
    assert not (store / pack / "zarr.json").exists()


def test_clean_removes_half_written_packs(out):
    record = max(out.glob("store.zarr/cepstra-*/*/zarr.json"))
    record.unlink()
    clean(out)
    assert not record.parent.exists() and any(record.parent.parent.glob("*/zarr.json"))


def test_runs_share_a_store_until_they_are_forgotten(corpus, tmp_path):
    store, (one, two) = tmp_path / "store", (tmp_path / "one", tmp_path / "two")
    run_inline("sgmm", corpus, one, *SMALL, store=str(store))
    first = shelves_in(store)
    shared = computed(run_inline("sgmm", corpus, two, *SMALL, OTHER, store=str(store)))
    assert "ubm" in shared and not shared.keys() & {"mfcc", "seed"}
    assert "Removed 0 B" in clean(one)
    assert str(two) in status_of(str(store)) and str(two) not in status_of(str(one))
    both, moved = shelves_in(store), one.rename(tmp_path / "moved")
    two.rename(tmp_path / "renamed")
    assert f"--forget {two}" in clean(store) and shelves_in(store) == both
    run_inline("sgmm", corpus, two, *SMALL, store=str(store))  # another run, under the old name
    assert f"--forget {two}\n" in clean(two) and shelves_in(store) == both
    clean(moved, two, f"{two}#2")
    assert shelves_in(store) == first
    with pytest.raises(InputError, match="the store's runs are"):
        clean(moved, two)
    clean(moved, one)
    assert not shelves_in(store)


def test_a_run_on_another_machine_is_under_way_while_it_is_heard_from(out):
    store = Store(str(out / "store.zarr"))
    pen = journal.Journal(store, journal.Attempt("/far/away", "sgmm", host="elsewhere"))
    pen.write()
    store.write(RESULT_GROUP, {"key": Entry({})})  # which the run has not yet said that it needs
    assert "Removed 0 B" in clean(out, "/far/away")
    assert not replace(pen.attempt, updated=time.time() - 1000).is_under_way
    pen.write(state="failed")
    clean(out)
    assert not store.listing(RESULT_GROUP) and "/far/away" in status_of(store.url)
