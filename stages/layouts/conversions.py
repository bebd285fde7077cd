"""Understands the commands in a Kaldi wav.scp that only convert a file. None is ever run.

Changes of rate and sample format are passed over, since the recipe sets those. Whatever else would
change the sound is refused.
"""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

PIPED = ("-", "pipe:", "pipe:0", "pipe:1", "/dev/stdin", "/dev/stdout")
SOX_CONTAINERS = (
    *("wav", "wavpcm", "w64", "sph", "nist", "flac", "mp3", "ogg", "vorbis", "opus"),
    *("aiff", "aif", "aifc", "au", "snd", "caf", "sndfile"),
)


class UnknownCommandError(Exception):
    """Says which part of a command was not understood."""


@dataclass(frozen=True)
class Audio:
    path: str
    channel: int | None = None  # from 1
    start: float = 0.0
    end: float | None = None

    def cut(self, start: float, end: float | None) -> "Audio":
        """Returns a span of this audio, given in seconds from its start."""
        ends = [] if self.end is None else [self.end]
        if end is not None:
            ends.append(self.start + end)
        return replace(self, start=self.start + start, end=min(ends, default=None))

    def side(self, channel: int) -> "Audio":
        if channel < 1 or (self.channel and channel > 1):
            raise UnknownCommandError("a channel that is not there")
        return replace(self, channel=self.channel or channel)


def understand(command: str) -> Audio:
    """Returns the audio that a command, with its final `|`, would give."""
    audio = None
    for program, *words in _stages(command):
        if not (stage := PROGRAMS.get(name := PurePosixPath(program).name)):
            raise UnknownCommandError(f"the program {name!r}")
        try:
            audio = stage(words, audio)
        except (ValueError, IndexError):
            raise UnknownCommandError(f"arguments of {name} that make no sense") from None
    if audio is None:
        raise UnknownCommandError("no program")
    return audio


def _stages(command: str) -> list[list[str]]:
    command = re.sub(r"\s2>\s*/dev/null", "", command)
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    stages: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "|":
                stages.append([])
            elif re.search(r"[$`|]|^[();<>&]+$", word):
                raise UnknownCommandError("shell syntax")
            else:
                stages[-1].append(word)
    except ValueError:
        raise UnknownCommandError("an open quotation") from None
    return [stage for stage in stages if stage]


def _options(words: list[str], flags: str, valued: str) -> tuple[dict[str, str], list[str]]:
    """Returns the options, which must be among those named, and the other words."""
    options, others, rest = {}, [], words[::-1]
    while rest:
        word = rest.pop()
        if word in valued.split():
            options[word] = rest.pop()
        elif word == "-" or not word.startswith("-"):
            others.append(word)
        elif not re.fullmatch(flags, word):
            raise UnknownCommandError(f"the option {word}")
    return options, others


def _input(name: str, piped: Audio | None) -> Audio:
    if (name in PIPED) != (piped is not None):
        raise ValueError(name)
    return piped or Audio(name)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}\d*\.?\d+", text):
        raise ValueError(text)
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _sph2pipe(words: list[str], piped: Audio | None) -> Audio:
    options, (name,) = _options(words, "-[pua]", "-f -c -t")
    audio = _input(name, piped)
    if "-t" in options:
        start, end = options["-t"].split(":")
        audio = audio.cut(_seconds(start or "0"), _seconds(end) if end else None)
    return audio.side(int(options["-c"])) if "-c" in options else audio


def _ffmpeg(words: list[str], piped: Audio | None) -> Audio:
    valued = "-i -v -loglevel -f -acodec -c:a -ar -ac -ab -b:a -threads -map_channel -ss -t"
    options, (output,) = _options(words, "-(y|vn|nostdin|hide_banner|nostats)", valued)
    codec = options.get("-acodec") or options.get("-c:a", "pcm_")
    if "-i" not in options or output not in PIPED or words.count("-i") > 1:
        raise ValueError(output)
    if not codec.startswith("pcm_") or options.get("-f", "wav") != "wav":
        raise UnknownCommandError("a codec or format other than PCM in WAV")
    start = _seconds(options.get("-ss", "0"))
    end = start + _seconds(options["-t"]) if "-t" in options else None
    audio = _input(options["-i"], piped).cut(start, end)
    if "-map_channel" in options:
        return audio.side(int(options["-map_channel"].removeprefix("0.0.")) + 1)
    return audio


def _sox(words: list[str], piped: Audio | None) -> Audio:
    flags = r"-(V\d?|[qRDGsu2]|[rbc]\d+k?|twav(pcm)?)|--(no-dither|ignore-length)"
    valued = "-t -r -b -c -e --type --rate --bits --channels --encoding"
    last = max(place for place, word in enumerate(words) if word == "-")
    _, (name,) = _options(words[:last], flags, valued)
    given, _ = _options(words[: words.index(name)], flags, valued)
    kind = given.get("-t") or given.get("--type", "wav")
    if kind.lower().lstrip(".") not in SOX_CONTAINERS or "-r" in given or "--rate" in given:
        raise UnknownCommandError("a raw input, or a rate that overrides the file's")
    audio = _input(name, piped)
    for effect in re.split(r" (?=[a-z])", " ".join(words[last + 1 :])):
        match effect.split():
            case [] | ["rate" | "dither", *_] | ["channels", "1"]:
                pass
            case ["remix", channel]:
                audio = audio.side(int(channel))
            case ["trim", start]:
                audio = audio.cut(_seconds(start), None)
            case ["trim", start, stop]:
                origin = 0 if stop.startswith("=") else _seconds(start)
                audio = audio.cut(_seconds(start), origin + _seconds(stop.removeprefix("=")))
            case [name, *_]:
                raise UnknownCommandError(f"the sox effect {name!r}")
    return audio


def _decoder(words: list[str], piped: Audio | None) -> Audio:
    _, (name,) = _options(words, "-[cds]+|--(stdout|decode|silent|totally-silent)", "")
    return _input(name, piped)


PROGRAMS: dict[str, Callable[[list[str], Audio | None], Audio]] = {
    "sph2pipe": _sph2pipe,
    "ffmpeg": _ffmpeg,
    "sox": _sox,
    "flac": _decoder,
    "cat": _decoder,
}
