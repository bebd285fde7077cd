"""What `segvox prepare` says about the corpus that it made."""

from collections import Counter
from pathlib import Path

from ...cluster.errors import counted
from ..corpus import Corpus

# Two folds of two sexes then hold the pairs that show 1%, and leave a cohort.
SPEAKERS_FOR_DECISIONS = 30


def describe_corpus(corpus: Corpus) -> list[str]:
    lines = [f"  {'role':<12}{'speakers':>9}{'utterances':>12}"]
    for role in ("background", "enrol", "test"):
        speakers = corpus.utterances.loc[corpus.utterances["role"] == role, "speaker"]
        lines.append(f"  {role:<12}{len(set(speakers) - {''}):>9,}{len(speakers):>12,}")
    lines += _on_decisions(corpus)
    trials = corpus.trials
    models, tests = counted(len(corpus.models), "model"), counted(len(corpus.tests), "test")
    sizes = f"{counted(len(trials), 'trial')} of {models} and {tests}"
    if "target" not in trials:
        return [*lines, f"{sizes}, without labels: a run gives scores, and no error rates."]
    targets, shared = int(trials["target"].sum()), _sharing_a_session(corpus)
    lines.append(f"{sizes}: {targets:,} target, {len(trials) - targets:,} non-target.")
    warning = " They are easier than real use, so error rates will be too low." if shared else ""
    lines.append(f"{shared:,} of the {targets:,} target trials share a session.{warning}")
    if targets in (0, len(trials)):
        lines.append(
            "Error rates need trials of both kinds: check the speakers' ids and the labels."
        )
    return lines


def _on_decisions(corpus: Corpus) -> list[str]:
    rows = corpus.utterances
    n_speakers = len(set(rows.loc[rows["role"] == "background", "speaker"]) - {""})
    if n_speakers >= SPEAKERS_FOR_DECISIONS:
        return []
    return [
        f"Decisions at 1% false alarms need about {SPEAKERS_FOR_DECISIONS} background speakers, "
        f"and any decision needs 6. There are {n_speakers}.",
        "With few speakers, `segvox create SYSTEM` makes a system that needs no corpus.",
    ]


def _sharing_a_session(corpus: Corpus) -> int:
    session_of = corpus.utterances["session"].to_dict()
    sessions = {
        model: {session_of[name] for name in names} for model, names in corpus.models.items()
    }
    targets = corpus.trials.loc[corpus.trials["target"]]
    return sum(
        any(session_of[name] in sessions[model] for name in corpus.tests[test])
        for model, test in zip(targets["model"].tolist(), targets["test"].tolist(), strict=True)
    )


def describe_left_out(left_out: list[tuple[str, str]], table: Path) -> list[str]:
    reasons = Counter(reason.partition(":")[0] for _, reason in left_out)
    counts = [f"  {count:>7,}  {reason}" for reason, count in reasons.most_common()]
    return [f"Left out, and listed in {table}:", *counts] if left_out else []
