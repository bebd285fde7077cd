#!/usr/bin/env python3
"""Does an exported system's default decision keep to its rate of false alarms?

usage: decisions.py channels SYSTEM CORPUS [--run RUN] [CONDITION...]
       decisions.py lengths|sexes|prompts SYSTEM CORPUS
       decisions.py asterisk SYSTEM

Each cell is the percentage of targets accepted, and then of same-sex impostors. No decision counts
as not accepted. "Together" has all the corpus's speakers enrolled, and "alone" only the one who is
claimed. With the run, "left out" is "alone" after an export that simulated no channel of the kind.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import conditions
import numpy as np
import soundfile
import soxr
from sounds import MUSIC, RATE, SHARED, at_level, generator, read, table

from segvox.cluster.errors import InputError
from segvox.pipeline.running.reopening import reopen
from segvox.pipeline.system import System
from segvox.pipeline.system.calibration import Calibration
from segvox.pipeline.system.deciding import Question
from segvox.pipeline.system.first_calibration import trials_through_channels, with_allowance
from segvox.pipeline.system.roster import MOST_PEERS
from segvox.pipeline.system.scoring import Voice
from segvox.pipeline.system.shared_trials import NO_CHANNEL, SharedTrials
from segvox.pipeline.system.system import LEAST_ENROLMENT
from segvox.stages.frontend.codecs import CODECS
from segvox.stages.frontend.shared_channels import SharedChannel
from segvox.stages.scoring.calibration import calibrate

ASTERISK = Path("/usr/share/asterisk/sounds")
NOISES, ROOMS = {"noise", "tones", "babble", "suppressor"}, {"room"}
DISHES = SHARED / "sounds/doing_the_dishes.flac"
# Those of conditions.py, and others.
CONDITIONS = conditions.CONDITIONS | {
    "g726": partial(conditions.coded, format="AU", subtype="G723_24"),
    "vorbis": partial(conditions.coded, format="OGG", subtype="VORBIS", compression_level=1),
    "low-pass": lambda speech, rng: soxr.resample(soxr.resample(speech, RATE, 6000), 6000, RATE),
    "office": partial(conditions.room, seconds=0.3),
    "hall": partial(conditions.room, seconds=0.9),
    "kitchen": partial(conditions.amid, lambda: read(DISHES), 10),
    "radio": partial(conditions.amid, lambda: read(MUSIC)[5 * RATE : -10 * RATE], 10),
}
KINDS = {
    **dict.fromkeys(["gsm", "mp3", "g726", "vorbis", "low-pass"], frozenset([*CODECS, "band"])),
    **dict.fromkeys(["rooms", "office", "hall"], ROOMS),
    **dict.fromkeys(["babble", "tap", "kitchen", "radio"], NOISES),
}

Sides = list[tuple[str, Voice | None]]  # each speaker's name, and their speech unless it is refused


def heard(system: System, name: str, audio: object, **options: object) -> tuple[str, Voice | None]:
    with suppress(InputError):
        return name, system._decider().voice(name, audio, {"rate": RATE, **options}, {})
    return name, None


def rates(
    system: System,
    sex: dict[str, str],
    models: Sides,
    tests: Sides,
    *,
    together: bool,
    calibration: Calibration | None = None,
) -> str:
    """Asks what `verify` asks, but of all the models at once."""
    calibration = calibration or system.calibration
    decider = replace(system._loaded, calibration=calibration)
    rule, answers = calibration.at_rate(None, 1), {True: [], False: []}
    enrolled = [each for _, each in models if each and each.seconds >= LEAST_ENROLMENT]
    peers = enrolled[:MOST_PEERS] if together else []
    for speaker, test in tests:
        matches = test and Question(decider, test, enrolled, peers).matches(rule)
        accepted = [match.speaker for match in matches or () if match]
        for name, _ in models:
            if sex[name] == sex[speaker]:
                answers[name == speaker].append(name in accepted)
    return "{:5.1f} / {:4.1f}".format(*(100 * np.mean(each or [0]) for each in answers.values()))


def both(system: System, sex: dict[str, str], models: Sides, tests: Sides) -> list[str]:
    return [rates(system, sex, models, tests, together=each) for each in (True, False)]


def show(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder, self.rows = folder, table(folder / "utterances.tsv")
        self.sex = {row["speaker"]: row["sex"] for row in self.rows if row["role"] == "enrol"}

    def own(self, speaker: str, role: str) -> list[dict[str, str]]:
        return [row for row in self.rows if (row["speaker"], row["role"]) == (speaker, role)]

    def files(self, speaker: str, role: str) -> list[Path]:
        return [self.folder / row["path"] for row in self.own(speaker, role)]

    def speech(self, speaker: str, *roles: str) -> np.ndarray:
        return np.concatenate([read(file) for role in roles for file in self.files(speaker, role)])


def simulated_in(run: Path, system: System) -> SharedTrials:
    runner, _ = reopen(run)
    work, scorer = runner.work(runner.result), runner.products[runner.result]
    calibrated = scorer if scorer.calibrated else calibrate(work, scorer)
    return trials_through_channels(work, calibrated, system.calibration.coverage)


def without(kinds: set[str], shared: SharedTrials, calibration: Calibration) -> Calibration:
    def kept(numbers: np.ndarray) -> np.ndarray:
        own = (n == NO_CHANNEL or SharedChannel(int(n), True, 0).kind not in kinds for n in numbers)
        return np.fromiter(own, bool)

    trials, fits = shared.trials[kept(shared.channels)], shared.fits[:, kept(shared.fits[0])]
    calibration = replace(calibration, coverage=replace(calibration.coverage, least_fit=np.inf))
    return with_allowance(
        calibration, SharedTrials(trials, shared.channels[kept(shared.channels)], fits)
    )


def through(system: System, corpus: Corpus, condition: Callable) -> tuple[Sides, Sides]:
    """The models and tests of conditions.py."""

    def side(speaker: str, samples: np.ndarray, *names: object) -> tuple[str, Voice | None]:
        samples = condition(at_level(samples), generator(speaker, *names))
        return heard(system, speaker, samples.clip(-0.99, 0.99).astype("float32"))

    models = [side(each, corpus.speech(each, "enrol")[: 30 * RATE]) for each in corpus.sex]
    places = product(corpus.sex, (0, -1))
    return models, [side(s, read(corpus.files(s, "test")[at]), at) for s, at in places]


def channels(
    system: System, corpus: Corpus, names: Iterable[str], shared: SharedTrials | None
) -> None:
    show("condition", "together", "alone", "left out")
    for name in names:
        sides, left_out = through(system, corpus, CONDITIONS[name]), ""
        if shared and name in KINDS:
            calibration = without(KINDS[name], shared, system.calibration)
            left_out = rates(system, corpus.sex, *sides, together=False, calibration=calibration)
        show(name, *both(system, corpus.sex, *sides), left_out)


def lengths(system: System, corpus: Corpus) -> None:
    """The longest enrolments take the speech that the tests leave, and so vary up to 200 s."""
    show("enrolment, s", "test, s", "together", "alone")
    speech = {each: corpus.speech(each, "enrol", "test") for each in corpus.sex}
    tests = {
        seconds: [heard(system, s, corpus.speech(s, "test")[-seconds * RATE :]) for s in speech]
        for seconds in (2, 10, 120)
    }
    for seconds in (5, 30, 200):
        models = [
            heard(system, s, own[: -11 * RATE][: seconds * RATE]) for s, own in speech.items()
        ]
        for length, own in tests.items():
            cells = both(system, corpus.sex, models, own)
            if seconds + length > 300:  # the sides overlap, so only impostors count
                cells = [cell.partition("/")[2] for cell in cells]
            show(seconds, length, *cells)


def sexes(system: System, corpus: Corpus) -> None:
    show("sex", "together", "alone")
    models = [heard(system, each, corpus.files(each, "enrol")) for each in corpus.sex]
    for sex in sorted({*corpus.sex.values()}):
        own = [each for each in corpus.sex if corpus.sex[each] == sex]
        tests = [heard(system, each, file) for each in own for file in corpus.files(each, "test")]
        show(sex, *both(system, corpus.sex, models, tests))


def prompts(system: System, corpus: Corpus) -> None:
    """Each test is given with its text, and with one word of that replaced by another."""
    show("text", "together", "alone")
    words = sorted({word for row in corpus.rows for word in row["text"].split()})

    def wrong(text: str) -> str:
        said, rng = text.split(), generator(text)
        place = rng.integers(len(said))
        said[place] = rng.choice([word for word in words if word != said[place]])
        return " ".join(said)

    models = [
        heard(system, s, corpus.files(s, "enrol"), text=[r["text"] for r in corpus.own(s, "enrol")])
        for s in corpus.sex
    ]
    for name, prompt in {"right": str, "one word wrong": wrong}.items():
        rows = [row for each in corpus.sex for row in corpus.own(each, "test")]
        tests = [
            heard(system, r["speaker"], corpus.folder / r["path"], text=prompt(r["text"]))
            for r in rows
        ]
        show(name, *both(system, corpus.sex, models, tests))


def asterisk(system: System) -> None:
    """One of the voices speaks two languages, and is enrolled in the first."""
    show("voices", "together", "alone")
    models, tests, sex = [], [], {}
    for folder in sorted(ASTERISK.iterdir()):
        files = [f for f in sorted(folder.glob("*.wav")) if 3 < soundfile.info(f).duration < 15]
        *_, own_sex, name = folder.name.split("_")
        if name not in sex:
            sex[name] = own_sex
            models.append(
                heard(system, name, np.concatenate([*map(read, files[:12])])[: 30 * RATE])
            )
        tests += [heard(system, name, file) for file in files[12:42]]
    show("Asterisk", *both(system, sex, models, tests))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("table", choices=["channels", "lengths", "sexes", "prompts", "asterisk"])
    parser.add_argument("system", type=System)
    parser.add_argument("corpus", type=lambda path: Corpus(Path(path)), nargs="?")
    parser.add_argument("conditions", nargs="*")
    parser.add_argument("--run", type=Path)
    given = parser.parse_intermixed_args()
    if given.table == "channels":
        shared = given.run and simulated_in(given.run, given.system)
        channels(given.system, given.corpus, given.conditions or CONDITIONS, shared)
    elif given.table == "asterisk":
        asterisk(given.system)
    else:
        tables = {"lengths": lengths, "sexes": sexes, "prompts": prompts}
        tables[given.table](given.system, given.corpus)


if __name__ == "__main__":
    main()
