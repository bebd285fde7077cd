"""Users' text: strict UTF-8, and one Unicode form for the names in it."""

import unicodedata
from functools import partial

from ...cluster.errors import InputError
from .files import opened

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")

# A Mac writes é as a letter and an accent, and other systems as one character.
composed = partial(unicodedata.normalize, "NFC")


def decoded(content: bytes, source: str) -> str:
    """Returns a file's text, with every line ending as a line feed."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(source, error) from None
    if "\0" in text:
        raise not_utf8(source)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: str) -> list[str]:
    """Reads all the lines of a file or URL."""
    with opened(path) as file:
        return decoded(file.read(), path).split("\n")


def not_utf8(source: object, error: UnicodeDecodeError | None = None) -> InputError:
    """Returns the error for a file that is not UTF-8.

    Give no `error` for text that holds zero bytes, as UTF-16 does.
    """
    if str(source).lower().endswith(WORKBOOKS):
        return InputError(f'{source} is a workbook, not text. Save the sheet as "CSV UTF-8".')
    where = ""
    if error:
        around = error.object[max(error.start - 20, 0) : error.end + 20]
        if b"\0" not in around:
            where = f", near {around.decode(errors='replace')!r}"
    return InputError(
        f'{source} is not UTF-8 text{where}. Save it as UTF-8 (in a spreadsheet, as "CSV UTF-8").'
    )
