"""Measures a trained system on recordings with several voices.

usage: voices.py SYSTEM CALLS [--meetings DIR] [--every N] [--only PART...]

CALLS is what calls.py wrote. Settings were chosen on every second test speaker, so this measures
the others. The system is copied, and stays as it is. The meetings need `pyannote.metrics`.
"""

import argparse
import csv
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import permutations, zip_longest
from pathlib import Path

import numpy as np
import soundfile
from scipy.optimize import linear_sum_assignment
from toolz import groupby, memoize

from segvox.kernels.vad.detection import detect_speech
from segvox.kernels.vad.masks import mask_of
from segvox.pipeline import InputError, System
from segvox.pipeline.system.searching import Hits
from segvox.stages.data.rttm import Turn, read_rttm
from segvox.stages.frontend.detector import shipped_network

RATE, TICKS = 8000, 100  # a second
AGENTS, CALLERS, TURN_SECONDS = 3, 8, 6
PARTS = ("turns", "meetings", "single", "agents", "hour")


class Calls:
    def __init__(self, folder: Path, every: int) -> None:
        with (folder / "plain/utterances.tsv").open(encoding="utf-8") as lines:
            rows = groupby("role", csv.DictReader(lines, delimiter="\t"))
        speakers = sorted({row["speaker"] for row in rows["test"]})[1::2]
        self.all_tests = [row for row in rows["test"] if row["speaker"] in speakers]
        self.tests, self.enrolments = self.all_tests[::every], groupby("speaker", rows["enrol"])
        self.folder, self.turns = folder, read_rttm(str(folder / "turns.rttm"))

    def path(self, form: str, row: dict[str, str]) -> Path:
        return self.folder / form / row["path"]

    def samples(self, form: str, row: dict[str, str]) -> np.ndarray:
        return soundfile.read(self.path(form, row), dtype="float32")[0]


def ticks(turns: Sequence, length: int) -> np.ndarray:
    times = np.array([(each.start, each.end) for each in turns]).reshape(-1, 2)
    return mask_of((times * TICKS).round().astype(int), length)


def detected(samples: np.ndarray) -> np.ndarray:
    stretches = detect_speech([samples[:, None]], shipped_network())
    return mask_of((stretches * TICKS).round().astype(int), len(samples) * TICKS // RATE)


def by_speaker(turns: Sequence, speech: np.ndarray) -> np.ndarray:
    return np.array([ticks(own, len(speech)) & speech for own in groupby(who, turns).values()], int)


def who(turn: Turn) -> str:
    return turn.speaker


def turns(system: System, calls: Calls) -> None:
    wrong, total, counts = 0, 0, Counter()
    for row in calls.tests:
        speech, path = detected(calls.samples("summed", row)), calls.path("summed", row)
        truth = by_speaker(calls.turns[row["utterance"]], speech)
        shared = by_speaker(system.diarise(path, voices=2).turns, speech) @ truth.T
        wrong += truth.sum() - shared[linear_sum_assignment(-shared)].sum()
        total += truth.sum()
        counts[len(system.diarise(path).speakers)] += 1
    print(f"{len(calls.tests)} calls: {wrong / total:.2%} of the speech went to the wrong voice")
    print(f"  estimated numbers of voices: {dict(sorted(counts.items()))}")


def meetings(system: System, folder: Path) -> None:
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    def annotation(turns: Sequence) -> Annotation:
        marked = Annotation()
        for track, turn in enumerate(turns):
            marked[Segment(turn.start, turn.end), track] = turn.speaker
        return marked

    for is_given in (True, False):
        metrics = [DiarizationErrorRate(collar=0.5, skip_overlap=skip) for skip in (False, True)]
        n_right, clips = 0, read_rttm(str(folder / "turns.rttm"))
        for name, truth in clips.items():
            count = len(groupby(who, truth))
            found = system.diarise(folder / f"{name}.flac", voices=count if is_given else "many")
            n_right += len(found.speakers) == count
            for metric in metrics:
                whole = Timeline([Segment(found.start, found.end)])
                metric(annotation(truth), annotation(found.turns), uem=whole)
        parts = ("missed detection", "false alarm", "confusion")
        shares = ", ".join(f"{p} {metrics[0][p] / metrics[0]['total']:.1%}" for p in parts)
        print(
            f"meetings, number {'given' if is_given else 'estimated'}: DER {abs(metrics[0]):.1%} "
            f"({shares}), {abs(metrics[1]):.1%} without overlap; {n_right} of {len(clips)} right"
        )


def is_enrolled(system: System, name: str, audio: Path | np.ndarray) -> bool | None:
    """None if the audio is refused for another reason than its voices."""
    try:
        system.enrol(name, audio, rate=RATE, replace=True)
    except InputError as error:
        return False if "more than one voice" in str(error) else None
    return True


def single(system: System, calls: Calls) -> None:
    for form in ("plain", "summed"):
        found = Counter(is_enrolled(system, "x", calls.path(form, row)) for row in calls.all_tests)
        print(f"{form}: {found[False]} of {found.total()} recordings were taken for several voices")


def agents(system: System, calls: Calls) -> None:
    """Each agent talks to callers in turns, and says other words in each call where it can."""
    people = sorted(groupby("speaker", calls.all_tests).values(), key=len, reverse=True)
    accepted, n_refused = [], 0
    for number, agent in enumerate(people[:AGENTS]):
        made = []
        for at, caller in enumerate((people[AGENTS:] * 2)[number * CALLERS :][:CALLERS]):
            sides = [calls.samples("plain", rows[at % len(rows)]) for rows in (agent, caller)]
            cut = (np.array_split(x, len(x) // (TURN_SECONDS * RATE) + 1) for x in sides)
            made.append(
                np.concatenate([t for pair in zip_longest(*cut) for t in pair if t is not None])
            )
        for known, questioned in permutations(range(CALLERS), 2):
            if questioned == (known == 0):
                n_refused += not (enrolled := is_enrolled(system, "x", made[known]))
            accepted.append(enrolled and system.verify("x", made[questioned], rate=RATE).accepted)
    print(
        f"callers with one agent: {sum(map(bool, accepted))} of {len(accepted)} pairs were "
        f"accepted; {n_refused} of {AGENTS * CALLERS} calls were refused at enrolment"
    )


def hour(system: System, calls: Calls) -> None:
    """Summed calls end to end. Each caller in turn is the only one enrolled, and is looked for."""
    rows = [
        calls.all_tests[at] for at in np.random.default_rng(0).permutation(len(calls.all_tests))
    ]
    parts, truth, now = [], [], 0.0
    while now < 3600:
        row = rows.pop()
        truth += [
            t._replace(start=t.start + now, end=t.end + now) for t in calls.turns[row["utterance"]]
        ]
        parts.append(calls.samples("summed", row))
        now += len(parts[-1]) / RATE
    soundfile.write(path := system.folder / "hour.wav", np.concatenate(parts), RATE, "ULAW")
    speech, totals = detected(np.concatenate(parts)), []
    # Splitting does not depend on who is looked for, so it is done once.
    Hits._voices = memoize(Hits._voices, key=lambda arguments, _: arguments[2].fingerprint)
    for name in sorted(groupby(who, truth).keys() & calls.enrolments.keys()):
        files = [calls.path("plain", row) for row in calls.enrolments[name]]
        system.enrol(name, files, voices=1)
        hits, own = system.find(name, path).hits, ticks(groupby(who, truth)[name], len(speech))
        system.remove(name)
        marks = [ticks(some, len(speech)) for some in ([h for h in hits if h.accepted], hits)]
        masks = [True, *marks]
        totals.append([[(speech & side & mask).sum() for mask in masks] for side in (own, ~own)])
    (own, *found), (rest, *false) = np.sum(totals, axis=0)
    for what, hit, alarm in zip(("accepted", "accepted or undecided"), found, false, strict=True):
        print(
            f"{len(totals)} people, {what}: {hit / own:.1%} of theirs, {alarm / rest:.2%} of other"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("system", type=Path)
    parser.add_argument("calls", type=Path)
    parser.add_argument("--meetings", type=Path, help="FLAC files, and turns.rttm")
    parser.add_argument("--every", type=int, default=1, help="diarise only every Nth call")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    calls = Calls(args.calls, args.every)
    with tempfile.TemporaryDirectory() as folder:
        system = System(shutil.copytree(args.system, Path(folder, "system")))
        for part in args.only:
            for speaker in system.speakers():
                system.remove(speaker.name)
            if given := args.meetings if part == "meetings" else calls:
                globals()[part](system, given)


if __name__ == "__main__":
    main()
