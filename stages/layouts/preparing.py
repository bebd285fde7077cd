"""From sources as they are distributed to a checked corpus folder."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ...cluster.errors import InputError, counted
from ..audio.recording import channel_number
from ..corpus import read_corpus, write_table
from ..formats.output import Output, created
from . import folders, kaldi, nist, protocol, switchboard, timit, voxceleb, yoho
from .copies import without_copies, without_leaking_copies
from .files import read_trial_lists
from .joining import in_role, join, without_evaluated_background
from .source import Options, Row, Source
from .summary import describe_corpus, describe_left_out

LAYOUTS = {
    "folders": folders.read,
    "kaldi": kaldi.read,
    "switchboard": switchboard.read,
    "nist-sre": nist.read,
    "yoho": yoho.read,
    "timit": timit.read,
    "voxceleb": voxceleb.read,
}
# The options that only some layouts read.
OPTIONS_OF_LAYOUTS = {
    "channel": ("folders", "kaldi"),
    "features": ("folders", "kaldi"),
    "tables": ("switchboard",),
    **dict.fromkeys(
        ("training", "keys", "training_columns", "trial_columns", "key_columns"), ("nist-sre",)
    ),
}
TABLES = ("utterances.tsv", "trials.tsv", "groups.tsv", "left-out.tsv")
SUMMARY = "prepared.txt"
COMMAND = "prepare"


@dataclass(frozen=True)
class Request:
    layout: str
    folder: Path
    role: str = ""  # empty: the source's own protocol, or one that we make

    @classmethod
    def parse(cls, text: str, layout: str, role: str) -> "Request":
        """Parses `DIR`, or `LAYOUT:DIR` for a layout other than the command's."""
        name, colon, folder = text.partition(":")
        if colon and name in LAYOUTS:
            return cls(name, Path(folder).expanduser(), role)
        return cls(layout, Path(text), role)


def prepare(
    requests: Sequence[Request], out: Path, options: Options, *, overwrite: bool = False
) -> str:
    """Writes a corpus's tables to `out`, checks them, and returns a summary for the user."""
    _check(requests, options)
    output = _output(out, options, overwrite)
    requests = sorted(
        requests, key=lambda each: ("", "test", "enrol", "background").index(each.role)
    )
    sources = [_read(request, options) for request in requests]
    lines = [line for pair in zip(requests, sources, strict=True) for line in _describe(*pair)]
    source = _complete(join(sources, [each.role for each in requests]), requests, options)
    with output.replacing() as staging:
        _write(source, staging)
        output.adopt(_unrecorded_summary(out))
    try:
        found = describe_corpus(read_corpus(out))
    except InputError as error:
        _write_summary(output, str(error))
        raise InputError(f"the tables in {out} cannot be run as they are.\n{error}") from None
    lines += [*describe_left_out(source.left_out, out / "left-out.tsv"), *source.notes]
    where = f"--corpus {shlex.quote(str(out))} --out RESULTS"
    run = f"segvox run best {where}"
    if source.features:
        run = f"segvox run sgmm {where} --set mfcc.do=read_features"
    return _write_summary(output, "\n".join([*lines, f"\nWrote {out}:", *found, f"\nNext: {run}"]))


def _check(requests: Sequence[Request], options: Options) -> None:
    for request in requests:
        if request.layout not in LAYOUTS:
            raise InputError(f"{request.layout!r} is no layout. Choose from {', '.join(LAYOUTS)}.")
        if not request.folder.is_dir():
            raise InputError(f"{request.folder} is not a folder. Give the folder of the corpus.")
    if all(request.role == "background" for request in requests):
        raise InputError(
            "there is nothing to evaluate. Give a SOURCE folder, or --enrol and --test."
        )
    if options.channel:
        channel_number(options.channel)  # which refuses a wrong name
    if not 0 < options.sample_tests < math.inf:
        raise InputError("--sample-tests takes a share such as 0.5, or a number of tests.")
    for name, layouts in OPTIONS_OF_LAYOUTS.items():
        if getattr(options, name) and not any(request.layout in layouts for request in requests):
            option = "--key" if name == "keys" else "--" + name.replace("_", "-")
            raise InputError(f"{option} is for the layout {' or '.join(layouts)}. Leave it out.")


def _output(out: Path, options: Options, overwrite: bool) -> Output:
    """Checks the output folder.

    Tables that were prepared with no record are ours if they come out the same again.
    """
    summary = _unrecorded_summary(out)
    unsure = [*summary, *Output(out, COMMAND, ()).unrecorded(TABLES)] if summary else []
    inputs = [*options.trials, *options.training, *options.keys]
    return Output(out, COMMAND, [*TABLES, SUMMARY], (), overwrite, inputs, unsure)


def _unrecorded_summary(out: Path) -> list[str]:
    """Returns the summary's name, if no record has it and it reads as `prepare` writes one."""
    found = Output(out, COMMAND, ()).unrecorded([SUMMARY])
    is_ours = found and re.fullmatch(
        rb"(?s)Found in .*\nNext: segvox run [^\n]*\n", (out / SUMMARY).read_bytes()
    )
    return found if is_ours else []


def _read(request: Request, options: Options) -> Source:
    source = LAYOUTS[request.layout](request.folder.resolve(), request.role, options)
    return in_role(source, request.role)


def _describe(request: Request, source: Source) -> list[str]:
    speakers = {row.speaker for row in source.rows} - {""}
    role = f", as {request.role}" if request.role else ""
    sessions = {(row.speaker, row.session) for row in source.rows if row.speaker}
    return [
        f"Found in {request.folder} ({request.layout}{role}): "
        f"{counted(len(source.rows), 'utterance')}, {counted(len(speakers), 'speaker')}.",
        f"  Taken for a session: {source.session_is} "
        f"({len(sessions) / max(len(speakers), 1):.1f} a speaker).",
    ]


def _complete(source: Source, requests: Sequence[Request], options: Options) -> Source:
    """Gives the joined sources roles, trials and a background, and drops what has no part."""
    trials = source.trials if source.trials is not None else read_trial_lists(options.trials)
    may_spare = not source.has_background and not any(each.role for each in requests)
    if options.background_speakers is not None and not (may_spare and trials is None):
        raise InputError("the sources already say who is background. Drop --background-speakers.")
    if trials is None:
        source = without_copies(source)
        source = source.noting(f"There were no trials, so they were made with seed {options.seed}.")
        source = protocol.choose_roles(source, options, may_spare=may_spare)
        source = protocol.make_trials(source, options)
    elif options.enrol_sessions:
        raise InputError("the trials already say what is enrolled. Drop --enrol-sessions.")
    else:
        source = without_leaking_copies(protocol.roles_from_trials(source, trials))
    assert source.trials is not None
    source = without_evaluated_background(
        _only_used(protocol.sample_tests(source, source.trials, options))
    )
    if source.has_background:
        return source
    note = (
        "No speakers were set aside for a background, so the enrolment audio will train it too\n"
        "(column as_background), with no cohort for T-norm. Add other voices with --background."
    )
    rows = [row._replace(as_background="yes" if row.role == "enrol" else "") for row in source.rows]
    return replace(source, rows=rows).noting(note)


def _only_used(source: Source) -> Source:
    assert source.trials is not None
    models, tests = (protocol.members(source, source.trials[name]) for name in ("model", "test"))
    used = models | tests

    def is_unused(row: Row) -> bool:
        enrols = row.role == "enrol" and row.speaker in models
        return not (enrols or row.role == "background" or row.utterance in used)

    groups = {name: each for name, each in source.groups.items() if name in used}
    return replace(source, groups=groups).without(is_unused, "in no trial")


def _write(source: Source, out: Path) -> None:
    assert source.trials is not None
    rows, trials = pd.DataFrame(source.rows, columns=Row._fields), source.trials
    if "target" in trials:
        labels = trials["target"].map({True: "target", False: "nontarget"})
        trials = trials.assign(target=labels).rename(columns={"target": "label"})
    groups = [(group, name) for group, names in source.groups.items() for name in names]
    tables = (
        rows[[name for name in rows if name in Row._fields[:5] or (rows[name] != "").any()]],
        trials,
        pd.DataFrame(groups, columns=["group", "utterance"]),
        pd.DataFrame(source.left_out, columns=["item", "reason"]),
    )
    for name, table in zip(TABLES, tables, strict=True):
        if len(table) or name in TABLES[:2]:
            write_table(out / name, table)


def _write_summary(output: Output, text: str) -> str:
    with output.replacing(keep_others=True) as staging, created(staging / SUMMARY) as file:
        file.write(text.encode(errors="backslashreplace") + b"\n")
    return text
