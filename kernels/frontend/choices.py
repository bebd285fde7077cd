"""Checks settings, so that a misspelt choice in a notebook is not taken for another."""

from dataclasses import fields
from typing import Any, Literal, get_args, get_origin


def check_choices(settings: Any) -> None:
    """Holds each Literal field of a dataclass to its values."""
    for field in fields(settings):
        value, choices = getattr(settings, field.name), get_args(field.type)
        if get_origin(field.type) is Literal and value not in choices:
            raise ValueError(f"{field.name} is {value!r}: choose from {', '.join(choices)}")
