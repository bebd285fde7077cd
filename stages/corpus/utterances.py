"""The table of utterances: what each row says, and what can be wrong with it alone."""

import numpy as np
import pandas as pd

from ..audio.recording import CHANNEL_NAMES
from .cells import ANSWERS, NOT_GIVEN, ROLES, SEXES, meanings, parse_numbers
from .locations import NO_AUDIO, as_on_disk, missing_files, require_table
from .problems import Problems
from .tables import Table, read_table
from .voices import checked_voices

REQUIRED = ("utterance", "path", "speaker", "role")
OPTIONAL = ("sex", "session", "text", "channel", "start", "end", "as_background")
ALIASES = {
    **dict.fromkeys(("utt", "uttid", "utteranceid"), "utterance"),
    **dict.fromkeys(("file", "filepath"), "path"),
    **dict.fromkeys(("spk", "spkid", "speakerid"), "speaker"),
    **dict.fromkeys(("begin", "starttime", "starts", "startsec", "startseconds"), "start"),
    **dict.fromkeys(("stop", "endtime", "ends", "endsec", "endseconds"), "end"),
    "gender": "sex",
    "sessionid": "session",
}
CHANNELS = dict.fromkeys(NOT_GIVEN, -1) | CHANNEL_NAMES


def checked_utterances(folder: str, problems: Problems, *, needs_audio: bool = True) -> Table:
    """Reads the columns of `REQUIRED` and `OPTIONAL` in their final form, and others as text."""
    required = [name for name in REQUIRED if needs_audio or name != "path"]
    table = read_table(require_table(folder, "utterances"), required, aliases=ALIASES)
    blank = pd.Categorical.from_codes(np.zeros(len(table.rows), np.int8), pd.Index([""]))
    others = [name for name in table.rows if name not in REQUIRED + OPTIONAL]
    rows = table.rows.assign(
        **{name: blank for name in ("path", *OPTIONAL) if name not in table.rows}
    )
    table = Table(table.source, rows[[*REQUIRED, *OPTIONAL, *others]])
    if rows.empty:
        problems.note(f"{table.source} has no utterances. Add a row for each recording.")
    _check_ids(table, problems)
    parsed = {
        "path": _paths(table, folder, problems, needs_audio),
        "role": _roles(table, problems),
        "sex": _words(table, "sex", SEXES, "Write m or f, or leave it empty.", problems),
        "channel": _channels(table, problems),
        **_spans(table, problems),
    }
    marked = _words(table, "as_background", ANSWERS, "Write yes, or leave it empty.", problems)
    parsed["as_background"] = marked == "yes"
    cure = "Only enrolment audio may also train the background. Empty the cell."
    bad = parsed["as_background"] & (parsed["role"] == "test")
    problems.add(table, bad, "as_background on a test", ["utterance"], cure)
    parsed["as_background"] &= parsed["role"] == "enrol"
    if "voices" in others:
        parsed["voices"] = checked_voices(table, parsed["role"], problems)
    rows = table.rows.assign(**parsed)
    return Table(table.source, rows.astype(dict.fromkeys(rows.select_dtypes("category"), str)))


def _check_ids(table: Table, problems: Problems) -> None:
    ids = table.rows["utterance"]
    problems.add(table, ids == "", "no utterance id", ["path"], "Give each row an id.")
    problems.add(
        table,
        ids.duplicated() & (ids != ""),
        "a duplicate utterance id",
        ["utterance"],
        "Give each row an id of its own, or remove the repeat.",
        lambda row: f"first on line {(ids == ids.iloc[row]).idxmax()}",
    )


def _paths(table: Table, folder: str, problems: Problems, needs_audio: bool) -> pd.Series:
    given = table.rows["path"].cat
    distinct = as_on_disk(folder, given.categories.tolist())
    paths = pd.Series(np.array(distinct, object)[given.codes], table.rows.index, dtype=str)
    with problems.caught():
        if not (missing := missing_files(distinct)):
            return paths
        is_missing = paths.isin(missing)
        if not needs_audio:
            names = paths.mask(paths == "", table.rows["utterance"].astype(str))
            return paths.mask(is_missing, NO_AUDIO + names)
        problems.add(
            table,
            is_missing,
            "a missing file",
            ["path"],
            f"Mend the path or remove the row. A relative path starts from {folder}.",
        )
    return paths


def _words(
    table: Table, name: str, spellings: dict[str, str], cure: str, problems: Problems
) -> pd.Series:
    words = meanings(table.rows[name], spellings)
    fault = f"an unknown {name}" if "" in spellings else f"an empty or unknown {name}"
    problems.add(table, words.isna(), fault, ["utterance", name], cure)
    return words.cat.set_categories([*{"", *spellings.values()}]).fillna("")


def _roles(table: Table, problems: Problems) -> pd.Series:
    cure = "Write background (to train the background model), enrol or test."
    roles = _words(table, "role", ROLES, cure, problems)
    problems.add(
        table,
        (roles == "enrol") & (table.rows["speaker"] == ""),
        "no speaker",
        ["utterance", "role"],
        "Name the speaker: only background and test rows may go without.",
    )
    return roles


def _channels(table: Table, problems: Problems) -> np.ndarray:
    given = table.rows["channel"].cat
    channels = np.array([CHANNELS.get(text.lower(), -2) for text in given.categories], int)
    problems.add(
        table,
        channels[given.codes] == -2,
        "an unknown channel",
        ["utterance", "channel"],
        "Write A, B or a number from 1. If the column means something else, rename it.",
    )
    return channels[given.codes].clip(-1)


def _spans(table: Table, problems: Problems) -> dict[str, np.ndarray]:
    start, end = table.rows["start"], table.rows["end"]
    texts = pd.Series([*start.cat.categories, *end.cat.categories], dtype=object)
    first, last = np.split(parse_numbers(texts), [len(start.cat.categories)])
    times = {"start": first[start.cat.codes], "end": last[end.cat.codes]}
    for name, seconds in times.items():
        column = table.rows[name].cat
        given = ~column.categories.str.lower().isin(NOT_GIVEN)[column.codes]
        bad = given & ~(np.isfinite(seconds) & (seconds >= 0))
        cure = "Write seconds like 1234.5, or leave it empty for the whole recording."
        problems.add(table, bad, f"an unreadable or negative {name}", ["utterance", name], cure)
        seconds[bad] = np.nan
    problems.add(
        table,
        times["end"] <= np.nan_to_num(times["start"]),
        "an end that is not after the start",
        ["utterance", "start", "end"],
        "Give both in seconds from the beginning of the recording; the end is not a duration.",
    )
    return times
