"""Looking into a store and tidying it, with neither the corpus nor the cluster at hand."""

import shlex
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ...cluster.errors import InputError, counted
from ...cluster.storage import journal, space
from ...cluster.storage.journal import OWN_FOLDER, Attempt
from ...cluster.storage.store import Store
from ...cluster.urls import redact
from ...stages.formats.files import absolute
from ..results.folder import MANIFEST, STORE, RunFolder, store_of
from ..results.summary import as_text
from .amounts import as_bytes, as_duration
from .job import folder_of


def status_of(location: str) -> str:
    store, own_run = _find(location)
    files, attempts = space.files_of(store), journal.attempts(store)
    sizes, latest = space.sizes_by_result_group(files), {each.run: each for each in attempts}
    parts = []
    for run, attempt in latest.items():
        if own_run in (None, run):
            used = {name for each in attempts if each.run == run for name in each.shelves}
            size = as_bytes(sum(sizes[name] for name in used))
            parts.append(f"{_report(attempt, store)}\nIt refers to {size} of the store.")
    spare = space.unneeded(store, files, ())
    runs = counted(len(latest), "run")
    total = f"The store {store.url} holds {as_bytes(sizes.total())}, for {runs}."
    parts.append(f"{total} `segvox clean` would free {_size(spare)}." if spare else total)
    return redact("\n\n".join(parts))


def clean_store(location: str, forget: Collection[str], *, dry_run: bool) -> str:
    store, own_run = _find(location)
    files, attempts = space.files_of(store), journal.attempts(store)
    if files and not attempts:
        raise InputError(
            f"no run has noted in {store.url} what it needs, so all would go. Run your recipe "
            "again first, or delete the store yourself."
        )
    runs = {_folder(each.run, store): each.run for each in attempts}
    if unknown := [name for name in forget if absolute(name) not in runs]:
        raise InputError(f"--forget {unknown[0]}: the store's runs are {', '.join(runs)}.")
    forgotten = {runs[absolute(name)] for name in forget}
    spare = space.unneeded(store, files, forgotten)
    if not dry_run:
        space.remove(store, spare)
    lines = [
        f"The run {run} is no longer there. It may have been renamed, so its work stays. "
        f"To let that go, add: --forget {shlex.quote(run)}"
        for run in sorted(_missing(attempts) - forgotten - {own_run})
    ]
    under_way = (_folder(each.run, store) for each in attempts if each.is_under_way)
    lines += [f"{run} is under way: all that it may need stays." for run in under_way]
    done = "Would remove" if dry_run else "Removed"
    lines.append(f"{done} {_size(spare)} of the {_size(files)} in {store.url}.")
    return redact("\n".join(lines))


def _find(location: str) -> tuple[Store, str | None]:
    """The store, and the name of the run if the location is a run's folder."""
    store, run = Store(absolute(location)), None
    if "://" not in location and (Path(location) / MANIFEST).exists():
        about = RunFolder(Path(location)).last_attempt()
        run = about.get("name")
        store = Store(store_of(about) or absolute(f"{location}/{STORE}"))
    if ("://" not in store.url and not Path(store.url).is_dir()) or not store.check_format():
        raise InputError(f"there is no store at {store.url}. Name the --out or --store of a run.")
    return store, run


def _missing(attempts: Sequence[Attempt]) -> set[str]:
    """The runs that left their folders, which only the machine that ran them can tell."""
    here = {each.run for each in attempts if each.is_here and each.run != OWN_FOLDER}
    return {run for run in here if not _holds(Path(folder_of(run)), run)}


def _holds(folder: Path, run: str) -> bool:
    about = RunFolder(folder).manifest_if_any()
    return run in (about.get("name"), about.get("attempt", {}).get("name"))


def _folder(run: str, store: Store) -> str:
    return store.url.rpartition("/")[0] if run == OWN_FOLDER else run


def _size(files: Sequence[space.StoredFile]) -> str:
    return as_bytes(sum(file.size for file in files))


def _report(attempt: Attempt, store: Store) -> str:
    lines = [f"{_folder(attempt.run, store)}: {attempt.title}", _state(attempt)]
    if attempt.error:
        lines.append(attempt.error)
    rows = [_row(stage, attempt.is_under_way) for stage in attempt.stages]
    header = ["stage", "state", "time", "computed", "reused", "unusable"]
    return "\n".join([*lines, "", as_text([header, *rows])])


def _state(attempt: Attempt) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(attempt.updated))
    if attempt.is_under_way:
        age = as_duration(time.time() - attempt.began)
        return f"Running for {age}, as process {attempt.process} on {attempt.host}."
    if attempt.state == "running":
        return f"Killed, or cut off from the store: last heard of at {when}. Run again to resume."
    after = f"at {when}, after {as_duration(attempt.updated - attempt.began)}"
    return f"{attempt.state.capitalize()} {after}{':' if attempt.error else '.'}"


def _row(stage: dict[str, Any], is_under_way: bool) -> list[str]:
    state = "stopped" if stage["state"] == "running" and not is_under_way else stage["state"]
    if state not in ("waiting", "done"):
        state += f" at {stage['share_done']:.0%}"
    counts = (f"{stage[name]:,}" for name in ("computed", "reused", "unusable"))
    return [stage["name"], state, as_duration(stage["seconds"]), *counts]
