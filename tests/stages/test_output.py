"""The one rule for output, on plain files."""

import os
import shutil

import pytest

from segvox.cluster.errors import InputError
from segvox.stages.formats.output import RECORD, Output, output_file


def write(folder, contents, command="test", **options):
    with Output(folder, command, ["a", "b"], ["parts/*"], **options).replacing() as staging:
        (staging / "parts").mkdir()
        for name, text in contents.items():
            (staging / name).write_text(text)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != RECORD)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_own_files_are_replaced_or_removed_in_a_copy_and_a_users_stay(tmp_path):
    write(tmp_path / "first", {"a": "1", "b": "1", "parts/é x": "1"})
    out = shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copy)
    (out / "parts/mine").write_text("mine")
    write(out, {"a": "2"})
    assert contents(out) == {"a": "2", "parts/mine": "mine"}


@pytest.mark.parametrize("name", ["a", "parts/x"])
def test_an_edit_that_keeps_size_and_time_is_refused_before_the_work(tmp_path, name):
    write(tmp_path, {"a": "1", "parts/x": "1"})
    before = (tmp_path / name).stat()
    (tmp_path / name).write_text("9")
    os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match=f"(?s){name} was edited.*--overwrite"):
        Output(tmp_path, "test", ["a"], ["parts/*"])
    write(tmp_path, {"a": "2"}, overwrite=True)
    assert contents(tmp_path) == {"a": "2"}


def test_another_commands_file_is_refused(tmp_path):
    write(tmp_path, {"a": "1"})
    with pytest.raises(InputError, match="not on record"):
        write(tmp_path, {"a": "2"}, command="other")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(InputError, match="--overwrite"), output_file(tmp_path / "a", "x") as path:
        path.write_text("ours")
        (tmp_path / "a").write_text("mine")
    assert contents(tmp_path) == {"a": "mine"}


def test_an_input_is_kept_even_with_overwrite_and_by_another_name(tmp_path):
    (tmp_path / "a").write_text("mine")
    (tmp_path / "link").symlink_to("a")
    with pytest.raises(InputError, match="is read by this command"):
        write(tmp_path, {"a": "2"}, overwrite=True, inputs=[tmp_path / "link"])


def test_a_failure_leaves_the_old_files_and_no_new_folder(tmp_path):
    write(tmp_path, {"a": "1"})
    for folder in (tmp_path, tmp_path / "new/deep"):
        with pytest.raises(TypeError):
            write(folder, {"a": "2", "b": None})
    assert contents(tmp_path) == {"a": "1"} and not (tmp_path / "new").exists()


def test_an_empty_file_and_a_torn_record_are_in_nobodys_way(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / RECORD).write_bytes(b"12ab te\xff")
    write(tmp_path, {"a": "1"})
    write(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "2"}
