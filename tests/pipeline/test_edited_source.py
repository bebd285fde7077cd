"""A run refuses source that was edited after Python imported it."""

import pytest

from segvox.cluster import source
from segvox.cluster.errors import InputError


def test_a_file_that_is_saved_again_is_refused_only_if_its_text_changed(tmp_path, monkeypatch):
    name = "cluster/keys.py"
    text = (source.ROOT / name).read_bytes()
    monkeypatch.setattr(source, "ROOT", tmp_path)
    (tmp_path / "cluster").mkdir()
    (tmp_path / name).write_bytes(text)
    source.require_unchanged()
    (tmp_path / name).write_bytes(text.replace(b"sha256", b"sha512"))
    with pytest.raises(InputError, match=r"cluster/keys\.py was edited"):
        source.require_unchanged()
