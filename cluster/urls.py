"""Keeping the credentials that a URL may hold out of all that segvox writes."""

import re

# A secret key may hold "/", and a password "@".
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^\s/]+|[^\s/:@]+:(?!\d+/)\S*)@")
_QUERY = re.compile(r"(://[^\s?]+\?)[^\s'\"]*[^\s'\".,:;)]")


def redact(text: str) -> str:
    """Hides the user, password and query of every URL in a text."""
    return _QUERY.sub(r"\1***", _USER_AND_PASSWORD.sub("***@", text))
