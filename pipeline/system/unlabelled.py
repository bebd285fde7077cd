"""`segvox calibrate --unlabelled`: keeping nameless voices that show what a line does."""

from dataclasses import replace

from ...cluster.errors import InputError
from .audio_files import audio_at
from .deciding import ENOUGH_PEERS, Decider
from .recordings import Audio, AudioOptions, listed, notes_on_bad_files
from .roster import MOST_PEERS
from .scoring import Voice


def keep_unlabelled(
    decider: Decider, audio: Audio, options: AudioOptions, skip_bad_files: bool
) -> tuple[int, tuple[str, ...]]:
    """Keeps nameless voices, evenly from all the recordings. Gives their number, and notes."""
    if not (decider.calibration and decider.calibration.unrelated):
        raise InputError(
            "the system has no calibration that unlabelled recordings can correct. Export its "
            "run again, or run `segvox calibrate --corpus`."
        )
    sources = [each for source in listed(audio) for each in audio_at(source)]
    step = -(-len(sources) // MOST_PEERS) or 1
    voices: dict[str, Voice] = {}
    bad, notes = [], []
    for source in (each for first in range(step) for each in sources[first::step]):
        if len(voices) == MOST_PEERS:
            notes.append(f"Used {MOST_PEERS} of the {len(sources):,} recordings, which is enough.")
            break
        try:
            voice = decider.voice("", source, options, {})
        except InputError as error:
            bad.append(str(error))
            continue
        records = tuple(replace(each, source="", text="") for each in voice.audio)
        voices[records[0].sha256] = replace(voice, name=records[0].sha256, audio=records)
    notes += notes_on_bad_files(bad, skip_bad_files)
    if len(voices) < ENOUGH_PEERS:
        raise InputError(
            f"it takes at least {ENOUGH_PEERS} different recordings to show what a line does, and "
            f"there are {len(voices)}. Give 20 or more if you can, each of another person."
        )
    decider.unlabelled.replace_all([*voices.values()])
    return len(voices), tuple(notes)
