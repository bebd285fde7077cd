"""What the libraries would pass over in silence: wrong lengths, torn pages and joined files."""

import re
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

from ..formats.files import FormatError, size_of
from .recording import MAX_HOURS, cut_short

MAX_WAV_CHUNKS = 1000
SIGNATURES = re.compile(
    rb"R(?:IFF|F64)....WAVE|FORM....AIF[FC]|\.snd\0\0\0|fLaC[\0\x80]\0\0\x22|OggS\0\x02|caff\0\x01"
    rb"|RIFF....AVI LIST|nut/multimedia c"
    rb"|\0\0\0.ftyp|FLV\x01.\0\0\0\t|TTA1\x01\0|0&\xb2u\x8ef\xcf|\x1aE\xdf\xa3.{1,8}B\x86|#!AMR(?:-WB)?\n|ID3[\x02-\x04]\0.[\0-\x7f]{4}[A-Z]{2}",
    re.DOTALL,
)
# By suffix, as telephone exchanges write them: FFmpeg's name for the coding, and the rate.
HEADERLESS = {"gsm": ("gsm", 8000), "g722": ("g722", 16_000), "sln": ("s16le", 8000)}
HEADERLESS |= {f"sln{rate // 1000}": ("s16le", rate) for rate in (16_000, 32_000, 44_100, 48_000)}
HEADERLESS |= dict.fromkeys(("ulaw", "ul", "pcmu"), ("mulaw", 8000))
HEADERLESS |= dict.fromkeys(("alaw", "al", "pcma"), ("alaw", 8000))
_TAG_OR_CHUNK = re.compile(rb"\0?(?:ID3|TAG|APETAG|(?!RIF)\w[\w ]{3}(....))", re.DOTALL)
_LAST_OGG_PAGE, _FIRST_OGG_PAGE = 4, 2
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def read_at(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def headerless_coding(file: BinaryIO, path: str) -> tuple[str, int] | None:
    coding = HEADERLESS.get(path.rpartition(".")[2].lower())
    return None if coding and SIGNATURES.match(read_at(file, 0, 16)) else coding


def is_placeholder(seconds: float) -> bool:
    """Tells whether a length is the 2 or 4 GB that is written into a header in a pipe.

    It tries the usual rates, since SoX passes such a length on.
    """
    multiples = (2**32 / max(seconds, 1) / rate for rate in (8000, 11_025))
    is_round = any(abs(each - round(each)) < 1e-5 * each for each in multiples)
    return seconds > MAX_HOURS * 3600 or (seconds > 2 * 3600 and is_round)


def check_size(found: int, promised: int, byte_rate: float) -> None:
    is_largest = 0x7F000000 <= promised <= 0x80000100 or 0xFF000000 <= promised < 2**32
    if found < promised and not (is_largest or is_placeholder(promised / max(byte_rate, 1))):
        raise cut_short(found, promised, "bytes")


def wav_outgrew_header(file: BinaryIO) -> bool:
    """Tells whether a file is WAV with more audio than its header says. Raises if it has less."""
    if (magic := read_at(file, 0, 4)) not in (b"RIFF", b"RIFX"):
        return read_at(file, 12, 24) == b"ds64\x1c".ljust(24, b"\0")  # RF64 from a pipe
    order, start, byte_rate = "big" if magic == b"RIFX" else "little", 12, 0
    for _ in range(MAX_WAV_CHUNKS):
        if len(head := read_at(file, start, 20)) < 8:
            return False
        end = start + 8 + (length := int.from_bytes(head[4:8], order))
        if head.startswith(b"fmt "):
            byte_rate = int.from_bytes(head[16:], order)
        elif head.startswith(b"data"):
            if length not in (size := size_of(file), size - 8):  # some writers count the header in
                check_size(size - start - 8, length, byte_rate)
            if size - end < 16:
                return False
            after = _TAG_OR_CHUNK.match(read_at(file, end, 9))
            return not after or int.from_bytes(after[1] or b"", order) > size - end
        start = end + length % 2
    raise FormatError(f"its header is over the limit of {MAX_WAV_CHUNKS} chunks")


def joined_parts(file: BinaryIO) -> list[range]:
    """Returns the byte range of each file that was joined to make this one. Mostly there is one."""
    starts, size = {0}, size_of(file)
    if (head := read_at(file, 0, 16)).startswith(b"OggS"):
        starts.update(_ogg_streams(file))
    elif SIGNATURES.match(head):
        # The literal start makes the search fast.
        again = re.compile(re.escape(head[:3]) + b"(?<=(?=%s)...)" % SIGNATURES.pattern, re.DOTALL)
        for block in range(0, size, 1 << 20):
            found = again.finditer(read_at(file, block, (1 << 20) + len(head)))
            starts.update(block + match.start() for match in found)
    parts = [range(*ends) for ends in pairwise([*sorted(starts), size])]
    return [part for part in parts if not _is_only_a_tag(read_at(file, part.start, 10), len(part))]


def _is_only_a_tag(head: bytes, size: int) -> bool:
    stated = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))
    return head.startswith(b"ID3") and stated + 20 >= size


def _ogg_streams(file: BinaryIO) -> Iterator[int]:
    """Yields where each Ogg stream starts, and raises if a page is cut short or damaged.

    A live encoder marks no page as the last.
    """
    start, flags = 0, 0
    while head := read_at(file, start, 27):
        if flags & _LAST_OGG_PAGE and not head.startswith(b"OggS"):
            return  # a tag or padding
        sizes = file.read(head[-1])
        page = head[:22] + bytes(4) + head[26:] + sizes + file.read(sum(sizes))
        # Ogg's CRC is zlib's, but with bits in the other order and nothing inverted.
        crc = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
        if crc.to_bytes(4, "big").translate(_REVERSED_BITS) != head[22:26]:
            raise FormatError(f"is cut short or damaged at byte {start}; copy it again")
        if head[5] & _FIRST_OGG_PAGE and not flags & _FIRST_OGG_PAGE:
            yield start
        start, flags = start + len(page), head[5]
