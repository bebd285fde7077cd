"""VoxCeleb 1 and 2: speaker/video/clip, and lists of pairs with the label first."""

import re
from pathlib import Path

from ...cluster.errors import InputError, some_of
from ..corpus import read_table
from .files import audio_among, read_trial_lists, sex_of, walk
from .source import Options, Row, Source

LISTS = ("veri_test2.txt", "veri_test.txt", "voxceleb1_test_v2.txt", "voxceleb1_test.txt")
META = ("vox1_meta.csv", "vox2_meta.csv")
META_ALIASES = {"voxceleb1id": "id", "voxceleb2id": "id", "vggface1id": "name", "gender": "sex"}
# The first release has name/video_0000001.wav for what is now id/video/00001.wav.
CLIP = re.compile(r"(?:^|/)([^/]+)/(?:([^/]{11})_(\d{7})|([^/]+)/([^/]+?))(?:\.\w+)?$")


def read(folder: Path, role: str, options: Options) -> Source:
    files = walk(folder)
    named = {file.name.lower(): file for file in files}
    sexes, ids = _speakers([named[name] for name in META if name in named])
    audio, left_out = audio_among(files)
    rows: dict[tuple[str, str, str], Row] = {}
    for file in audio:
        found = CLIP.search(file.relative_to(folder).as_posix())
        if not found:
            left_out.append((str(file), "not named like speaker/video/clip.wav"))
        elif (clip := _clip(found, ids)) in rows:
            left_out.append((str(file), "a second copy of a clip"))
        else:
            name, sex = found[0].lstrip("/"), sexes.get(clip[0], "")
            rows[clip] = Row(name, str(file), clip[0], clip[1], sex=sex)
    if not rows:
        raise InputError(
            f"{folder} has no files such as id10270/x6uYqmx31kE/00001.wav. "
            "Give a folder above the speakers' folders."
        )
    lists = options.trials or [named[name] for name in LISTS if name in named][:1]
    trials = read_trial_lists(lists if role in ("", "test") else [])

    def utterance(entry: str) -> str:
        found = CLIP.search(entry.replace("\\", "/"))
        row = rows.get(_clip(found, ids)) if found else None
        return row.utterance if row else entry

    if trials is not None:
        trials = trials.assign(
            model=trials["model"].map(utterance), test=trials["test"].map(utterance)
        )
    notes = [] if trials is None else [f"The trials are those of {some_of(lists)}."]
    return Source(list(rows.values()), "each video", trials, left_out=left_out, notes=notes)


def _clip(found: re.Match[str], ids: dict[str, str]) -> tuple[str, str, str]:
    """Returns the speaker, video and clip, which are the same in every release and format."""
    return ids.get(found[1], found[1]), found[2] or found[4], (found[3] or found[5]).lstrip("0")


def _speakers(tables: list[Path]) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the sex of each id, and the id of each name."""
    sexes, ids = {}, {}
    for path in tables:
        rows = read_table(path, ["id", "sex"], aliases=META_ALIASES).rows
        sexes.update(zip(rows["id"], map(sex_of, rows["sex"]), strict=True))
        if "name" in rows:
            ids.update(zip(rows["name"], rows["id"], strict=True))
    return sexes, ids
