"""YAML as recipes use it: every scalar is text for pydantic to convert, and knows its line."""

import re
from typing import Any

import yaml

from ...cluster.errors import InputError

LARGEST_DOCUMENT = 200_000  # bytes
DEEPEST_NESTING = 20
MOST_DIGITS = 40  # a seed of 128 bits has 39

KeyPath = tuple[str | int, ...]  # the keys and positions that lead to a value


def parse(text: bytes | str, source: str) -> tuple[Any, dict[KeyPath, int]]:
    """Gives the content as dicts, lists and text, and the line on which each value stands."""
    if len(text) > LARGEST_DOCUMENT:
        raise InputError(f"{source} is over {LARGEST_DOCUMENT:,} bytes, which no recipe is.")
    try:
        _refuse_expansion(text, source)
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cure = "Mend its indentation or brackets"
        if "'\\t'" in str(error):
            cure = "Use spaces, not tabs"
        elif "\xa0".encode() in (text.encode() if isinstance(text, str) else text):
            cure = "It has no-break spaces, as text copied from a page does: type plain ones"
        raise InputError(
            f"{source}, line {mark.line + 1 if mark else 1}: {error.problem}. {cure}."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{source} is not text in UTF-8. Save it as that.") from None
    lines: dict[KeyPath, int] = {}
    return root and _plain(root, (), lines, source), lines


def _refuse_expansion(text: bytes | str, source: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        where = f"{source}, line {event.start_mark.line + 1}"
        if isinstance(event, yaml.AliasEvent):
            raise InputError(f"{where}: aliases (*name) are not read. Write the value out.")
        if depth > DEEPEST_NESTING:
            raise InputError(f"{where}: values are nested over {DEEPEST_NESTING} deep.")


def _plain(node: yaml.Node, place: KeyPath, lines: dict[KeyPath, int], source: str) -> Any:
    lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.ScalarNode):
        if re.fullmatch(rf"[-+]?[\d_]{{{MOST_DIGITS + 1},}}(\.\d*)?", node.value.strip()):
            raise InputError(
                f"{source}, line {node.start_mark.line + 1}: a number has over {MOST_DIGITS} "
                "digits, which no setting takes. Write a smaller one."
            )
        is_null = node.style is None and node.value.lower() in ("", "~", "null")
        return None if is_null else node.value.strip()
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each, (*place, at), lines, source) for at, each in enumerate(node.value)]
    mapping = {}
    for key_node, value in node.value:
        key, line = str(key_node.value).strip().lower(), key_node.start_mark.line + 1
        if key in mapping:
            raise InputError(
                f"{source}, line {line}: `{key}` is given already, on line {lines[*place, key]}. "
                "Keep one of them."
            )
        lines[*place, key] = line
        mapping[key] = _plain(value, (*place, key), lines, source)
    return mapping
