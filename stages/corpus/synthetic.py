"""A corpus of synthetic voices saying digits, so that the demo and the tests need no download."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...kernels.channels import Augmentation, draw_channel
from ...kernels.voices import DIGITS, RATE, Voice, say
from ..formats.wav import write_wav
from .writing import write_table

CHANNELS = Augmentation(strength=0.5)
SESSION_CHANGE = 0.3  # of the difference between two people
HISS = 1e-3  # no real recording has digital silence


def write_corpus(
    folder: Path | str,
    *,
    seed: int = 0,
    background: int = 30,
    targets: int = 16,
    sessions: int = 4,
    utterances: int = 2,
    digits: int = 5,
) -> Path:
    """Writes 8 kHz WAV files, `utterances.tsv`, `trials.tsv` and the true times in `words.tsv`.

    Each of the `background` and `targets` speakers, men and women in turn, has `sessions` on
    channels of their own, of `utterances` of `digits` words each. A target enrols in the first half
    of the sessions. Each later utterance is tried against every target of its sex (or of either,
    if there are under four). A larger corpus holds the same audio as a smaller one of that seed.
    """
    if min(background, seed) < 0 or min(targets, sessions) < 2 or min(utterances, digits) < 1:
        raise InputError(
            "a synthetic corpus needs at least 2 targets, 2 sessions, 1 utterance and 1 digit, "
            "and no negative seed or count"
        )
    folder = Path(folder)
    background_roles = ["background"] * sessions
    target_roles = ["enrol" if session < sessions // 2 else "test" for session in range(sessions)]
    speakers = [("b", number, background_roles) for number in range(background)]
    speakers += [("t", number, target_roles) for number in range(targets)]
    rows, words = [], []
    for group, number, roles in speakers:
        for row, samples, times in _record_speaker(seed, group, number, roles, utterances, digits):
            pcm = np.rint(32767 * samples).astype(np.int16)
            write_wav(folder / row["path"], [pcm[:, None]], RATE, 1)
            rows.append(row)
            for word, (start, end) in zip(row["text"].split(), times, strict=True):
                words.append(
                    {"utterance": row["utterance"], "word": word, "start": start, "end": end}
                )
    write_table(folder / "words.tsv", pd.DataFrame(words), float_format="%.3f")
    write_table(folder / "utterances.tsv", pd.DataFrame(rows))
    write_table(folder / "trials.tsv", _trials(rows))
    return folder


def _record_speaker(
    seed: int, group: str, number: int, roles: list[str], utterances: int, digits: int
) -> Iterator[tuple[dict[str, str], np.ndarray, np.ndarray]]:
    """Yields each utterance's row of utterances.tsv, its samples and the times of its words."""
    speaker, identity = f"{group}{number + 1:02}", [seed, ord(group), number]
    sex: Literal["m", "f"] = "f" if number % 2 else "m"
    voice = Voice.draw(np.random.default_rng(identity), sex)
    for session, role in enumerate(roles, 1):
        rng = np.random.default_rng([*identity, session])
        voice_today, channel = voice.vary(rng, SESSION_CHANGE), draw_channel(RATE, rng, CHANNELS)
        level, prompts = rng.uniform(0.4, 1.2), _prompts(rng)
        for take in range(1, utterances + 1):
            words = [next(prompts) for _ in range(digits)]
            samples, word_times = say(words, voice_today, rng)
            samples += HISS * (rng.random(len(samples), np.float32) - 0.5)
            name = f"{speaker}-s{session}-{take}"
            row = {
                "utterance": name,
                "path": f"audio/{name}.wav",
                "speaker": speaker,
                "sex": sex,
                "session": f"s{session}",
                "role": role,
                "text": " ".join(words),
            }
            yield row, channel.record(level * samples, rng), word_times


def _prompts(rng: np.random.Generator) -> Iterator[str]:
    """Yields every digit once before any comes again, so that a little speech covers them all."""
    while True:
        yield from rng.permutation(list(DIGITS)).tolist()


def _trials(rows: list[dict[str, str]]) -> pd.DataFrame:
    sexes = {row["speaker"]: row["sex"] for row in rows if row["role"] == "enrol"}
    trials = [
        (model, test["utterance"], "target" if model == test["speaker"] else "nontarget")
        for model, sex in sexes.items()
        for test in rows
        if test["role"] == "test" and (test["sex"] == sex or len(sexes) < 4)
    ]
    return pd.DataFrame(trials, columns=["model", "test", "label"])
