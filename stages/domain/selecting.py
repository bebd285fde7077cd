"""Giving each stage the rows of the background that its `learn_from` selects."""

from collections.abc import Mapping

from ...cluster.errors import InputError, suggestion
from ..data.dataset import Dataset, Selection, is_named
from ..items import Computation
from ..products import Scorer, TiledScorer
from ..stage import Stage
from ..work import Work
from .scorers import SelectedCohort

VALUES_LISTED = 20


def selection_of(stage: Stage, data: Dataset) -> Selection:
    cells = sorted((column, (*sorted({*values}),)) for column, values in stage.learn_from.items())
    has_unnamed = stage.needs_speakers and not all(map(is_named, data.speakers))
    return Selection((*cells,), named_only=has_unnamed)


def check_selected(stage: Stage, data: Dataset) -> None:
    """Refuses a selection that cannot be meant, and has the stage check the rows that it gets."""
    selection = selection_of(stage, data)
    for column, values in selection.cells:
        _check_cells(column, values, data)
    if selection.cells and not data.selecting(Selection(selection.cells)).speakers:
        raise InputError("no background row meets all of `learn_from`. Ask for less.")
    if selection.named_only and not data.selecting(selection).speakers:
        raise InputError(
            "it needs speakers, and none of its background rows names one. Fill in the speaker "
            "column, or choose other rows with `learn_from`."
        )
    stage.check(data.selecting(selection))


def _check_cells(column: str, values: tuple[str, ...], data: Dataset) -> None:
    if column not in (columns := ["speaker", *data.columns]):
        raise InputError(
            f"`learn_from` names the column {column}, which utterances.tsv lacks. "
            f"{suggestion(column, columns)}"
        )
    found = {data.cell(column, each) for each in data.background}
    for value in values:
        if value not in found:
            known = sorted(found - {""})[:VALUES_LISTED]
            cure = suggestion(value, known) if known else "Add such rows, or leave it out."
            raise InputError(
                f"`learn_from` asks for {column} {value!r}, which no background row has. {cure}"
            )


def run_selected(stage: Stage, inputs: Mapping[str, Computation], work: Work) -> Computation:
    """Runs a stage on its own rows. Its cohort stays with those, and its inputs' with theirs."""
    selection = selection_of(stage, work.data)
    if selection == Selection():
        return stage.given(dict(inputs)).run(work)
    given = {name: _tied(each, work.data) for name, each in inputs.items()}
    own = work.selecting(selection)
    made = stage.given(given).run(own)
    for name, each in given.items():
        if made is each:  # so the stage left itself out
            return inputs[name]
    work.remark(_described(own.data, work.data))
    return _tied(made, own.data)


def _tied(made: Computation, data: Dataset) -> Computation:
    """Ties a scorer to the data's background, if it may read that while it scores."""
    if not isinstance(made, Scorer) or isinstance(made, TiledScorer | SelectedCohort):
        return made
    return SelectedCohort(made, *data.selection, data.background_key(made.depends_on_text))


def _described(own: Dataset, whole: Dataset) -> str:
    text = f"was given {len(own.background):,} of the {len(whole.background):,} background rows"
    wanted = whole.selecting(Selection(own.selection.cells))
    if n_unnamed := len(wanted.background) - len(own.background):
        return f"{text}: it needs speakers, and {n_unnamed:,} more name none"
    return text
