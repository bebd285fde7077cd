"""Recordings as users have them, recognised by content and read in bounded memory."""

from .reading import probe, read_channels, read_chunks
from .recording import AudioInfo

__all__ = ["AudioInfo", "probe", "read_channels", "read_chunks"]
