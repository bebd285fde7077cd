"""Kaldi's data folders: wav.scp or feats.scp, and segments, utt2spk, spk2gender, text, trials."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...cluster.errors import InputError
from ..corpus.locations import missing_files
from ..formats.kaldi import locate, read_scp
from ..formats.text import composed
from .conversions import Audio, UnknownCommandError, understand
from .files import Faults, numbered_lines, read_trial_lists, sex_of
from .source import Options, Row, Source

Entries = dict[str, tuple[int, str]]  # key: its line, and the rest of that line

COMMAND_CURE = (
    "segvox runs no command from a data file. It understands plain conversions by sph2pipe, "
    "ffmpeg, sox and flac; for any other, write the audio to a file and list that."
)


def read(folder: Path, role: str, options: Options) -> Source:
    faults = Faults()
    features = options.features or not (folder / "wav.scp").exists()
    if features and not (folder / "feats.scp").exists():
        wanted = "feats.scp" if options.features else "wav.scp"
        raise InputError(f"there is no {folder / wanted}. Give a data folder, such as data/train.")
    rows = list(_feature_rows(folder, faults) if features else _audio_rows(folder, options, faults))
    speaker_of = _speakers(folder, faults)
    sexes, texts = (_values(folder / name, faults) for name in ("spk2gender", "text"))
    faults.raise_any()
    if role != "test" and (unknown := [row for row in rows if row.utterance not in speaker_of]):
        cure = f"Give the speaker of {unknown[0].utterance!r}, and of any others, in utt2spk."
        raise InputError(f"{folder}: {len(unknown):,} of its utterances have no speaker. {cure}")
    for place, row in enumerate(rows):
        speaker = speaker_of.get(row.utterance, "")
        rows[place] = row._replace(
            speaker="" if role == "test" and speaker == row.utterance else speaker,
            sex=sex_of(sexes.get(speaker, "")),
            text=" ".join(texts.get(row.utterance, "").split()),
        )
    found = {row.utterance for row in rows}
    own_list = role in ("", "test") and not options.trials and (folder / "trials").is_file()
    return Source(
        rows,
        "each recording",
        features=features,
        trials=read_trial_lists([folder / "trials"] if own_list else []),
        left_out=[(name, "in utt2spk, with no audio") for name in speaker_of if name not in found],
    )


def _entries(path: Path, faults: Faults) -> Entries:
    entries: Entries = {}
    for number, line in numbered_lines(path) if path.exists() else ():
        first, *others = line.split(maxsplit=1)
        key, rest = composed(first), "".join(others)
        # Kaldi's own scripts repeat a speaker's line of spk2gender for each recording.
        if entries.setdefault(key, (number, rest))[1].split() != rest.split():
            faults.add(path, number, key, "a duplicate id", "Keep one line for each.")
    return entries


def _values(path: Path, faults: Faults) -> dict[str, str]:
    return {key: value for key, (_, value) in _entries(path, faults).items()}


def _speakers(folder: Path, faults: Faults) -> dict[str, str]:
    if (folder / "utt2spk").exists():
        speakers = _values(folder / "utt2spk", faults)
        return {name: composed(speaker) for name, speaker in speakers.items() if speaker}
    lists = _values(folder / "spk2utt", faults)
    return {name: speaker for speaker, names in lists.items() for name in composed(names).split()}


def _feature_rows(folder: Path, faults: Faults) -> Iterator[Row]:
    segments = _values(folder / "segments", faults)
    for key, place in read_scp(str(folder / "feats.scp")).items():
        utterance = composed(key)
        recording, *_ = composed(segments.get(utterance, "")).split() or [utterance]
        yield Row(utterance, place, "", recording)


def _audio_rows(folder: Path, options: Options, faults: Faults) -> Iterator[Row]:
    recordings = _recordings(folder / "wav.scp", faults)
    if (folder / "segments").exists():
        spans = _segments(folder / "segments", recordings, faults)
    else:
        spans = ((name, name, audio) for name, audio in recordings.items() if audio)
    for utterance, recording, audio in spans:
        yield Row(
            utterance,
            audio.path,
            "",
            recording,
            channel=str(audio.channel or options.channel),
            start=f"{audio.start:.12g}" if audio.start or audio.end is not None else "",
            end="" if audio.end is None else f"{audio.end:.12g}",
        )


def _recordings(path: Path, faults: Faults) -> dict[str, Audio | None]:
    """Reads wav.scp. None stands for a line that was refused."""
    entries = _entries(path, faults)
    recordings: dict[str, Audio | None] = dict.fromkeys(entries)
    for name, (number, entry) in entries.items():
        try:
            audio = understand(entry) if entry.endswith("|") else Audio(entry.replace("\\", "/"))
        except UnknownCommandError as error:
            faults.add(path, number, entry, f"a command that has {error}", COMMAND_CURE)
        else:
            recordings[name] = replace(audio, path=locate(audio.path, str(path)))
    missing = missing_files(audio.path for audio in recordings.values() if audio)
    cure = "Mend the path. A relative one starts from here or from a folder above wav.scp."
    for name, audio in recordings.items():
        if audio and audio.path in missing:
            faults.add(path, entries[name][0], audio.path, "a missing file", cure)
    return recordings


def _segments(
    path: Path, recordings: dict[str, Audio | None], faults: Faults
) -> Iterator[tuple[str, str, Audio]]:
    form = "Write: utterance recording start end [channel from 0]; an end of -1 is the file's."
    for utterance, (number, entry) in _entries(path, faults).items():
        try:
            recording, first, last, *channel = composed(entry).split()
            start, end = float(first), None if float(last) == -1 else float(last)
            if len(channel) > 1 or not 0 <= start < (math.inf if end is None else end):
                raise ValueError(entry)
            if audio := recordings[recording]:
                audio = audio.side(int(channel[0]) + 1) if channel else audio
                yield utterance, recording, audio.cut(start, end)
        except KeyError:
            faults.add(path, number, entry, "an unknown recording", "Add it to wav.scp.")
        except (ValueError, UnknownCommandError):
            faults.add(path, number, entry, "an impossible span or channel", form)
