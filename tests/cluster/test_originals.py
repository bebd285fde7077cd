"""A file that was once found harmlessly touched is still watched, and so are its neighbours."""

import os
from pathlib import Path

import numpy as np
import pytest

from segvox.cluster.errors import ChangedError
from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.stages.data.dataset import Dataset, locate
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.engine.progress import Progress
from segvox.stages.formats.ready_made import read_frames
from segvox.stages.items import Collection


class Content(Collection):
    kept = True
    number: int = 0

    def compute(self, item):
        return {"text": np.array("".join(Path(each.path).read_text() for each in item.group))}


class FirstValues(Collection):
    def compute(self, item):
        return [read_frames(each.path)[0][0, 0] for each in item.group]


def hashed(folder, paths):
    """A new run's work, and one group of all the files."""
    index = StoreIndex(Store(str(folder / "store")))
    work = ClusterWork(Dataset({}, None), index, Progress(""), InlinePool())
    recordings = work.recordings([*map(str, paths)])
    return work, [tuple(locate(path, path, each) for path, each in recordings.items())]


@pytest.fixture
def files(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    return [tmp_path / "a", tmp_path / "b"]


@pytest.mark.parametrize("changed", [0, 1])
def test_a_real_change_after_a_harmless_touch_is_noticed(tmp_path, files, changed):
    work, groups = hashed(tmp_path, files)
    for file in files:
        os.utime(file, (1, 1))
    assert work.values(Content(1), groups) == [{"text": "ab"}]
    files[changed].write_text("x")
    with pytest.raises(ChangedError, match=f"{files[changed]} changed"):
        work.fill(Content(2), groups)
    assert not work.index.store.listing(Content(2).key)


def test_what_is_harmless_to_a_later_run_is_still_a_change_to_an_earlier(tmp_path, files):
    earlier, groups = hashed(tmp_path, files)
    files[1].write_text("new")
    later, new_groups = hashed(tmp_path, files)
    os.utime(files[1], (1, 1))
    assert later.values(Content(), new_groups) == [{"text": "anew"}]
    with pytest.raises(ChangedError):
        earlier.values(Content(), groups)


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_change_is_noticed_after_the_reading_and_blamed_for_its_error(tmp_path, files, is_kept):
    class Meddling(Content):
        kept = is_kept

        def compute(self, item):
            found = super().compute(item)
            files[1].write_text("longer")
            if is_kept:
                raise IndexError
            return found

    work, groups = hashed(tmp_path, files)
    with pytest.raises(ChangedError):
        work.values(Meddling(), groups)


def test_a_change_to_a_later_entry_of_an_archive_is_noticed(tmp_path):
    archive = tmp_path / "feats.ark"

    def write(second):
        archive.write_text(f"a  [\n 1 1\n 1 1 ]\nb  [\n {second} 2\n 2 2 ]\n")

    write(2)
    work, groups = hashed(
        tmp_path, [f"{archive}:{at}" for at in (2, archive.read_text().index("b") + 2)]
    )
    assert work.values(FirstValues(), groups) == [[1, 2]]
    write(3)
    os.utime(archive, (1, 1))
    with pytest.raises(ChangedError):
        work.values(FirstValues(), groups)
