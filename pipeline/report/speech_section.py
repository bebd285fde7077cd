"""The report's section on how much of the audio was taken for speech."""

import numpy as np

from ...cluster.urls import redact
from ...stages.data.utterances import singly
from ...stages.frontend.frames import Frames
from ...stages.work import Work
from ..graph.runner import Runner
from .page import Listing, Section

LISTED = 15


def speech_section(runner: Runner, work: Work) -> Section:
    """Describes the run's first front end. Without one, the section is empty."""
    made = ((name, runner.products[name]) for name in runner.graph.nodes)
    name, frames = next(((n, each) for n, each in made if isinstance(each, Frames)), ("", None))
    if frames is None:
        return Section("Speech", [])
    utterances = runner.data.utterances
    lengths = work.values(frames.lengths, singly(utterances))
    kept = np.array([each["frames"] if each else 0 for each in lengths]) * frames.timing[0]
    whole = np.array([each.seconds for each in utterances])
    summary = (
        f"Of {whole.sum() / 60:,.1f} minutes of audio, {name} took {kept.sum() / 60:,.1f} "
        f"({kept.sum() / whole.sum():.0%}) for speech, not counting its pauses. The median "
        f"utterance has {np.median(kept):.1f} s of it. `segvox export speech` says where it is."
    )
    rows = [["utterance", "seconds of speech", "of seconds", "channel", "path"]]
    for at in np.argsort(kept, kind="stable")[:LISTED]:
        each = utterances[at]
        seconds = f"{kept[at]:.1f}", f"{each.seconds:.1f}"
        rows.append([each.name, *seconds, f"{each.channel + 1}", redact(each.path)])
    return Section("Speech", [summary, Listing("The utterances with the least speech.", rows)])
