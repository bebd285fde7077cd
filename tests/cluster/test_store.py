import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from segvox.cluster.blocks import deal
from segvox.cluster.errors import DamagedError, InputError
from segvox.cluster.keys import Keyed, key_of
from segvox.cluster.storage.packs import Entry
from segvox.cluster.storage.store import Store

rng = np.random.default_rng(0)
ENTRIES = {
    "a": Entry({"frames": rng.random((5, 3), np.float32), "n": np.array(5), "w": np.array(["é"])}),
    "failed": Entry({}, [["why"]]),
    "b": Entry({"frames": rng.random((2, 3), np.float32), "n": np.array(2), "w": np.array(["xy"])}),
}


@pytest.fixture
def store(tmp_path):
    store = Store(str(tmp_path / "store"), {"frames": ("frame", "feature")})
    store.create()
    return store


def read_all(store):
    with store.reader() as reader:
        listing = store.listing("shelf")
        return {key: Entry(reader.read(address), address.note) for key, address in listing.items()}


def test_entries_come_back_as_written(store):
    assert store.write("shelf", ENTRIES) == store.listing("shelf")
    np.testing.assert_equal(read_all(store), ENTRIES)


def test_xarray_opens_a_pack_with_named_dimensions(store):
    pack = store.write("shelf", ENTRIES)["a"].pack
    opened = xr.open_zarr(store.url, group=pack, consolidated=False)
    assert opened.frames.dims == ("frame", "feature")
    frames = [ENTRIES[key].arrays["frames"] for key in "ab"]
    np.testing.assert_array_equal(opened.frames, np.concatenate(frames))
    assert opened.n.values.tolist() == [5, 2]
    assert opened.w.values.tolist() == [["é"], ["xy"]]


@pytest.mark.parametrize("damage", ["delete", "cut", "flip"])
def test_damaged_data_is_never_read(store, tmp_path, damage):
    pack = store.write("shelf", ENTRIES)["a"].pack
    chunk = tmp_path / "store" / pack / "frames" / "c.0.0"
    content = bytearray(chunk.read_bytes())
    content[9] ^= 1
    if damage == "delete":
        chunk.unlink()
    else:
        chunk.write_bytes(content[:8] if damage == "cut" else content)
    with pytest.raises(DamagedError):
        read_all(store)
    store.retract_if_damaged(pack)
    assert store.listing("shelf") == {}


def test_a_torn_or_altered_record_publishes_nothing(store, tmp_path):
    record = tmp_path / "store" / store.write("shelf", ENTRIES)["a"].pack / "zarr.json"
    content = record.read_bytes()
    for changed in (content[:-9], b"", content.replace(b"[5, 3]", b"[3, 5]")):
        record.write_bytes(changed)
        assert store.listing("shelf") == {}


def test_a_store_of_a_newer_format_is_refused(store, tmp_path):
    (tmp_path / "store" / "zarr.json").write_text(json.dumps({"attributes": {"segvox_format": 99}}))
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        store.create()


def test_a_key_follows_every_field_and_the_version():
    class Thing(Keyed):
        size: int
        parts_: tuple = ()

    first = Thing(1, (Thing(2), np.zeros(2)))
    assert first.key == Thing(1, (Thing(2), np.zeros(2))).key
    assert first.key != Thing(1, (Thing(3), np.zeros(2))).key
    assert first.key != Thing(1, (Thing(2), np.ones(2))).key
    Thing.version = 2
    assert first.key != Thing(1, (Thing(2), np.zeros(2))).key
    with pytest.raises(TypeError):
        key_of(object())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0.1, 50), max_size=200), st.floats(1, 500))
def test_blocks_hold_everything_once_and_stay_near_the_limit(weights, limit):
    blocks = deal(weights, weights, limit)
    assert [weight for block in blocks for weight in block] == weights
    assert all(sum(block) <= limit + max(block) + 1e-6 for block in blocks)
