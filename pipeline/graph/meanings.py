"""The help of a setting. Pydantic would read all of them from the source at every start."""

import ast
import inspect
import textwrap
from contextlib import suppress
from functools import cache
from itertools import pairwise

from ...stages.stage import Settings


def meaning_of(kind: type[Settings], setting: str) -> str:
    """Gives the field's description, or else the docstring below its nearest declaration."""
    if (field := kind.model_fields.get(setting)) is None:
        return ""
    owner = next(each for each in kind.__mro__ if setting in inspect.get_annotations(each))
    return field.description or _docstrings(owner).get(setting, "")


@cache
def _docstrings(kind: type) -> dict[str, str]:
    found = {}
    with suppress(OSError, TypeError, SyntaxError):  # a plugin's source may not be at hand
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found
