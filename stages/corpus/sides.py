"""The channel of a row that names none, where its file has one voice track among several."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from ...cluster.errors import UnusableError
from ...kernels.frontend.voice_tracks import VOICE_RATE, only_voice
from ..audio import AudioInfo, read_channels
from .tables import Table

FILES_AT_ONCE = 4
MOST_REFUSED = 8  # so that a corpus of two-sided calls is refused without decoding it all


def voice_track(path: str) -> int | None:
    """Returns the channel, from 0, of which all others are copies or silent, if there is one."""
    return only_voice(read_channels(path, rate=VOICE_RATE))


def with_sides(utterances: Table, infos: Mapping[str, AudioInfo]) -> Table:
    """Fills in the channels that are sure. `infos` are the files' headers, by path."""
    rows = utterances.rows
    is_open = rows["channel"] < 0
    several = {path for path, info in infos.items() if info.channels > 1}
    if not several:
        return utterances
    paths = rows["path"][is_open & rows["path"].isin(several)].unique().tolist()
    tracks: dict[str, int] = {}
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        for first in range(0, len(paths), FILES_AT_ONCE):
            if first - len(tracks) >= MOST_REFUSED:
                break
            some = paths[first : first + FILES_AT_ONCE]
            found = zip(some, pool.map(_track_if_readable, some), strict=True)
            tracks |= {path: track for path, track in found if track is not None}
    if not tracks:
        return utterances
    filled = rows["path"].map(tracks).fillna(-1).astype(int)
    return Table(utterances.source, rows.assign(channel=rows["channel"].mask(is_open, filled)))


def _track_if_readable(path: str) -> int | None:
    try:
        return voice_track(path)
    except UnusableError:
        return None
